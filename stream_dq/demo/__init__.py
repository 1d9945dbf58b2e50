"""The demo: invented customers, and a run that resolves and scores them."""
