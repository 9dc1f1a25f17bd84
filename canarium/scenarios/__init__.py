"""What a scenario is, and what it can do during a run."""
