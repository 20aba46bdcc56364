"""Errors, checks, labels, linear algebra and parametrisations: what every other layer builds on."""
