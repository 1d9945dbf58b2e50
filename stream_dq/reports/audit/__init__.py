"""Measuring precision and recall from the answers to a few random questions."""
