"""Moving a state to a new spec or release, and checking it."""
