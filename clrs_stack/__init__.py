"""Graph networks with a call stack, which learn recursive algorithms from their traces."""

import pkgutil
from typing import TYPE_CHECKING, Any

from clrs_stack.stack import NOOP, POP, PUSH, Stack

if TYPE_CHECKING:
    from clrs_stack.algorithms import ALGORITHMS
    from clrs_stack.benchmark import score_clrs
    from clrs_stack.lines.network import StackRNN
    from clrs_stack.networks.calls import Answers
    from clrs_stack.traces import Algorithm

# These load on first use, so that the stack alone needs only JAX.
_HOMES = {
    "Algorithm": "traces",
    "ALGORITHMS": "algorithms",
    "Answers": "networks.calls",
    "StackRNN": "lines.network",
    "score_clrs": "benchmark",
}
__all__ = [
    "ALGORITHMS",
    "NOOP",
    "POP",
    "PUSH",
    "Algorithm",
    "Answers",
    "Stack",
    "StackRNN",
    "score_clrs",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.{_HOMES[name]}:{name}")
