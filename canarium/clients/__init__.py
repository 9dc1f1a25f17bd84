"""Bounded clients, shared by providers, YAML steps and Sources."""
