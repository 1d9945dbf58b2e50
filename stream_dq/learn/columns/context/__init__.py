"""Kinds that a column's own values and header leave open, and the rest of its table settles."""
