"""Run a network on one input in slices, to show progress, keep frames and heed Ctrl-C."""

import contextlib
import math
import time
from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float
from tqdm import tqdm

from adrnn_jax.cells.base import has_pointwise_drive, reach
from adrnn_jax.cells.rounded import Rounded
from adrnn_jax.halting.automaton import Automaton, TooVaried, Transitions
from adrnn_jax.halting.loops import check
from adrnn_jax.halting.step import Cap, Pondered, Stopping, advance, begin, running
from adrnn_jax.halting.stream import Answers
from adrnn_jax.halting.tiles import Local, Tiled, begin_tiled, run_tiled
from adrnn_jax.supervised.network import Network
from adrnn_jax.vision.pictures import FRAMES

FEWEST_POSITIONS = 40 * 40  # for which tiles pay
FEWEST_FOR_A_TABLE = 600 * 600  # positions; on fewer, filling it takes longer than tiles do
RGB = (256,) * 3
MOST_POSITIONS = 1024  # along a side of a map of activity
POSITIONS_A_STEP = 2**17  # a frame reads every position, so a large picture has fewer early ones
SLICE = 0.25  # seconds

Activity = Float[np.ndarray, "*positions"]


def _local(model: Network) -> Local | None:
    rule = model.layer
    if (radius := reach(rule.cell)) and (pooling := rule.pooling()) and not rule.per_position:
        return Local(rule.cell, rule.cell.output, radius, pooling)
    return None


def tiles_pay(model: Network, image: np.ndarray) -> bool:
    """On an accelerator, a dense step costs less than the many small calls of a sparse one."""
    if jax.default_backend() != "cpu" or math.prod(image.shape[:2]) < FEWEST_POSITIONS:
        return False
    return _local(model) is not None and _positions(model, image) >= FEWEST_POSITIONS


def _positions(model: Network, image: np.ndarray) -> int:
    return math.prod(jax.eval_shape(Network.encode, model, image[None]).shape[1:-1])


@jax.jit(static_argnums=2)
def _begin(model: Network, images: Array, tiled: bool) -> tuple[Any, Pondered | Tiled]:
    drive, state = model.layer.begin(model.encode(images))
    carry = begin(lambda state: model.layer.step(drive, state), state)
    if tiled and (cell := _local(model)):
        return drive, begin_tiled(cell, carry._replace(state=state.cell), state.memory)
    return drive, carry


@jax.jit(donate_argnums=2)
def _run(model: Network, drive: Any, carry: Any, stopping: Stopping, until: Cap) -> Any:
    stopping = stopping._replace(mix=model.layer.mix)  # so that it is static
    if isinstance(carry, Tiled) and (cell := _local(model)):
        return run_tiled(cell, drive, carry, stopping, until)
    return lax.while_loop(
        lambda carry: running(carry, jnp.minimum(stopping.max_steps, until)).any(),
        lambda carry: advance(lambda state: model.layer.step(drive, state), carry, stopping)[0],
        carry,
    )


