"""From margins of any kind to the correlations behind them."""
