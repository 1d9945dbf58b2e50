"""Profiling a feed: its columns, its character patterns and its words."""
