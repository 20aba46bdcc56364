"""Weighted unit vectors that add up to a given length: the machinery behind a fixed average."""
