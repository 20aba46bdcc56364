"""Estimate correlations from tables of observations."""
