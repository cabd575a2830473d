"""Convolutions and norms, of which the cells are made."""
