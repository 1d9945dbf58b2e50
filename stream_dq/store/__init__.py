"""Where state lives: one narrow bulk interface, with no matching logic."""
