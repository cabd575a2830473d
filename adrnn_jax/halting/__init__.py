"""Deciding when to stop: the step, its drivers, and the rules as modules."""
