"""From a cluster's records to its golden record: pure functions."""
