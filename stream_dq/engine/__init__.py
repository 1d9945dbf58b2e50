"""One batch of changes: read, decide, commit, retry. Queries on the result."""
