"""Many-to-one reference matching, which takes the place of clustering."""
