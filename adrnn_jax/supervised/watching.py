"""Run a network on one input in slices, to show progress, keep frames and heed Ctrl-C."""

import math
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float
from tqdm import tqdm

from adrnn_jax.cells.base import reach
from adrnn_jax.halting.loops import check
from adrnn_jax.halting.step import Cap, Pondered, Stopping, advance, begin, running
from adrnn_jax.halting.stream import Answers
from adrnn_jax.halting.tiles import Local, Tiled, begin_tiled, run_tiled
from adrnn_jax.supervised.network import Network
from adrnn_jax.vision.pictures import FRAMES

FEWEST_POSITIONS = 40 * 40  # for which tiles pay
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


@jax.jit
def _activity(model: Network, carry: Any) -> Array:
    state = carry.carry.state if isinstance(carry, Tiled) else carry.state.cell
    output = model.layer.cell.output(state)
    sides = output.shape[1:-1]
    stride = -(-max(sides) // MOST_POSITIONS) | 1  # odd, or it might meet only walls
    thinned = output[:, *(slice(None, None, stride) for _ in sides)]
    return model.readout.activity(thinned.astype(jnp.float32))[0]


@jax.jit
def answers_of(model: Network, carry: Pondered) -> Answers:
    carry = model.decoded(carry._replace(output=carry.output.astype(model.dtype)))
    return Answers(carry.output, carry.steps, carry.halted, carry.reason)


def _plain(carry: Pondered | Tiled) -> Pondered:
    return carry.carry if isinstance(carry, Tiled) else carry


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
    drive, carry = _begin(model, image[None], tiled)
    kept: dict[int, Activity] = {}
    interval = 1 + _positions(model, image) // POSITIONS_A_STEP if frames else max_steps
    steps, length, quickest = 0, 1, math.inf
    with tqdm(desc="thinking", unit=" steps", delay=3, mininterval=1, leave=False) as bar:
        while True:
            began, until = time.monotonic(), min(steps + length, (steps // interval + 1) * interval)
            carry = _run(model, drive, carry, stopping, until)
            taken = int(np.max(np.asarray(_plain(carry).steps))) - steps
            # On a very large picture, starting a slice takes longer than SLICE.
            quickest = min(quickest, seconds := time.monotonic() - began)
            wanted = max(SLICE, min(8 * quickest, quickest + 1.5))
            length = max(1, min(4 * length, math.ceil(taken * wanted / seconds)))
            steps += taken
            bar.update(taken)
            over = steps < until or steps == max_steps or np.asarray(_plain(carry).halted).all()
            if frames and (over or steps % interval == 0):
                kept[steps] = np.nan_to_num(np.asarray(_activity(model, carry), np.float32))
            if over:
                return Answers(
                    *(x[0] for x in jax.device_get(answers_of(model, _plain(carry))))
                ), kept
            if frames and len(kept) == frames:
                interval *= 2
                kept = {step: x for step, x in kept.items() if step % interval == 0}
