"""The phases of a run as Prefect tasks."""
