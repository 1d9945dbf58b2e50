"""Keeping a database's tables current from the topics."""
