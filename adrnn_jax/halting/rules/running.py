"""Run a rule's module under the driver that suits the call."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PyTree

from adrnn_jax.cells.attention import AttentionCell, can_decode
from adrnn_jax.cells.base import partial_step
from adrnn_jax.halting.cache import Cache, Visible, places, run_cached
from adrnn_jax.halting.head import Pool
from adrnn_jax.halting.layout import Layout, Mask, Segments, by_segments, zero_padding
from adrnn_jax.halting.loops import run_to_end, scan_to_end
from adrnn_jax.halting.rules import rngs
from adrnn_jax.halting.skipping import Separable, may_skip, scan_running
from adrnn_jax.halting.step import History, Pondered, Stopping, begin
from adrnn_jax.halting.tokens import can_gather, run_gathered

if TYPE_CHECKING:
    from adrnn_jax.halting.rules.base import HaltingRule

Features = Float[Array, "batch *space _features"]


class RuleState(NamedTuple):
    cell: PyTree
    memory: PyTree  # of the rule's `score`


class _State(NamedTuple):
    rule: RuleState
    counts: rngs.Values


class _Given(NamedTuple):
    drive: PyTree
    pool: Pool


class Inputs(NamedTuple):
    h0: Features
    context: tuple
    mask: Mask | None
    segments: Segments | None


class Result(NamedTuple):
    out: Pondered
    history: History | None
    changed: rngs.Values


def memory_per(rule: "HaltingRule") -> str:
    return "position" if rule.per_position else "example"


def _layout(rule: "HaltingRule", inputs: Inputs) -> Layout:
    ids = None if inputs.segments is None else inputs.segments.ids
    cell, output = by_segments((rule.cell.state_per, None), ids)
    return Layout(inputs.mask, _State(RuleState(cell, memory_per(rule)), "batch"), output)  # type: ignore[arg-type]


def _separable(rule: "HaltingRule", inputs: Inputs, drive: PyTree) -> bool:
    """Whether each example's step is sure to need only its own rows of the drive and the state."""
    h0, context, mask, segments = inputs
    shared = (not isinstance(x, str) or x == "batch" for x in jax.tree.leaves(rule.cell.state_per))
    if not rule.skip_halted or context or segments is not None or any(shared):
        return False

    def first_alone() -> PyTree:
        copy, pool = nnx.clone(rule), mask[:1] if mask is not None and mask.ndim > 1 else None
        drive, state = copy.begin(h0[:1], mask=pool)
        return drive, copy.step(drive, state, pool)

    # By its shape in the batch, a shared table could pass for rows of it.
    try:
        alone = jax.tree.leaves(jax.eval_shape(first_alone))
    except (TypeError, ValueError):  # the cell itself holds something of the batch's size
        return False
    rows = {x.shape[:1] for x in alone}, {jnp.shape(x)[:1] for x in (h0, *jax.tree.leaves(drive))}
    return rows == ({(1,)}, {h0.shape[:1]})


