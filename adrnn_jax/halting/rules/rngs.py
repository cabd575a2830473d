"""Flax's random streams, carried through a JAX loop so that each step draws afresh."""

from collections.abc import Callable
from typing import Any

from flax import nnx
from jaxtyping import Array

Values = dict[str, Array]  # of variables, by path


def _variables(module: nnx.Module) -> dict[str, nnx.Variable]:
    nodes = nnx.iter_graph(module)
    return {".".join(map(str, path)): x for path, x in nodes if isinstance(x, nnx.Variable)}


def write(module: nnx.Module, values: Values) -> None:
    for path, variable in _variables(module).items() if values else ():
        if path in values:
            variable[...] = values[path]


def call(function: Callable[[Any], Any], module: nnx.Module, values: Values) -> tuple[Any, Values]:
    """`function` of a copy of `module` that holds `values`, and the values that it changed."""
    copy = nnx.clone(module)
    write(copy, values)
    variables = _variables(copy)
    before = {path: variable.get_raw_value() for path, variable in variables.items()}
    result = function(copy)
    after = {path: variable.get_raw_value() for path, variable in variables.items()}
    return result, {path: x for path, x in after.items() if x is not before[path]}


def counts(module: nnx.Module, changed: Values) -> Values:
    """The present counts of the streams that a step has `changed`. It may change nothing else."""
    variables = _variables(module)
    for path in changed:
        if isinstance(variables[path], nnx.Cache):
            raise ValueError(
                f"a step changes {path}, but that cache has no entry for each step; use "
                "decode=False in an AttentionCell, and the rule's init_cache and decode"
            )
        if not isinstance(variables[path], nnx.RngCount):
            raise ValueError(
                f"a step changes {path}, as BatchNorm does in training, but its statistics would "
                "mix halted and running examples; use LayerNorm or GroupNorm, or call .eval()"
            )
    return {path: variables[path][...] for path in changed}
