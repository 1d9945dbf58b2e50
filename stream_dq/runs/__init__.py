"""Whole jobs on a state: dedupe, export and the demo."""
