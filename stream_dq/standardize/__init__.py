"""Standardizing whole records, and single values for people to read, by the types in `fields`."""
