"""Errors, checks, labels, parametrisations and threads: what every other layer builds on."""
