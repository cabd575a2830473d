"""Graph networks with a call stack, which learn recursive algorithms from their traces."""

from clrs_stack.stack import NOOP, POP, PUSH, Stack

__all__ = ["NOOP", "POP", "PUSH", "Stack"]
