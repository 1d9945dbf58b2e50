"""Learning from data: inferring a spec, and training it."""
