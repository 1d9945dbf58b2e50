"""Stewards' decisions and the review queue."""
