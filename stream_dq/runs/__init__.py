"""Whole jobs on files or frames, which the commands and the Python functions share."""
