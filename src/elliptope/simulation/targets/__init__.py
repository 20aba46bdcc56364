"""Find the copula correlations that give Pearson, Spearman or Kendall targets."""
