"""The worker, the relay and the topics."""
