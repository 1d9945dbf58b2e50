"""Keys, comparisons and weights: pure functions of profiles."""
