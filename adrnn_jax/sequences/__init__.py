"""Tasks on strings of bits, whose halting is learned from labels alone."""
