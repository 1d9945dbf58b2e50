"""Reading a state: records, clusters, explanations and status."""
