"""Read graphs."""
