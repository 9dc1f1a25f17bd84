"""Rule files, decisions and Action Tests."""
