"""Publishing the outbox."""
