"""Turn a cell and its scores into a pure step, and run that under a driver."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PyTree

from adrnn_jax.base.drivers import choose_driver
from adrnn_jax.cells.attention import AttentionCell, can_decode
from adrnn_jax.cells.base import Cell, declared
from adrnn_jax.cells.transformer import TokenState
from adrnn_jax.halting import skipping
from adrnn_jax.halting.cache import Cache, Places, Visible, places, run_cached
from adrnn_jax.halting.generation import run_generating
from adrnn_jax.halting.head import Pool
from adrnn_jax.halting.layout import (
    Layout,
    Mask,
    Per,
    Segments,
    by_segments,
    check_declared,
    common_axes,
    map_per,
    refuse_guess,
    zero_padding,
)
from adrnn_jax.halting.loops import run_to_end, scan_to_end
from adrnn_jax.halting.patches import Patchwise, can_cut, run_patches
from adrnn_jax.halting.rules import rngs
from adrnn_jax.halting.step import Cap, History, Pondered, Stopping, begin
from adrnn_jax.halting.stream import Answers
from adrnn_jax.halting.tokens import can_gather, run_gathered
from adrnn_jax.layers.lateral import has_lateral

Features = Float[Array, "batch *space _features"]


for _kind in Cache, Pondered, TokenState:  # so that an export of `decode` can be written to a file
    jax.export.register_namedtuple_serialization(_kind, serialized_name=f"adrnn.{_kind.__name__}")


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


class Scored(nnx.Module):
    """The half of a `HaltingRule` that the drivers see: a cell, and a score for each step."""

    cell: Cell
    per_position: bool = False
    skip_halted: bool = True
    initial_memory: Callable[..., PyTree]
    score: Callable[..., tuple[Array, PyTree]]

    def layout(self) -> Layout:
        """Of a `RuleState` without padding."""
        memory = "position" if self.per_position else "example"
        return Layout(state=RuleState(self.cell.state_per, memory))

    def by_position(self, function: Callable[..., Any], like: Features, *arguments: Any) -> Any:
        """With `per_position`, `function` is given each position as an example."""
        if not self.per_position:
            return function(*arguments)
        axes = like.shape[:-1]
        flat = jax.tree.map(lambda x: jax.lax.collapse(x, 0, len(axes)), arguments)
        return jax.tree.map(lambda x: x.reshape(*axes, *x.shape[1:]), function(*flat))

    def begin(self, h0: Features, *context: Any, mask: Pool = None) -> tuple[PyTree, RuleState]:
        """The drive, and the state before the first step."""
        check_state_per(self.cell, h0, mask, self.per_position)
        if mask is None or isinstance(mask, Segments):
            drive, state = self.cell.drive(h0, *context), self.cell.initial_state(h0)
        else:
            # With zeros there, a convolution meets padding as it meets the edge of the picture.
            h0 = zero_padding(mask, h0)
            drive, state = self.cell.begin_masked(h0, mask, *context)
            state = map_per(functools.partial(_zero_positions, mask), self.cell.state_per, state)
        examples = mask.max(h0) if isinstance(mask, Segments) else h0
        return drive, RuleState(state, self.by_position(self.initial_memory, h0, examples))

    def step(
        self, drive: PyTree, state: RuleState, mask: Pool = None
    ) -> tuple[RuleState, Features, Array]:
        """With its drive bound, a step function for `act`."""
        return self.scored(state, self.cell(state.cell, drive), mask)

    def scored(
        self, before: RuleState, after: PyTree, mask: Pool = None
    ) -> tuple[RuleState, Features, Array]:
        """`step`, for a cell that has already stepped."""
        output = self.cell.output(after)
        arguments = self.cell.output(before.cell), output, before.memory, self._pool(mask)
        score, memory = self.by_position(self.score, output, *arguments)
        return RuleState(after, memory), output, score

    def _pool(self, mask: Pool) -> Pool:
        """What `score` is given: a mask only where one score covers many positions."""
        if isinstance(mask, Segments):
            return mask
        return None if mask is None or self.per_position or mask.ndim == 1 else mask


def _zero_positions(mask: Mask, per: Per, x: Array) -> Array:
    has_positions = x.shape[: mask.ndim] == mask.shape if per is None else per == "position"
    return zero_padding(mask, x) if has_positions else x


def check_state_per(cell: Cell, h0: Features, pool: Pool, per_position: bool = False) -> None:
    """Refuse an undeclared leaf whose shape agrees with the batch's or the positions' by chance.

    A size that truly is the batch's, or an axis of positions, follows when that one changes.
    """
    if None not in jax.tree.leaves(cell.state_per, is_leaf=lambda x: x is None) or h0.size == 0:
        return
    graphs = isinstance(pool, Segments)
    padded = pool is not None and not graphs

    def outline(h0: Features) -> tuple[Array, PyTree]:
        copy = nnx.clone(cell)
        state = copy.initial_state(h0)
        rows = (h0 if padded else copy.output(state))[..., 0]
        return rows if padded or per_position else jnp.zeros(rows.shape[:1]), state

    def grown(h0: Features) -> tuple[Array, PyTree]:
        sizes = (size * (2 + axis) for axis, size in enumerate(h0.shape[:-1]))
        return outline(jnp.zeros((*sizes, h0.shape[-1]), h0.dtype))

    rows, state = jax.eval_shape(outline, h0)
    try:
        more_rows, larger = jax.eval_shape(grown, h0)
    except Exception:  # in whatever way a cell that is built for one size refuses another
        more_rows = rows
    if any(a == b for a, b in zip(rows.shape, more_rows.shape, strict=True)):
        return check_declared("state_per", cell.state_per, state, rows, graphs)

    def check(per: Per, x: Array, large: Array) -> None:
        by_chance = rows.shape[common_axes(more_rows, large) : common_axes(rows, x)]
        if per is None and any(
            size != 1 for size in by_chance
        ):  # one row reads the same either way
            refuse_guess("state_per", x)

    map_per(check, cell.state_per, state, larger)


def shares_state(cell: Cell) -> bool:
    """Whether some leaf of the state is declared to have other rows than the examples."""
    return any(not isinstance(x, str) or x == "batch" for x in jax.tree.leaves(cell.state_per))


def _separable(rule: Scored, inputs: Inputs, drive: PyTree) -> bool:
    """Whether each example's step is sure to need only its own rows of the drive and the state."""
    h0, context, mask, segments = inputs
    if context or segments is not None or shares_state(rule.cell):
        return False

    def first_alone() -> PyTree:
        copy, pool = nnx.clone(rule), mask[:1] if mask is not None and mask.ndim > 1 else None
        drive, state = copy.begin(h0[:1], mask=pool)
        return drive, copy.step(drive, state, pool)

    # By its shape in the batch, a shared table could pass for rows of it.
    try:
        alone = jax.tree.leaves(jax.eval_shape(first_alone))
    except Exception:  # the cell itself holds something of the batch's size
        return False
    rows = {x.shape[:1] for x in alone}, {jnp.shape(x)[:1] for x in (h0, *jax.tree.leaves(drive))}
    return rows == ({(1,)}, {h0.shape[:1]})


