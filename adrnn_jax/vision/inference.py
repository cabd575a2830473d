"""Run a network on pictures: until each halts, or for chosen numbers of steps."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int

from adrnn_jax.halting.loops import check_cap
from adrnn_jax.halting.step import Cap, Reason
from adrnn_jax.halting.stream import Answers, stream
from adrnn_jax.vision.network import Images, Network
from adrnn_jax.vision.watching import tiles_pay, watch

# Examples handed to the device at once, and pixels in one step. A CPU is fastest when a step fits
# its cache, and an accelerator when it is full.
ON_CPU, ON_ACCELERATOR = (32, 2**12), (128, 2**24)


@jax.jit(static_argnames="slots")
def _answer(model: Network, images: Images, count: Cap, max_steps: Cap, slots: int) -> Answers:
    return stream(
        lambda rows: model.layer.begin(model.encode(rows)),
        model.layer.step,
        lambda mix: model.decode(mix.astype(model.dtype)),
        images,
        count,
        slots=slots,
        stopping=model.layer.stopping(max_steps),
    )


def answer_each(
    model: Network, images: Sequence[np.ndarray], cap: Callable[[np.ndarray], int]
) -> Iterator[Answers]:
    """The answer for each image in turn, paying for no idle step. `cap` goes by its size."""
    size, pixels = ON_CPU if jax.default_backend() == "cpu" else ON_ACCELERATOR
    for _, alike in itertools.groupby(images, np.shape):
        while queue := list(itertools.islice(alike, size)):
            if tiles_pay(model, queue[0]):
                yield from (
                    watch(model, image, cap(image), frames=0, tiled=True)[0] for image in queue
                )
                continue
            padded = np.zeros((size, *queue[0].shape), np.uint8)
            padded[: len(queue)] = queue
            slots = max(1, pixels // padded[0, ..., 0].size)
            check_cap(max_steps := cap(queue[0]))
            answers = jax.device_get(_answer(model, padded, len(queue), max_steps, slots))
            yield from itertools.islice(map(Answers, *answers), len(queue))


def stop_record(answer: Answers) -> dict[str, Any]:
    """When and why one example stopped, as plain JSON."""
    reason = Reason(int(answer.reason)).name.lower()
    return {"steps": int(answer.steps), "halted": bool(answer.halted), "reason": reason}


@jax.jit
def after_steps(model: Network, images: Images, steps: Int[np.ndarray, " counts"]) -> Array:
    """The logits after each of `steps`, which rise, with no halting."""
    cell, h0 = model.layer.cell, model.encode(images)
    drive = cell.drive(h0)

    def run(carry: tuple[Any, Array], until: Array) -> tuple[Any, Array]:
        state, done = carry
        state = lax.fori_loop(done, until, lambda _, state: cell(state, drive), state)
        return (state, until), model.decode(cell.output(state))

    return lax.scan(run, (cell.initial_state(h0), jnp.int32(0)), jnp.asarray(steps))[1]
