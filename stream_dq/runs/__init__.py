"""Whole jobs on a state: dedupe, export, verify and rebuild."""
