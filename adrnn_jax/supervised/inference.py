"""Run a network on inputs: until each halts, or for chosen numbers of steps."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int

from adrnn_jax.halting.loops import check
from adrnn_jax.halting.step import Cap, Reason, Stopping
from adrnn_jax.halting.stream import Answers, stream
from adrnn_jax.supervised.network import Network
from adrnn_jax.supervised.watching import answers_of, tiles_pay, watch

# Examples handed to the device at once, and pixels in one step. A CPU is fastest when a step fits
# its cache, and an accelerator when it is full.
ON_CPU, ON_ACCELERATOR = (32, 2**12), (128, 2**24)


@jax.jit(static_argnames="slots")
def _answer(model: Network, inputs: Array, count: Cap, stopping: Stopping, slots: int) -> Answers:
    stopping = stopping._replace(mix=model.layer.mix)  # so that it is static
    if model.layer.per_position:  # a slot is no unit of work then
        real = jnp.arange(len(inputs)) < count
        return answers_of(model, model.layer.run(model.encode(inputs), (), real, stopping)[0])
    return stream(
        lambda rows: model.layer.begin(model.encode(rows)),
        model.layer.step,
        lambda mix: model.decode(mix.astype(model.dtype)),
        inputs,
        count,
        slots=slots,
        stopping=stopping,
    )


def answer_each(
    model: Network,
    inputs: Sequence[np.ndarray],
    cap: Callable[[np.ndarray], int],
    threshold: float | None = None,
) -> Iterator[Answers]:
    """The answer for each input in turn, paying for no idle step. `cap` goes by its size."""
    most, pixels = ON_CPU if jax.default_backend() == "cpu" else ON_ACCELERATOR
    for shape, alike in itertools.groupby(inputs, np.shape):
        slots = max(1, pixels // math.prod(shape[:2]))
        size = min(most, slots) if model.layer.per_position else most
        while queue := list(itertools.islice(alike, size)):
            if tiles_pay(model, queue[0]):
                for x in queue:
                    yield watch(model, x, cap(x), frames=0, tiled=True, threshold=threshold)[0]
                continue
            padded = np.zeros((size, *shape), queue[0].dtype)
            padded[: len(queue)] = queue
            stopping = check(model.layer.stopping(cap(queue[0]), threshold))
            answers = jax.device_get(_answer(model, padded, len(queue), stopping, slots))
            yield from itertools.islice(map(Answers, *answers), len(queue))


def stop_record(answer: Answers) -> dict[str, Any]:
    """When and why one example stopped, which is when its last position did, as plain JSON."""
    steps, reason = np.asarray(answer.steps), Reason(int(np.max(answer.reason))).name.lower()
    record = {"steps": int(steps.max()), "halted": bool(np.all(answer.halted)), "reason": reason}
    return record | ({"position_steps": float(steps.mean())} if steps.ndim else {})


@jax.jit
def after_steps(model: Network, inputs: Array, steps: Int[np.ndarray, " counts"]) -> Array:
    """The logits after each of `steps`, which rise, with no halting."""
    cell, h0 = model.layer.cell, model.encode(inputs)
    drive = cell.drive(h0)

    def run(carry: tuple[Any, Array], until: Array) -> tuple[Any, Array]:
        state, done = carry
        state = lax.fori_loop(done, until, lambda _, state: cell(state, drive), state)
        return (state, until), model.decode(cell.output(state))

    return lax.scan(run, (cell.initial_state(h0), jnp.int32(0)), jnp.asarray(steps))[1]
