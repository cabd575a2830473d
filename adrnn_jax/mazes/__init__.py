"""Mazes: mark the route from the green block to the red one."""
