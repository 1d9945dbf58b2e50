"""Streaming record matching: records in, clusters and golden records out."""
