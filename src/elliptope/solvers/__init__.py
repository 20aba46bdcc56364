"""Repair, complete and diagnose correlation matrices."""
