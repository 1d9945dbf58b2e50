"""Consuming the input topics."""
