"""What the field types share for reading text: folding, tokens, tables and patterns."""
