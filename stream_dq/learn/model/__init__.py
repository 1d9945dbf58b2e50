"""Keys, weights and cutoffs, learned without labels."""
