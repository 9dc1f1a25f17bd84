"""What Canarium stores, and the pure functions that judge it."""
