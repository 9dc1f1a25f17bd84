"""The controls that decide whether an action may run."""
