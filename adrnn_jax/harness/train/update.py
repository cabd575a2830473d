"""One compiled step of training."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx
from jax import lax
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array

from adrnn_jax.base.task import Task
from adrnn_jax.harness.devices import BATCH, precision
from adrnn_jax.harness.store.dropout import WEIGHTS, reseeded

State = dict[str, Any]  # "params" and "optimizer"
Update = Callable[[State, Any, int], tuple[State, dict[str, Any]]]


def make_update(
    task: Task,
    graph: nnx.GraphDef,
    optimizer: optax.GradientTransformation,
    mesh: Mesh,
    streams: nnx.State | None = None,
) -> Update:
    """(state, batch, step) -> (state, metrics). The old state's buffers are reused.

    The model's random `streams` get fresh keys for each part of each device's share of each step.
    """
    parts = task.config.run.accumulate

    def loss(params: nnx.State, batch: Any, step: Array, part: Any) -> tuple[Array, dict]:
        fresh = []
        if streams:
            key = jax.random.fold_in(jax.random.key(np.uint32(task.config.seed)), step)
            key = jax.random.fold_in(key, lax.axis_index(BATCH) * parts + part)
            fresh = [reseeded(streams, key)]
        value, metrics = task.loss(nnx.merge(graph, params, *fresh), batch, step)
        return value, {"loss": value} | metrics

    def accumulated(params: nnx.State, batch: Any, step: Array) -> Any:
        def gradient(rows: Any, part: Any = 0) -> Any:
            return jax.grad(loss, has_aux=True)(params, rows, step, part)

        def add(total: Any, numbered: tuple) -> tuple[Any, None]:
            return optax.tree.add_scale(total, 1 / parts, gradient(*numbered)), None

        if parts == 1:
            return gradient(batch)
        split = jax.tree.map(lambda x: x.reshape(parts, -1, *x.shape[1:]), batch)
        shapes = jax.eval_shape(gradient, jax.tree.map(lambda x: x[0], split))
        return lax.scan(add, optax.tree.zeros_like(shapes), (split, np.arange(parts)))[0]

    # Each device runs its loops alone, and they meet once, here.
    shared, rows = PartitionSpec(), PartitionSpec(BATCH)
    averaged = jax.shard_map(
        lambda *args: lax.pmean(accumulated(*args), BATCH),
        mesh=mesh,
        in_specs=(shared, rows, shared),
        out_specs=shared,
        check_vma=False,
    )

    # Two programs, so that a batch of a new shape does not compile the optimiser again.
    gradient = jax.jit(averaged)

    @jax.jit(donate_argnums=0)
    def apply(state: State, grads: nnx.State) -> tuple[State, Array]:
        changes, moments = optimizer.update(grads, state["optimizer"], state["params"])
        params = optax.apply_updates(state["params"], changes)
        params = nnx.state(task.projected(nnx.merge(graph, params, streams or {})), WEIGHTS)
        return {"params": params, "optimizer": moments}, optax.tree.norm(grads)

    def update(state: State, batch: Any, step: int) -> tuple[State, dict[str, Array]]:
        with precision(task.config):
            grads, metrics = gradient(state["params"], batch, step)
            state, norm = apply(state, grads)
        return state, metrics | {"gradient_norm": norm}

    return update
