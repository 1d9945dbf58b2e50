"""From links to clusters: pure functions."""
