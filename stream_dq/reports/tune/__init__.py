"""Runs a spec on records, and reports what its passes, cutoffs and weights did."""
