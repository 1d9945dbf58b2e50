"""The spec: its types, loading and checks."""
