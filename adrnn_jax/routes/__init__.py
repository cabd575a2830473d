"""Shortest routes on any grid: a wave spreads from the goals, and leaves arrows behind it."""
