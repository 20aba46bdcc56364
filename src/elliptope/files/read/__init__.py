"""Read matrices, observations, graphs and vectors."""
