"""Sequences of tokens, read by a network that learns to use a stack from answers alone."""
