"""A causal model of bytes that halts by token, on chains of look-ups or on a text file."""
