"""Reads a shell command without running it."""
