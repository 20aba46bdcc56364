"""The completion of largest determinant."""