def steps_centres(rule: Scored) -> bool:
    """Whether the rule and its cell allow "gather_patches"."""
    return rule.per_position and all(declared(rule.cell, x) for x in ("radius", "step_centres"))


def run_centres(
    rule: Scored, drive: PyTree, carry: Pondered, stopping: Stopping, until: Cap
) -> Pondered:
    """`run_patches`, for a carry whose state is a `RuleState`."""

    def step_centres(drive: PyTree, around: Callable[[int], RuleState], own: RuleState) -> Any:
        after = declared(rule.cell, "step_centres")(lambda reach: around(reach).cell, drive)
        return rule.scored(own, after)

    cell = Patchwise(rule.step, step_centres, declared(rule.cell, "radius"))
    return run_patches(cell, drive, carry, stopping, until)


def _usable(rule: Scored, inputs: Inputs, drive: PyTree, first: Pondered, scan: bool) -> list[str]:
    """The drivers beside "plain" that are correct for this call."""
    tokens = rule.per_position and declared(rule.cell, "step_some") and can_gather(first)
    if not scan:
        patches = steps_centres(rule) and can_cut(drive, first)
        return ["gather_tokens"] if tokens else ["gather_patches"] if patches else []
    if not (skipping.can_skip(first) and _separable(rule, inputs, drive)):
        return []
    tokens = tokens and (inputs.mask is None or inputs.mask.ndim > 1)
    return ["per_example", "gather_examples", *(["gather_tokens"] if tokens else [])]


def _sizes(rule: Scored, first: Pondered) -> dict[str, Any]:
    values, weights = skipping.count(first.state), skipping.count(rule.cell)
    return {"examples": len(first.steps), "values": values, "weights": weights}


def _layout(rule: Scored, inputs: Inputs, start: RuleState) -> Layout:
    ids = None if inputs.segments is None else inputs.segments.ids
    cell, output = by_segments((rule.cell.state_per, None), ids)
    if ids is None and jax.eval_shape(rule.cell.output, start.cell).ndim == 2:
        output = "example"  # its second axis is of features, whatever their number
    state: Any = rule.layout().state._replace(cell=cell), "batch"
    return Layout(inputs.mask, _State(*state), output)


def _step(rule: Scored, given: _Given, state: _State) -> tuple[_State, Features, Array]:
    def once(rule: Scored) -> tuple[RuleState, Features, Array]:
        return rule.step(given.drive, state.rule, given.pool)

    (after, output, score), counts = rngs.call(once, rule, state.counts)
    return _State(after, counts), output, score


