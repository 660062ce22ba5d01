"""Moving jobs in from a file, and out to one. Each format has a module."""
