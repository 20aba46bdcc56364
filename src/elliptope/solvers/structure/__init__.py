"""Valid matrices of a given form: low rank, a factor model, or a blend."""
