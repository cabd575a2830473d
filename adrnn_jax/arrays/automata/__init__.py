"""A trained model as a cellular automaton of a few bits, which a person can read."""
