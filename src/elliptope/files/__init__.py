"""Read and write matrices, observations, graphs and draws."""
