"""Classify a user's own labelled images."""
