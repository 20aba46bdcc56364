"""Observations from a correlation matrix."""