def run(
    rule: Scored,
    inputs: Inputs,
    stopping: Stopping,
    scan: bool = False,
    record: bool = False,
    driver: str | None = None,
) -> Result:
    """`rule` itself is left as it was, so the result has the variables that changed."""
    h0, context, mask, segments = inputs
    rule = nnx.clone(rule)
    rule.cell = rule.cell.prepared(h0)
    pool = mask if mask is not None and mask.ndim > 1 else segments
    if segments is not None:
        h0 = zero_padding(mask, h0, segments.ids)
    (drive, start), changed = rngs.call(lambda x: x.begin(h0, *context, mask=pool), rule, {})
    layout = _layout(rule, inputs, start)

    def step_some(given: _Given, whole: _State, some: _State) -> tuple[_State, Features, Array]:
        after = declared(rule.cell, "step_some")(some.rule.cell, whole.rule.cell, given.drive)
        after, output, score = rule.scored(some.rule, after)
        return _State(after, {}), output, score

    step = functools.partial(_step, rule, given := _Given(drive, pool))
    counts = rngs.counts(rule, jax.eval_shape(step, _State(start, {}))[0].counts)
    counts = {path: changed.get(path, count) for path, count in counts.items()}
    first, history = begin(step, _State(start, counts), layout), None
    if segments is not None and first.steps.shape != (segments.count,):
        raise ValueError(
            f"{type(rule).__name__}.score must give one score for each of the Segments"
        )
    # With dropout, a part of the batch would draw other numbers than the whole.
    usable = [] if counts else _usable(rule, inputs, drive, first, scan)
    driver = choose_driver(
        usable,
        driver or (None if rule.skip_halted else "plain"),
        differentiable=scan,
        forward_mode=not has_lateral(rule.cell),
        **(_sizes(rule, first) if usable else {}),
    )
    match driver, scan:
        case "plain", False:
            out = run_to_end(step, first, stopping, layout)
        case "plain", True:
            out, history = scan_to_end(step, first, stopping, layout, record)
        case "gather_tokens", False:
            out = run_gathered(functools.partial(step_some, given), first, stopping)
        case "gather_patches", False:
            out = first._replace(state=first.state.rule)
            out = run_centres(rule, drive, out, stopping, stopping.max_steps)
            out = out._replace(state=_State(out.state, {}))
        case "per_example", True:
            out, history = skipping.run_each(_step, rule, given, first, stopping, layout, record)
        case _:
            some = step_some if driver == "gather_tokens" else None
            arguments = functools.partial(_step, rule), given, first, stopping, layout, record
            out, history = skipping.scan_gathered(*arguments, step_some=some)
    return Result(out._replace(state=out.state.rule.cell), history, changed | out.state.counts)


def attention_cell(rule: Scored) -> AttentionCell:
    """The rule's cell, if the two can generate."""
    cell = cast(AttentionCell, rule.cell)
    if not can_decode(cell):
        raise ValueError(
            f"this {type(cell).__name__} cannot use a cache; make it an AttentionCell whose whole "
            "step is in start, entry and attend"
        )
    if not (cell.causal and rule.per_position):
        raise ValueError(
            "a cache needs a cell with causal=True, under a rule with per_position=True"
        )
    return cell


class _Cached(NamedTuple):
    """A rule's step against a cache, in its parts."""

    rule: Scored

    def _steady(self, method: Callable[[Any], Any]) -> Any:
        result, changed = rngs.call(method, self.rule, {})
        if rngs.counts(self.rule, changed):
            raise ValueError("decode draws no random numbers; call .eval() to turn dropout off")
        return result

    def step(
        self, entries: PyTree, visible: Visible, state: RuleState
    ) -> tuple[Any, Features, Array]:
        return self._steady(lambda x: x.scored(state, x.cell.attend(state.cell, entries, visible)))

    def entry(self, state: RuleState) -> PyTree:
        return self._steady(lambda x: x.cell.entry(state.cell))

    def start(self, h0: Features, place: Places, mask: Mask | None = None) -> Pondered:
        rule, start = self.rule, self._steady(lambda x: x.cell.start(h0, place))
        state = RuleState(zero_padding(mask, start), rule.by_position(rule.initial_memory, h0, h0))
        alone = jnp.ones((*place.shape, place.shape[1]), bool)
        return begin(functools.partial(self.step, self.entry(state), alone), state, Layout(mask))


def decode(
    rule: Scored, h0: Features, mask: Mask, cache: Cache, stopping: Stopping
) -> tuple[Pondered, PyTree]:
    """The result for these new tokens, and the cache's entries with theirs."""
    parts = _Cached(rule)
    first = parts.start(zero_padding(mask, h0), places(cache, mask), mask)
    out, entries = run_cached(parts.step, parts.entry, first, cache, stopping, Layout(mask))
    return out._replace(state=out.state.cell), entries


def generate(rule: Scored, *arguments: Any) -> tuple[Answers, Cache]:
    parts = _Cached(rule)
    return run_generating(parts.step, parts.entry, parts.start, *arguments)


# Outside any jit, a bare while_loop would compile again at every call.
@jax.jit(static_argnums=0, static_argnames="driver")
def _compiled(
    function: Callable[..., Any], graph: nnx.GraphDef, state: nnx.State, *rest: Any, **options: Any
) -> Any:
    return function(nnx.merge(graph, state), *rest, **options)


def compiled(function: Callable[..., Any], rule: Scored, *arguments: Any, **options: Any) -> Any:
    """`function(rule, *arguments, **options)`, compiled once for each shape and `driver`."""
    return _compiled(function, *nnx.split(rule), *arguments, **options)
