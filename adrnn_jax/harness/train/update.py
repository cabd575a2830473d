"""One compiled step of training."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self

import jax
import numpy as np
import optax
from flax import nnx
from jax import lax
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array

from adrnn_jax.base.task import Task
from adrnn_jax.harness.devices import BATCH, compiler_options, precision
from adrnn_jax.harness.store.dropout import WEIGHTS, reseeded

State = dict[str, Any]  # "params" and "optimizer"


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Flat:
    """A tree as its leaves. Flattening Flax's trees at every call takes milliseconds."""

    leaves: list[Array]
    structure: Any = dataclasses.field(metadata={"static": True})

    @classmethod
    def of(cls, tree: Any) -> Self:
        return cls(*jax.tree.flatten(tree))

    def tree(self) -> Any:
        return self.structure.unflatten(self.leaves)


Update = Callable[[Flat, Any, int], tuple[Flat, dict[str, Any]]]


def make_update(
    task: Task,
    graph: nnx.GraphDef,
    optimizer: optax.GradientTransformation,
    mesh: Mesh,
    streams: nnx.State | None = None,
) -> Update:
    """(a flat `State`, batch, step) -> (the next, metrics). The old state's buffers are reused.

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

    jit = functools.partial(jax.jit, compiler_options=compiler_options(mesh))

    # Two programs, so that a batch of a new shape does not compile the optimiser again.
    @jit
    def gradient(state: Flat, batch: Any, step: Array) -> tuple[Flat, dict[str, Array]]:
        grads, metrics = averaged(state.tree()["params"], batch, step)
        grads = lax.optimization_barrier(grads)  # or the norm's rounding depends on the devices
        # All metrics come from here, so the host can go on while the optimiser runs.
        return Flat.of(grads), metrics | {"gradient_norm": optax.tree.norm(grads)}

    @jit(donate_argnums=0)
    def apply(flat_state: Flat, flat_grads: Flat) -> Flat:
        state, grads = flat_state.tree(), flat_grads.tree()
        changes, moments = optimizer.update(grads, state["optimizer"], state["params"])
        params = optax.apply_updates(state["params"], changes)
        params = nnx.state(task.projected(nnx.merge(graph, params, streams or {})), WEIGHTS)
        # The same structure, and not an equal one, which `jit` would have to compare.
        leaves = jax.tree.leaves({"params": params, "optimizer": moments})
        return Flat(leaves, flat_state.structure)

    def update(state: Flat, batch: Any, step: int) -> tuple[Flat, dict[str, Array]]:
        with precision(task.config):
            grads, metrics = gradient(state, batch, step)
            return apply(state, grads), metrics

    return update
