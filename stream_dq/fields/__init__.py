"""Each kind of value, once: how it is parsed, recognized, compared and survived."""
