"""One folder per service. Each registers as a plugin does."""
