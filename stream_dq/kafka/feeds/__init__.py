"""Turning the bytes of a message into a change."""
