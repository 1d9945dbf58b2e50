"""Records' problems, and how often each source has them."""
