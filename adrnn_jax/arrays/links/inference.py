"""Run a `LinkedNetwork` on any inputs: until each halts, or for chosen numbers of steps."""

import collections
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int

from adrnn_jax.arrays.links.layout import Tables
from adrnn_jax.arrays.links.network import LinkedNetwork
from adrnn_jax.base.drivers import choose_driver
from adrnn_jax.halting.step import Cap, Mask
from adrnn_jax.halting.stream import Answers

POSITIONS_AT_ONCE = 2**13


def padded(x: Tables, nodes: int, edges: int) -> Tables:
    def to(length: int, array: np.ndarray, fill: int = 0) -> np.ndarray:
        spare = np.full((length - len(array), *array.shape[1:]), fill, array.dtype)
        return np.concatenate([array, spare])

    return Tables(to(nodes, x.nodes), to(edges, x.edges), *(to(edges, i, nodes) for i in x[2:]))


def _bucket(x: Any) -> tuple[int, ...]:
    """Graphs are padded to few sizes, since each size is compiled."""
    if not isinstance(x, Tables):
        return x.shape
    return tuple(1 << max(4, (n - 1).bit_length()) for n in (len(x.nodes), len(x.edges)))


@jax.jit
def _run(model: LinkedNetwork, x: Any, mask: Mask | None, cap: Cap, threshold: Any) -> Answers:
    out = model(x, mask=mask, max_steps=cap, threshold=threshold)
    return Answers(out.output, out.steps, out.halted, out.reason)


def answer_each(
    model: LinkedNetwork,
    inputs: Sequence[Any],
    cap: Callable[[Any], int],
    threshold: float | None = None,
    driver: str | None = None,
) -> Iterator[Answers]:
    """The answer for each input in turn. Inputs of one padded size run together."""
    choose_driver([], driver)
    found: dict[int, Answers] = {}
    alike, layout = collections.defaultdict(list), model.stem.layout
    for i, x in enumerate(inputs):
        alike[_bucket(x), cap(x)].append(i)
    for (size, steps), rows in alike.items():
        count = min(32, max(1, POSITIONS_AT_ONCE // math.prod(size[: layout.axes])))
        for chunk in (rows[i : i + count] for i in range(0, len(rows), count)):
            xs, mask = [inputs[i] for i in np.resize(chunk, count)], None
            if layout.is_graph:
                mask = np.arange(size[0]) < np.array([x.shape for x in xs])
                xs = [padded(x, *size) for x in xs]
            batch = jax.tree.map(lambda *leaves: np.stack(leaves), *xs)
            answers = jax.device_get(_run(model, batch, mask, steps, threshold))
            found.update(zip(chunk, map(Answers, *answers), strict=False))
    for i, x in enumerate(inputs):
        own = slice(len(getattr(x, f"{layout.per}s"))) if layout.per in ("node", "edge") else ...
        yield found[i]._replace(output=found[i].output[own])


@jax.jit
def after_steps(
    model: LinkedNetwork, x: Any, steps: Int[np.ndarray, " counts"]
) -> tuple[Array, Array]:
    """For one input, the cell's output and the answer after each of `steps`, which rise."""
    cell: Any = model.layer.cell
    x = jax.tree.map(lambda a: a[None], x)
    h0, (links,) = model.encode(x), model.context(x)
    drive = cell.drive(h0, links)

    def run(carry: tuple[Any, Array], until: Array) -> tuple[Any, Any]:
        state = lax.fori_loop(carry[1], until, lambda _, state: cell(state, drive), carry[0])
        output = cell.output(state)
        return (state, until), (output[0], model.read(output, h0, links, None)[0])

    return lax.scan(run, (cell.initial_state(h0), jnp.int32(0)), jnp.asarray(steps))[1]
