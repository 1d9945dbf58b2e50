"""The HTTP API and the stewards' pages."""
