"""What the self-contained report pages share: their frame, styles and rendering."""
