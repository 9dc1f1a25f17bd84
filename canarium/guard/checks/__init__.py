"""The rules for commands and paths."""
