"""The catalog of actions and the one path by which they are called."""
