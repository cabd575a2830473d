"""Let a step call Linen modules, which make their weights when they are first called.

Weights that are made inside a loop's trace are lost with it, so in `init` a step runs once outside.
"""

import contextlib
import sys
from collections.abc import Callable
from typing import Any

import jax
from jaxtyping import PyTree


class _Initializing(Exception):
    pass


def _draws(module: Any) -> int:
    """How many keys `make_rng` has given this module. The other entries are its children's."""
    return sum(x for stream, x in module.scope.rng_counters.items() if isinstance(stream, str))


def outline(step: Callable[[PyTree], Any], state: PyTree) -> Any:
    """`jax.eval_shape(step, state)`, with the weights of any Linen module made first."""
    linen = sys.modules.get("flax.linen")
    if linen is None:
        return jax.eval_shape(step, state)
    called: list[tuple[str, ...]] = []
    made = False

    def watch(method: Callable[..., Any], args: tuple, kwargs: dict, context: Any) -> Any:
        if (module := context.module).scope is None:
            return method(*args, **kwargs)
        if module.is_initializing() and not made:
            raise _Initializing
        if context.method_name == "__call__":
            called.append(module.path)
        before, result = _draws(module), method(*args, **kwargs)
        if _draws(module) != before and not module.is_initializing():
            raise ValueError(
                f"a Linen {type(module).__name__} would draw the same random numbers at every "
                "step; keep a key in the state, split it in the step, and pass it as rng"
            )
        return result

    def modules_of(run: Callable[[], Any]) -> set[tuple[str, ...]]:
        called.clear()
        run()
        return set(called)

    def trace() -> Any:
        return jax.eval_shape(lambda state: step(state), state)  # JAX remembers a function's trace

    with linen.intercept_methods(watch):
        with contextlib.suppress(_Initializing):
            shapes = trace()
            if not called:
                return shapes
        made = True
        first = set(called) or modules_of(lambda: step(state))
        if modules_of(trace) != first:
            raise ValueError(
                "this step makes a new Linen module each time that it runs; make the module "
                "before the step, and call it inside"
            )
    return trace()
