"""Find what a sheet holds."""
