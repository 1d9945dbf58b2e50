"""From raw values to forms for matching and for display."""
