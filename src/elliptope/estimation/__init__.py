"""Maximum likelihood for correlations when the variances are known."""
