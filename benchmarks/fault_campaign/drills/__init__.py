"""Each known kind of fault as a named drill, on real servers behind the tampering proxy."""
