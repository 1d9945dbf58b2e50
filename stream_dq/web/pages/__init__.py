"""The stewards' pages: each module reads what its templates show."""