def _thinned(maps: Any, sides: tuple[int, ...]) -> Any:
    stride = -(-max(sides) // MOST_POSITIONS) | 1  # odd, or it might meet only walls
    return maps[:, *(slice(None, None, stride) for _ in sides)]


@jax.jit
def _activity(model: Network, output: Array) -> Array:
    thinned = _thinned(output, output.shape[1:-1])
    return model.readout.activity(thinned.astype(jnp.float32))[0]


@jax.jit
def answers_of(model: Network, carry: Pondered) -> Answers:
    carry = model.decoded(carry._replace(output=carry.output.astype(model.dtype)))
    return Answers(carry.output, carry.steps, carry.halted, carry.reason)


class _Run(Protocol):
    """One input under one driver."""

    def run(self, until: int) -> tuple[int, bool]:
        """The steps so far, and whether it has halted."""

    def frame(self) -> Callable[[], Array]:
        """What gives the present activity later, if this frame is kept."""

    def result(self) -> Pondered: ...


class _Compiled:
    def __init__(self, model: Network, image: np.ndarray, stopping: Stopping, tiled: bool) -> None:
        self.model, self.stopping = model, stopping
        self.drive, self.carry = _begin(model, image[None], tiled)

    def run(self, until: int) -> tuple[int, bool]:
        self.carry = _run(self.model, self.drive, self.carry, self.stopping, until)
        carry = self.result()
        return int(np.max(np.asarray(carry.steps))), bool(np.asarray(carry.halted).all())

    def frame(self) -> Callable[[], Array]:
        state = self.result().state if isinstance(self.carry, Tiled) else self.carry.state.cell
        activity = _activity(self.model, self.model.layer.cell.output(state))
        return lambda: activity

    def result(self) -> Pondered:
        return self.carry.carry if isinstance(self.carry, Tiled) else self.carry


class _Tabulated:
    def __init__(self, model: Network, image: np.ndarray, stopping: Stopping, cell: Local) -> None:
        codes = np.ravel_multi_index(tuple(np.moveaxis(image, -1, 0)), RGB)
        used = np.unique(codes)
        palette = np.stack(np.unravel_index(used, RGB), -1).astype(np.uint8)
        drive, first = _begin(model, palette[None, None], False)
        transitions, colours = Transitions(cell, drive, first.state.cell), used.searchsorted(codes)
        self.automaton = Automaton(cell, transitions, colours, first, first.state.memory, stopping)
        self.model = model

    def run(self, until: int) -> tuple[int, bool]:
        self.automaton.run(until)
        return self.automaton.steps, not self.automaton.running

    def frame(self) -> Callable[[], Array]:
        states = _thinned(self.automaton.grid[None], self.automaton.grid.shape).copy()
        return lambda: _activity(self.model, self.automaton.transitions.outputs[states])

    def result(self) -> Pondered:
        return self.automaton.carry


def _as_automaton(model: Network, image: np.ndarray) -> Local | None:
    cell, local = model.layer.cell, _local(model)
    discrete = isinstance(cell, Rounded) and model.stem.by_colour and image.dtype == np.uint8
    if not (local and discrete and has_pointwise_drive(cell)):
        return None
    large = math.prod(image.shape[:2]) >= FEWEST_FOR_A_TABLE
    return local if large and min(image.shape[:2]) > 2 * local.radius else None


def _follow(
    model: Network, run: _Run, max_steps: int, frames: int, interval: int
) -> tuple[Answers, dict[int, Activity]]:
    kept: dict[int, Callable[[], Array]] = {}
    steps, length, quickest, over = 0, 1, math.inf, False
    with tqdm(desc="thinking", unit=" steps", delay=3, mininterval=1, leave=False) as bar:
        while not over:
            if frames and len(kept) == frames:
                interval *= 2
                kept = {step: x for step, x in kept.items() if step % interval == 0}
            began, until = time.monotonic(), min(steps + length, (steps // interval + 1) * interval)
            before, (steps, halted) = steps, run.run(until)
            # On a very large picture, starting a slice takes longer than SLICE.
            quickest = min(quickest, seconds := time.monotonic() - began)
            wanted = max(SLICE, min(8 * quickest, quickest + 1.5))
            length = max(1, min(4 * length, math.ceil((steps - before) * wanted / seconds)))
            bar.update(steps - before)
            over = steps < until or steps == max_steps or halted
            if frames and (over or steps % interval == 0):
                kept[steps] = run.frame()
    activity = {step: np.nan_to_num(np.asarray(x(), np.float32)) for step, x in kept.items()}
    return Answers(*(x[0] for x in jax.device_get(answers_of(model, run.result())))), activity


def watch(
    model: Network,
    image: np.ndarray,
    max_steps: int,
    *,
    frames: int = FRAMES,
    tiled: bool | None = None,
    threshold: float | None = None,
) -> tuple[Answers, dict[int, Activity]]:
    """The answer, and the readout's activity by step, at up to `frames` even intervals.

    The activity is of every position or, on a very large picture, of every few.
    Unless `tiled` says, the driver is the faster one for this network and picture.
    """
    stopping = check(model.layer.stopping(max_steps, threshold))
    max_steps = int(stopping.max_steps)
    tiled = tiles_pay(model, image) if tiled is None else tiled
    interval = max_steps
    if frames:  # the stem only ever shrinks a picture
        large = image.size >= POSITIONS_A_STEP
        interval = 1 + _positions(model, image) // POSITIONS_A_STEP if large else 1
    if tiled and (cell := _as_automaton(model, image)):
        with contextlib.suppress(TooVaried):
            run = _Tabulated(model, image, stopping, cell)
            return _follow(model, run, max_steps, frames, interval)
    return _follow(model, _Compiled(model, image, stopping, tiled), max_steps, frames, interval)
