"""The action coverage gate."""
