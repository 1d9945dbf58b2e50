"""The stages of one batch. `engine/batch.py` runs them in order."""
