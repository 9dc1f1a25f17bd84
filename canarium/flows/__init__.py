"""Canaries as Prefect flows. Importing this package does not import Prefect."""
