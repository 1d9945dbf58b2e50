"""Search over golden records, by fuzzy text or a filter."""
