"""The nearest valid matrix: its weights, and its rounding to a number of decimals."""
