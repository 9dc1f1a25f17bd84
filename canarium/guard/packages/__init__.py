"""The rules for PyPI and npm packages."""
