"""What the columns of some records are, and which fields they make."""
