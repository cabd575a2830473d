"""Run a network on one picture in slices, to show progress, keep frames and heed Ctrl-C."""

import math
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float
from tqdm import tqdm

from adrnn_jax.cells.base import declares, reach
from adrnn_jax.halting.loops import check_cap
from adrnn_jax.halting.step import Cap, Pondered, advance, begin, running
from adrnn_jax.halting.stream import Answers
from adrnn_jax.halting.tiles import Local, Tiled, begin_tiled, run_tiled
from adrnn_jax.vision.network import Images, Network
from adrnn_jax.vision.pictures import FRAMES

FEWEST_POSITIONS = 40 * 40  # for which tiles pay
MOST_POSITIONS = 1024  # along a side of a map of activity
POSITIONS_A_STEP = 2**17  # a frame reads every position, so a large picture has fewer early ones
SLICE = 0.25  # seconds

Activity = Float[np.ndarray, "rows columns"]


def _local(model: Network) -> Local | None:
    rule: Any = model.layer
    if (radius := reach(rule.cell)) and declares(rule, "pooling", "score"):
        return Local(rule.cell, rule.cell.output, radius, rule.pooling())
    return None


def tiles_pay(model: Network, image: np.ndarray) -> bool:
    """On an accelerator, a dense step costs less than the many small calls of a sparse one."""
    if jax.default_backend() != "cpu" or image[..., 0].size < FEWEST_POSITIONS:
        return False
    return _local(model) is not None and _positions(model, image) >= FEWEST_POSITIONS


def _positions(model: Network, image: np.ndarray) -> int:
    return int(np.prod(jax.eval_shape(Network.encode, model, image[None]).shape[1:3]))


@jax.jit(static_argnums=2)
def _begin(model: Network, images: Images, tiled: bool) -> tuple[Any, Pondered | Tiled]:
    drive, state = model.layer.begin(model.encode(images))
    carry = begin(lambda state: model.layer.step(drive, state), state)
    if tiled and (cell := _local(model)):
        return drive, begin_tiled(cell, carry._replace(state=state[0]))
    return drive, carry


@jax.jit(donate_argnums=2)
def _run(model: Network, drive: Any, carry: Any, max_steps: Cap, until: Cap) -> Any:
    stopping = model.layer.stopping(max_steps)
    if isinstance(carry, Tiled) and (cell := _local(model)):
        return run_tiled(cell, drive, carry, stopping, until)
    return lax.while_loop(
        lambda carry: running(carry, jnp.minimum(max_steps, until))[0],
        lambda carry: advance(lambda state: model.layer.step(drive, state), carry, stopping)[0],
        carry,
    )


@jax.jit
def _activity(model: Network, carry: Any) -> Array:
    state = carry.carry.state if isinstance(carry, Tiled) else carry.state[0]
    output = model.layer.cell.output(state)
    stride = -(-max(output.shape[1:3]) // MOST_POSITIONS) | 1  # odd, or it might meet only walls
    return model.readout.activity(output[:, ::stride, ::stride].astype(jnp.float32))[0]


@jax.jit
def _answer(model: Network, carry: Pondered) -> Answers:
    carry = carry._replace(output=model.decode(carry.output.astype(model.dtype)))
    return jax.tree.map(
        lambda x: x[0], Answers(carry.output, carry.steps, carry.halted, carry.reason)
    )


def _plain(carry: Pondered | Tiled) -> Pondered:
    return carry.carry if isinstance(carry, Tiled) else carry


def watch(
    model: Network,
    image: np.ndarray,
    max_steps: int,
    *,
    frames: int = FRAMES,
    tiled: bool | None = None,
) -> tuple[Answers, dict[int, Activity]]:
    """The answer, and the readout's activity by step, at up to `frames` even intervals.

    The activity is of every position or, on a very large picture, of every few.
    Unless `tiled` says, the driver is the faster one for this network and picture.
    """
    check_cap(max_steps)
    tiled = tiles_pay(model, image) if tiled is None else tiled
    drive, carry = _begin(model, image[None], tiled)
    kept: dict[int, Activity] = {}
    interval = 1 + _positions(model, image) // POSITIONS_A_STEP if frames else max_steps
    steps, length, quickest = 0, 1, math.inf
    with tqdm(desc="thinking", unit=" steps", delay=3, mininterval=1, leave=False) as bar:
        while True:
            began, until = time.monotonic(), min(steps + length, (steps // interval + 1) * interval)
            carry = _run(model, drive, carry, max_steps, until)
            taken = int(np.asarray(_plain(carry).steps)[0]) - steps
            # On a very large picture, starting a slice takes longer than SLICE.
            quickest = min(quickest, seconds := time.monotonic() - began)
            wanted = max(SLICE, min(8 * quickest, quickest + 1.5))
            length = max(1, min(4 * length, math.ceil(taken * wanted / seconds)))
            steps += taken
            bar.update(taken)
            over = steps < until or steps == max_steps or np.asarray(_plain(carry).halted)[0]
            if frames and (over or steps % interval == 0):
                kept[steps] = np.nan_to_num(np.asarray(_activity(model, carry), np.float32))
            if over:
                return jax.device_get(_answer(model, _plain(carry))), kept
            if frames and len(kept) == frames:
                interval *= 2
                kept = {step: x for step, x in kept.items() if step % interval == 0}
