"""Gaussian maximum likelihood."""
