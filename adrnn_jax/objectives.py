"""The ways to train a recurrent network, for any vision task."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Bool, Float, Int
from ml_collections import ConfigDict

from adrnn_jax.conv import CONVOLVED, Maps
from adrnn_jax.halting.loops import act
from adrnn_jax.models import Network

Batch = dict[str, Any]
Loss = tuple[Float[Array, ""], dict[str, Float[Array, ""]]]

# On a CPU, the element-wise terms are quicker to compute again than to store and fetch.
_KEEP_CONVOLUTIONS = jax.checkpoint_policies.save_only_these_names(CONVOLVED)


class Marks(NamedTuple):
    """How each example's answer fares."""

    error: Float[Array, " batch"]
    correct: Bool[Array, " batch"]
    ready: Bool[Array, " batch"]  # whether this is a good time to halt


class Judge(Protocol):
    config: ConfigDict

    def mark(self, model: Network, features: Maps, batch: Batch, t: Array | None) -> Marks:
        """Mark the cell's output after step `t`, or the final mix if `t` is None."""


def mixed(task: Judge, model: Network, batch: Batch, step: Int[Array, ""]) -> Loss:
    """The paper's loss (Equation 7): the error of the mixed state, plus τ times the remainder."""
    layer, options = model.layer, task.config.objective
    drive, state = layer.begin(model.encode(batch["image"]))
    halting = step >= options.halting_warm_up

    def one_step(state: Any) -> tuple[Any, Maps, Array]:
        state, output, score = layer.step(drive, state)
        return state, output, score * halting

    cap = batch["clock"].shape[1]
    out = act(one_step, state, max_steps=cap, epsilon=layer.epsilon, differentiable=True)
    marks = task.mark(model, out.output, batch, None)
    loss = marks.error.mean() + options.ponder_weight * out.ponder_cost.mean()
    return loss, {"accuracy": marks.correct.mean(), "steps": out.steps.mean()}


def _perturb(state: Any, seeds: Int[Array, " batch"], scale: float) -> Any:
    """Noise from each example's own seed, so that it does not depend on the devices' layout."""

    def one(state: Any, seed: Array) -> Any:
        return optax.tree.add_scale(state, scale, optax.tree.random_like(jax.random.key(seed), state))

    return jax.vmap(one)(state, seeds)


def stepwise(task: Judge, model: Network, batch: Batch, step: Int[Array, ""]) -> Loss:
    """Mark every step of a window, and teach the halting head to say when the answer is ready.

    The steps before the window run without gradient (Bansal et al., 2022), so the cell learns to
    carry on from any point, and to keep an answer once it has it.
    """
    layer, options, clock = model.layer, task.config.objective, batch["clock"][0]
    h0 = model.encode(batch["image"])
    drive, blank = layer.cell.drive(h0), layer.cell.initial_state(h0)
    frozen_cell, frozen_drive = lax.stop_gradient((layer.cell, drive))
    state = lax.fori_loop(1, clock[0], lambda _, s: frozen_cell(s, frozen_drive), blank)
    if options.noise:
        state = _perturb(state, batch["seed"], options.noise)

    @functools.partial(jax.checkpoint, prevent_cse=False, policy=_KEEP_CONVOLUTIONS)
    def one_step(state: Any, _: None) -> tuple[Any, Maps]:
        state = layer.cell(state, drive)
        return state, layer.cell.output(state)

    _, outputs = lax.scan(one_step, state, length=len(clock))
    marks = jax.vmap(lambda x, t: task.mark(model, x, batch, t))(outputs, clock)
    # The first score is read from the blank state, which is never ready.
    logits = jax.vmap(layer.head)(jnp.concatenate([layer.cell.output(blank)[None], outputs]))
    ready = jnp.concatenate([jnp.zeros_like(marks.ready[:1]), marks.ready])
    weights = jnp.where(ready, 1, options.haste_weight)
    halting = (weights * optax.sigmoid_binary_cross_entropy(logits, ready)).mean()
    loss = marks.error.mean() + options.halting_weight * halting
    return loss, {"accuracy": marks.correct[-1].mean(), "halting_loss": halting}


OBJECTIVES: dict[str, Callable[[Judge, Network, Batch, Array], Loss]] = {
    "mixed": mixed,
    "stepwise": stepwise,
}
