"""Run either network on one graph, until it says that the run is over."""

import contextlib
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import scipy
from jax import lax
from jaxtyping import Array, ArrayLike, Int

from adrnn_jax.base.drivers import choose_driver
from adrnn_jax.base.slices import run_in_slices
from clrs_stack.graphs import Graph, bucket, padded
from clrs_stack.networks import sparse as sparse_driver
from clrs_stack.networks.base import NEVER, Progress, going
from clrs_stack.networks.census import edge_lists
from clrs_stack.traces import Snapshot

SHOWN_FRAMES = 12  # from the top of the stack


class Moment(NamedTuple):
    """What a picture of one step needs."""

    step: int
    snapshot: Snapshot
    written: tuple[Any, ...]  # as in `Memory`
    depth: int
    frames: np.ndarray  # the top few, newest last


@jax.jit(donate_argnums=2)
def _dense(model: Any, graph: jraph.GraphsTuple, progress: Progress, until: Any) -> Progress:
    return lax.while_loop(lambda x: going(x, until), lambda x: model.step(graph, x), progress)


_sparse = jax.jit(sparse_driver.run_sparse, static_argnums=3, donate_argnums=4)
_census = jax.jit(sparse_driver.take_census, static_argnums=(0, 1))
_begin = jax.jit(lambda model, graph, logit: model.begin(graph)._replace(threshold=logit))


def _settled(last: Progress) -> Progress:
    return last._replace(halted=last.halted & ~last.stack.overflowed & ~last.nan)


@jax.jit
def run(model: Any, graph: jraph.GraphsTuple, max_steps: Int[ArrayLike, ""]) -> Progress:
    """A `while_loop` over one padded graph. An overflow ends it, with `halted` False."""
    return _settled(_dense(model, graph, model.begin(graph), max_steps))


def in_bucket(graph: Graph) -> jraph.GraphsTuple:
    nodes = bucket(graph.n)
    # A sparse graph's edges cost little beside its nodes, so one shape serves all of those.
    edges = bucket(max(len(graph.edges), 4 * nodes)) if graph.values is None else nodes
    return padded(graph, nodes, edges)


def _unpadded(progress: Progress, n: int) -> Progress:
    """With copies in NumPy of its hints and its memory."""
    snapshot = jax.tree.map(np.array, progress.snapshot)
    return progress._replace(
        snapshot=snapshot._replace(states=snapshot.states[:n]),
        memory=jax.tree.map(lambda x: np.array(x)[:n], progress.memory),
    )


def _moment(progress: Progress, n: int) -> Moment:
    progress, depth = _unpadded(progress, n), int(progress.stack.depth)
    frames = np.asarray(progress.stack.frames)[max(1, depth + 1 - SHOWN_FRAMES) : depth + 1].copy()
    return Moment(int(progress.steps), progress.snapshot, progress.memory.written, depth, frames)


def _logit(threshold: float | None) -> np.float32:
    if threshold is not None and not 0 < threshold < 1:
        raise ValueError(f"threshold must be over 0 and under 1, not {threshold}")
    return np.float32(0 if threshold is None else scipy.special.logit(threshold))


def watch(
    model: Any,
    graph: Graph,
    max_steps: int | None,
    moments: int,
    threshold: float | None = None,
    driver: str | None = None,
) -> tuple[Progress, list[Moment]]:
    """The last state, as NumPy arrays, and up to so many moments at even intervals.

    It halts when the probability that it gives to halting is over `threshold`, which by default is
    a half. `driver` is "plain" or "sparse", or None for what `choose_driver` picks.
    """
    cap = min(int(model.algorithm.cap(graph) if max_steps is None else max_steps), NEVER)
    if cap < 1:
        raise ValueError(f"max_steps must be at least 1, not {cap}")
    if graph.n > model.most_nodes:
        raise ValueError(f"the graph has over {model.most_nodes:,} nodes; use the exact network")
    sizes, rows = sparse_driver.sizes(model, graph), graph.n + len(graph.edges)
    progress = _begin(model, given := jax.device_put(in_bucket(graph)), _logit(threshold))
    lists = census = None

    def run_until(until: int) -> tuple[int, bool]:
        nonlocal progress, lists, census
        # A run is expected to take a step for each node. One that goes on may change its driver.
        work = max(int(progress.steps), graph.n) * rows
        if choose_driver(["sparse"] if sizes else [], driver, work=work) == "plain":
            progress = _dense(model, given, progress, until)
        else:
            if lists is None:
                lists = jax.device_put(edge_lists(model.spec, jax.device_get(given)))
                census = _census(model.spec, sizes, given, progress)
            progress, census = _sparse(model, given, lists, sizes, (progress, census), until)
        return int(progress.steps), bool(progress.halted)

    stored, length = getattr(model, "precision", "default"), max(1, 10**5 // rows)
    with contextlib.nullcontext() if stored == "default" else jax.default_matmul_precision(stored):
        kept = run_in_slices(
            run_until, lambda: _moment(progress, graph.n), cap, moments, length=length
        )
    return _unpadded(_settled(jax.device_get(progress)), graph.n), list(kept.values())


def search(
    model: Any, graph: Graph, max_steps: int | None = None, driver: str | None = None
) -> Progress:
    return watch(model, graph, max_steps, 0, driver=driver)[0]


def stop_record(last: Progress) -> dict[str, Any]:
    """When and why a run stopped, as plain JSON."""
    causes = {"nan": last.nan, "halted": last.halted, "overflow": last.stack.overflowed}
    reason = next((name for name, holds in causes.items() if holds), "cap")
    return {"steps": int(last.steps), "halted": bool(last.halted), "reason": reason}


def from_edges(
    model: Any, real: Array, senders: Array, receivers: Array, max_steps: Array, *inputs: Array
) -> dict[str, Array]:
    """`run` on plain arrays, for export. The last are any words, and then any classes."""
    spec, sizes = model.spec, (jnp.full(1, x.shape[0]) for x in (real, senders))
    given = dict(zip(["words"] * spec.values + ["classes"] * bool(spec.given), inputs, strict=True))
    last = run(model, jraph.GraphsTuple(real, None, receivers, senders, given, *sizes), max_steps)
    (_, first), *further = last.outputs(spec).items()
    return dict(further) | {"answer": first, "steps": last.steps, "halted": last.halted}
