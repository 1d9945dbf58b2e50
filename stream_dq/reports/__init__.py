"""Reports on data and results: investigate, tune and evaluate."""
