"""Run either network on one graph, until it says that the search is over."""

from typing import Any

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Int

from clrs_stack.graphs import Graph, bucket, padded
from clrs_stack.networks.base import Progress


def default_cap(graph: Graph) -> int:
    """A right trace has at most 3 steps a node."""
    return 4 * graph.n


def _going(progress: Progress, max_steps: Int[ArrayLike, ""]) -> Array:
    return ~progress.halted & ~progress.stack.overflowed & (progress.steps < max_steps)


@jax.jit
def run(model: Any, graph: jraph.GraphsTuple, max_steps: Int[ArrayLike, ""]) -> Progress:
    """A `while_loop` over one padded graph. An overflow ends it, with `halted` False."""
    constants, first = model.begin(graph)
    last = lax.while_loop(
        lambda progress: _going(progress, max_steps),
        lambda progress: model.step(graph, constants, progress),
        first,
    )
    return last._replace(halted=last.halted & ~last.stack.overflowed)


def in_bucket(graph: Graph) -> jraph.GraphsTuple:
    nodes = bucket(graph.n)
    # A sparse graph's edges cost little beside its nodes, so one shape serves all of those.
    return padded(graph, nodes, bucket(max(len(graph.edges), 4 * nodes)))


def search(model: Any, graph: Graph, max_steps: int | None = None) -> Progress:
    """The network's last state, as NumPy arrays. An answer of -1 was never written."""
    cap = default_cap(graph) if max_steps is None else max_steps
    if cap < 1:
        raise ValueError(f"max_steps must be at least 1, not {cap}")
    last = jax.device_get(run(model, in_bucket(graph), cap))
    return last._replace(answer=last.answer[: graph.n])


def stop_record(last: Progress) -> dict[str, Any]:
    """When and why a search stopped, as plain JSON."""
    causes = {
        "nan": any(np.isnan(x).any() for x in jax.tree.leaves((last.snapshot, last.stack))),
        "halted": last.halted,
        "overflow": last.stack.overflowed,
    }
    reason = next((name for name, holds in causes.items() if holds), "cap")
    return {"steps": int(last.steps), "halted": bool(last.halted), "reason": reason}


@jax.jit(static_argnums=2)
def history(model: Any, graph: jraph.GraphsTuple, steps: int) -> tuple[Array, Array, Array]:
    """The colours, the answer and the stack's depth after each of so many steps."""
    constants, first = model.begin(graph)

    def one(progress: Progress, _: None) -> tuple[Progress, tuple[Array, Array, Array]]:
        progress = model.step(graph, constants, progress)
        color = progress.snapshot.color  # classes, or their probabilities
        return progress, (
            color.argmax(1) if color.ndim > 1 else color,
            progress.answer,
            progress.stack.depth,
        )

    return lax.scan(one, first, length=steps)[1]


def from_edges(
    model: Any, real: Array, senders: Array, receivers: Array, max_steps: Array
) -> dict[str, Array]:
    """`run` on plain arrays, for export."""
    sizes = (jnp.full(1, x.shape[0]) for x in (real, senders))
    last = run(model, jraph.GraphsTuple(real, None, receivers, senders, None, *sizes), max_steps)
    return {"answer": last.answer, "steps": last.steps, "halted": last.halted}
