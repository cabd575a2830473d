"""A user's own problem, given as arrays of inputs and answers."""
