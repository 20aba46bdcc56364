"""The samplers behind the laws that are conditioned on zeros, known entries or bounds."""
