"""How far a correlation strays from zero by chance, when the rows are not independent and Gaussian."""
