"""Run a network on one input, and keep pictures of its activity on the way."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from adrnn_jax.base.drivers import choose_driver
from adrnn_jax.base.slices import run_in_slices
from adrnn_jax.cells.base import declared
from adrnn_jax.cells.rounded import Rounded
from adrnn_jax.halting.loops import check
from adrnn_jax.halting.rules.running import run_centres, steps_centres
from adrnn_jax.halting.step import Cap, Pondered, Stopping, advance, begin, running
from adrnn_jax.halting.stream import Answers
from adrnn_jax.halting.tiles import Local, Tiled, begin_tiled, run_tiled
from adrnn_jax.supervised import automaton
from adrnn_jax.supervised.network import Network
from adrnn_jax.vision.pictures import FRAMES

MOST_POSITIONS = 1024  # along a side of a map of activity
POSITIONS_A_STEP = 2**17  # a frame reads every position, so a large picture has fewer early ones

Activity = Float[np.ndarray, "*positions"]


def _local(model: Network) -> Local | None:
    rule = model.layer
    radius, pooling = declared(rule.cell, "radius"), declared(rule, "pooling")
    if radius and pooling and not rule.per_position:
        return Local(rule.cell, rule.cell.output, radius, pooling())
    return None


def local_drivers(model: Network, image: np.ndarray) -> list[str]:
    """Which of the drivers for a local cell are correct for this network and input."""
    if model.layer.per_position:
        return ["gather_patches"] * steps_centres(model.layer)
    return ["tiles"] * bool(_local(model)) + ["automaton"] * bool(automaton.stencil(model, image))


def workload(model: Network, image: np.ndarray) -> dict[str, Any]:
    """What `choose_driver` asks about this network and input."""
    rounded, rests = isinstance(model.layer.cell, Rounded), automaton.rests_exactly(model)
    positions = math.prod(automaton.cell_sides(model, image))
    values = positions * model.layer.cell.features
    return {"positions": positions, "values": values, "rounded": rounded, "rests": rests}


@jax.jit(static_argnums=2)
def _begin(model: Network, images: Array, tiled: bool) -> tuple[Any, Pondered | Tiled]:
    drive, state = model.layer.begin(model.encode(images))
    carry = begin(lambda state: model.layer.step(drive, state), state, model.layer.layout())
    if tiled and (cell := _local(model)):
        return drive, begin_tiled(cell, carry._replace(state=state.cell), state.memory)
    return drive, carry


@jax.jit(donate_argnums=2, static_argnums=5)
def _run(
    model: Network, drive: Any, carry: Any, stopping: Stopping, until: Cap, driver: str
) -> Any:
    stopping = stopping._replace(mix=model.layer.mix)  # so that it is static
    if driver == "tiles" and (cell := _local(model)):
        return run_tiled(cell, drive, carry, stopping, until)
    if driver == "gather_patches":
        return run_centres(model.layer, drive, carry, stopping, until)
    step, layout = functools.partial(model.layer.step, drive), model.layer.layout()
    return lax.while_loop(
        lambda carry: running(carry, jnp.minimum(stopping.max_steps, until)).any(),
        lambda carry: advance(step, carry, stopping, layout)[0],
        carry,
    )


def thinned(x: Any, axes: int = 2) -> Any:
    """The positions that a frame shows: all or, of a large input, every few."""
    stride = -(-max(x.shape[:axes]) // MOST_POSITIONS) | 1  # odd, or it might meet only walls
    return x[(np.s_[::stride],) * min(axes, x.ndim)]


@jax.jit
def _activity(model: Network, output: Array) -> Array:
    shown = thinned(output[0], output.ndim - 2)
    return model.readout.activity(shown[None].astype(jnp.float32))[0]


@jax.jit
def answers_of(model: Network, carry: Pondered) -> Answers:
    carry = model.decoded(carry._replace(output=carry.output.astype(model.dtype)))
    return Answers(carry.output, carry.steps, carry.halted, carry.reason)


class _Compiled:
    """A run in one compiled loop. A frame is a function, so a dropped one costs little."""

    def __init__(self, model: Network, image: np.ndarray, stopping: Stopping, driver: str) -> None:
        self.model, self.stopping, self.driver = model, stopping, driver
        self.drive, self.carry = _begin(model, image[None], driver == "tiles")

    def run(self, until: int) -> tuple[int, bool]:
        self.carry = _run(self.model, self.drive, self.carry, self.stopping, until, self.driver)
        carry = self.result()
        return int(np.max(np.asarray(carry.steps))), bool(np.asarray(carry.halted).all())

    def frame(self) -> Callable[[], Array]:
        state = self.result().state if isinstance(self.carry, Tiled) else self.carry.state.cell
        activity = _activity(self.model, self.model.layer.cell.output(state))
        return lambda: activity

    def result(self) -> Pondered:
        return self.carry.carry if isinstance(self.carry, Tiled) else self.carry


class _Tabulated(automaton.Scored):
    """The same under "automaton"."""

    def frame(self) -> Callable[[], Array]:
        states = thinned(self.grid, self.grid.ndim)[None].copy()
        return lambda: _activity(self.model, self.table.states.outputs[states])


def watch(
    model: Network,
    image: np.ndarray,
    max_steps: int,
    *,
    frames: int = FRAMES,
    threshold: float | None = None,
    driver: str | None = None,
) -> tuple[Answers, dict[int, Activity]]:
    """The answer, and the readout's activity by step, at up to `frames` even intervals.

    The activity is of every position or, on a very large picture, of every few. `driver` is
    "plain", "gather_patches", "tiles" or "automaton", or None for what `choose_driver` picks. An
    automaton whose table overflows starts again with another.
    """
    stopping, size = check(model.layer.stopping(max_steps, threshold)), workload(model, image)
    driver = choose_driver(local_drivers(model, image), driver, **size)

    def follow(run: _Compiled | _Tabulated) -> tuple[Answers, dict[int, Activity]]:
        cap, interval = int(stopping.max_steps), 1 + size["positions"] // POSITIONS_A_STEP
        kept = run_in_slices(run.run, run.frame, cap, frames, interval=interval)
        activity = {step: np.nan_to_num(np.asarray(x(), np.float32)) for step, x in kept.items()}
        return Answers(*(x[0] for x in jax.device_get(answers_of(model, run.result())))), activity

    if driver == "automaton":
        with contextlib.suppress(automaton.TooVaried):
            return follow(_Tabulated(model, image, stopping))
        driver = choose_driver(["tiles"] * bool(_local(model)), **size)
    return follow(_Compiled(model, image, stopping, driver))
