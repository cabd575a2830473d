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

from adrnn_jax.base.drivers import choose_driver
from adrnn_jax.cells.base import declared
from adrnn_jax.halting.loops import check
from adrnn_jax.halting.rules.running import shares_state
from adrnn_jax.halting.step import Cap, Reason, Stopping
from adrnn_jax.halting.stream import Answers, stream
from adrnn_jax.supervised import automaton
from adrnn_jax.supervised.network import Network
from adrnn_jax.supervised.watching import answers_of, local_drivers, watch, workload

# Examples handed to the device at once, and pixels in one step. A CPU is fastest when a step fits
# its cache, and an accelerator when it is full.
ON_CPU, ON_ACCELERATOR = (32, 2**12), (128, 2**24)
TOGETHER = 2**18  # positions in one run of an automaton


@jax.jit(static_argnames="driver")
def _batched(
    model: Network, inputs: Array, count: Cap, stopping: Stopping, driver: str | None
) -> Answers:
    stopping = stopping._replace(mix=model.layer.mix)  # so that it is static
    real = jnp.arange(len(inputs)) < count
    out, _ = model.layer.run(model.encode(inputs), (), real, stopping, driver=driver)
    return answers_of(model, out)


@jax.jit(static_argnames="slots")
def _refilled(model: Network, inputs: Array, count: Cap, stopping: Stopping, slots: int) -> Answers:
    return stream(
        lambda rows: model.layer.begin(model.encode(rows)),
        model.layer.step,
        lambda mix: model.decode(mix.astype(model.dtype)),
        inputs,
        count,
        slots=slots,
        stopping=stopping._replace(mix=model.layer.mix),
    )


def _begin(model: Network, inputs: Array) -> Any:
    return model.layer.begin(model.encode(inputs))


def _usable(model: Network, x: np.ndarray) -> list[str]:
    if model.layer.per_position:
        tokens = ["gather_tokens"] * bool(declared(model.layer.cell, "step_some"))
        return tokens + local_drivers(model, x)
    alone = jax.tree.leaves(jax.eval_shape(_begin, model, x[None]))
    separable = all(leaf.shape[:1] == (1,) for leaf in alone) and not shares_state(model.layer.cell)
    return local_drivers(model, x) + (["refill"] if separable else [])


def _answer_alike(
    model: Network,
    inputs: Iterator[np.ndarray],
    cap: Callable[[np.ndarray], int],
    threshold: float | None,
    driver: str | None,
) -> Iterator[Answers]:
    """For inputs of one shape."""
    most, pixels = ON_CPU if jax.default_backend() == "cpu" else ON_ACCELERATOR
    inputs = itertools.chain([first := next(inputs)], inputs)
    slots = min(most, max(1, pixels // math.prod(first.shape[:2])))
    usable, load = _usable(model, first), workload(model, first)
    chosen = choose_driver(usable, driver, examples=slots, **load)
    stopping = check(model.layer.stopping(cap(first), threshold))
    if chosen == "automaton" and load["rests"] and threshold is None:
        while queue := list(itertools.islice(inputs, 1 + TOGETHER // load["positions"])):
            try:
                yield from automaton.to_rest(model, np.stack(queue), cap(first))
            except automaton.TooVaried:
                inputs = itertools.chain(queue, inputs)
                break
        chosen, driver = choose_driver(set(usable) - {chosen}, examples=slots, **load), None
    if chosen in ("tiles", "automaton"):
        for x in inputs:
            yield watch(model, x, cap(x), frames=0, threshold=threshold, driver=chosen)[0]
        return
    size = most if chosen == "refill" else slots
    while queue := list(itertools.islice(inputs, size)):
        padded = np.zeros((size, *first.shape), first.dtype)
        padded[: len(queue)] = queue
        if chosen == "refill":
            answers = _refilled(model, padded, len(queue), stopping, slots)
        else:  # the rule's own call chooses among those that are left
            answers = _batched(model, padded, len(queue), stopping, driver)
        yield from itertools.islice(map(Answers, *jax.device_get(answers)), len(queue))


def answer_each(
    model: Network,
    inputs: Sequence[np.ndarray],
    cap: Callable[[np.ndarray], int],
    threshold: float | None = None,
    driver: str | None = None,
) -> Iterator[Answers]:
    """The answer for each input in turn. `cap` gives an input's `max_steps`, by its size.

    `driver` is "plain", "refill", "gather_tokens", "gather_patches", "tiles" or "automaton", or
    None for what `choose_driver` picks.
    """
    for _, alike in itertools.groupby(inputs, np.shape):
        yield from _answer_alike(model, alike, cap, threshold, driver)


def stop_record(answer: Answers) -> dict[str, Any]:
    """When and why one example stopped, which is when its last position did, as plain JSON."""
    steps, reason = np.asarray(answer.steps), Reason(int(np.max(answer.reason))).name.lower()
    record = {"steps": int(steps.max()), "halted": bool(np.all(answer.halted)), "reason": reason}
    return record | ({"position_steps": float(steps.mean())} if steps.ndim else {})


@jax.jit(static_argnames="decoded")
def after_steps(
    model: Network, inputs: Array, steps: Int[np.ndarray, " counts"], decoded: bool = True
) -> Array:
    """The logits or the cell's outputs after each of `steps`, which rise, with no halting."""
    cell, h0 = model.layer.cell, model.encode(inputs)
    drive = cell.drive(h0)

    def run(carry: tuple[Any, Array], until: Array) -> tuple[Any, Array]:
        state, done = carry
        state = lax.fori_loop(done, until, lambda _, state: cell(state, drive), state)
        return (state, until), model.decode(cell.output(state)) if decoded else cell.output(state)

    return lax.scan(run, (cell.initial_state(h0), jnp.int32(0)), jnp.asarray(steps))[1]
