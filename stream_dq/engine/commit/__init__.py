"""The transaction, the stored rows, and the one way in which a state changes."""