def run(
    rule: "HaltingRule",
    inputs: Inputs,
    stopping: Stopping,
    scan: bool = False,
    record: bool = False,
) -> Result:
    """`rule` itself is left as it was, so the result has the variables that changed."""
    h0, context, mask, segments = inputs
    rule, layout = nnx.clone(rule), _layout(rule, inputs)
    rule.cell = rule.cell.prepared(h0)
    pool = mask if mask is not None and mask.ndim > 1 else segments
    if segments is not None:
        h0 = zero_padding(mask, h0, segments.ids)
    (drive, start), changed = rngs.call(lambda x: x.begin(h0, *context, mask=pool), rule, {})

    def step_with(given: _Given, state: _State) -> tuple[_State, Features, Array]:
        def once(rule: "HaltingRule") -> tuple[RuleState, Features, Array]:
            return rule.step(given.drive, state.rule, given.pool)

        (after, output, score), counts = rngs.call(once, rule, state.counts)
        return _State(after, counts), output, score

    def step_some(given: _Given, whole: _State, some: _State) -> tuple[_State, Features, Array]:
        after = partial(some.rule.cell, whole.rule.cell, given.drive)
        after, output, score = rule.scored(some.rule, after)
        return _State(after, {}), output, score

    step = functools.partial(step_with, given := _Given(drive, pool))
    counts = rngs.counts(rule, jax.eval_shape(step, _State(start, {}))[0].counts)
    counts = {path: changed.get(path, count) for path, count in counts.items()}
    first, history = begin(step, _State(start, counts), layout), None
    if segments is not None and first.steps.shape != (segments.count,):
        raise ValueError(
            f"{type(rule).__name__}.score must give one score for each of the Segments"
        )
    partial: Any = rule.per_position and rule.skip_halted and partial_step(rule.cell)
    gathers = partial and not counts and can_gather(first)
    # With dropout, a part of the batch would draw other numbers than the whole.
    if scan and not counts and may_skip(first) and _separable(rule, inputs, drive):
        by_token = gathers and (mask is None or mask.ndim > 1)
        weights = sum(x.size for x in jax.tree.leaves(rule.cell))
        parts = Separable(given, step_with, step_some if by_token else None, weights)
        out, history = scan_running(parts, first, stopping, layout, record)
    elif scan:
        out, history = scan_to_end(step, first, stopping, layout, record)
    elif gathers:
        out = run_gathered(functools.partial(step_some, given), first, stopping)
    else:
        out = run_to_end(step, first, stopping, layout)
    return Result(out._replace(state=out.state.rule.cell), history, changed | out.state.counts)


def attention_cell(rule: "HaltingRule") -> AttentionCell:
    """The rule's cell, if the two can generate."""
    cell = rule.cell
    if not isinstance(cell, AttentionCell) or not can_decode(cell):
        raise ValueError(
            f"this {type(cell).__name__} cannot use a cache; make it an AttentionCell whose whole "
            "step is in start, entry and attend"
        )
    if not (cell.causal and rule.per_position):
        raise ValueError(
            "a cache needs a cell with causal=True, under a rule with per_position=True"
        )
    return cell


def decode(
    rule: "HaltingRule", h0: Features, mask: Mask, cache: Cache, stopping: Stopping
) -> tuple[Pondered, PyTree]:
    """The result for these new tokens, and the cache's entries with theirs."""
    h0 = zero_padding(mask, h0)

    def steady(method: Callable[[Any], Any]) -> Any:
        result, changed = rngs.call(method, rule, {})
        if rngs.counts(rule, changed):
            raise ValueError("decode draws no random numbers; call .eval() to turn dropout off")
        return result

    def step(entries: PyTree, visible: Visible, state: RuleState) -> tuple[Any, Features, Array]:
        return steady(lambda x: x.scored(state, x.cell.attend(state.cell, entries, visible)))

    def entry(state: RuleState) -> PyTree:
        return steady(lambda x: x.cell.entry(state.cell))

    start = steady(lambda x: x.cell.start(h0, places(cache, mask)))
    state = RuleState(zero_padding(mask, start), rule.by_position(rule.initial_memory, h0, h0))
    alone = jnp.ones((*mask.shape, mask.shape[1]), bool)
    first = begin(functools.partial(step, entry(state), alone), state, Layout(mask))
    out, entries = run_cached(step, entry, first, cache, stopping, Layout(mask))
    return out._replace(state=out.state.cell), entries


@jax.jit(static_argnums=0)  # outside any jit, a bare while_loop would compile again at every call
def _compiled(
    function: Callable[..., Any], graph: nnx.GraphDef, state: nnx.State, *rest: Any
) -> Any:
    return function(nnx.merge(graph, state), *rest)


def compiled(function: Callable[..., Any], rule: "HaltingRule", *arguments: Any) -> Any:
    """`function(rule, *arguments)`, compiled once for each shape."""
    return _compiled(function, *nnx.split(rule), *arguments)
