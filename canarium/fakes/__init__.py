"""Fake and embedded servers with switchable faults, for the demo and for tests."""
