"""Sources: the systems of record that checks look values up in."""
