"""Every critical point of the likelihood, by homotopy continuation."""
