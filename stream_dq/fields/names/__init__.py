"""The names of people and firms."""
