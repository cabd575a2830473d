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

from adrnn_jax.cells.base import Cell
from adrnn_jax.conv import CONVOLVED, Maps
from adrnn_jax.equilibrium import expansion, settle
from adrnn_jax.halting.layers import ACT
from adrnn_jax.halting.loops import act
from adrnn_jax.halting.rivals import PonderNet
from adrnn_jax.lateral import prepared
from adrnn_jax.models import Network

Batch = dict[str, Any]
Scalar = Float[Array, ""]
Loss = tuple[Scalar, dict[str, Scalar]]
Window = Float[Array, "steps batch height width features"]

PONDER_PRIOR = 0.1  # PonderNet's λ_p
EXPANSION_WEIGHT = 10.0

# On a CPU, the element-wise terms are quicker to compute again than to store and fetch.
_KEEP_CONVOLUTIONS = jax.checkpoint_policies.save_only_these_names(CONVOLVED)


class Marks(NamedTuple):
    """How each example's answer fares."""

    error: Float[Array, "... batch"]
    correct: Bool[Array, "... batch"]
    ready: Bool[Array, "... batch"]  # whether this is a good time to halt


class Judge(Protocol):
    config: ConfigDict

    def mark(self, model: Network, features: Maps, batch: Batch, t: Array | None) -> Marks:
        """Mark the cell's output after step `t`, or a final answer if `t` is None."""


def _unroll(cell: Cell, state: Any, drive: Any, steps: int) -> Window:
    @functools.partial(jax.checkpoint, prevent_cse=False, policy=_KEEP_CONVOLUTIONS)
    def one_step(state: Any, _: None) -> tuple[Any, Maps]:
        state = cell(state, drive)
        return state, cell.output(state)

    return lax.scan(one_step, state, length=steps)[1]


def _ponder_chances(
    layer: PonderNet, outputs: Window
) -> tuple[Float[Array, "steps batch"], Scalar]:
    """The chance that each step is the last, and its divergence from the geometric prior."""
    logits = jax.vmap(layer.head)(outputs)
    log_stop, log_go = jax.nn.log_sigmoid(logits), jax.nn.log_sigmoid(-logits)
    reached = jnp.exp(log_go.cumsum(0) - log_go)
    stop, go = reached * jnp.exp(log_stop), reached * jnp.exp(log_go)
    divergence = stop * (log_stop - jnp.log(PONDER_PRIOR)) + go * (
        log_go - jnp.log1p(-PONDER_PRIOR)
    )
    return stop, divergence.sum(0).mean()


def _expected(task: Judge, model: Network, layer: PonderNet, h0: Maps, batch: Batch) -> Loss:
    """PonderNet's loss: each step's error by its chance, plus β times the divergence."""
    cell, steps = layer.cell, batch["clock"].shape[1]
    outputs = _unroll(cell, cell.initial_state(h0), cell.drive(h0), steps)
    marks = jax.vmap(lambda x: task.mark(model, x, batch, None))(outputs)
    chances, divergence = _ponder_chances(layer, outputs)
    chances = chances.at[-1].add(1 - chances.sum(0))
    loss = (chances * marks.error).sum(0).mean() + task.config.objective.ponder_weight * divergence
    return loss, {"accuracy": (chances * marks.correct).sum(0).mean()}


def final(task: Judge, model: Network, batch: Batch, step: Int[Array, ""]) -> Loss:
    """The paper's loss (Equation 7): the error of the mixed state, plus τ times the remainder."""
    options, h0 = task.config.objective, model.encode(batch["image"])
    layer = prepared(model.layer, h0)
    if isinstance(layer, PonderNet):  # its choice of a step has no gradient
        return _expected(task, model, layer, h0, batch)
    drive, state = layer.begin(h0)
    halting = step >= options.halting_warm_up

    def one_step(state: Any) -> tuple[Any, Maps, Array]:
        state, output, score = layer.step(drive, state)
        return state, output, score * halting

    cap = batch["clock"].shape[1]
    out = act(one_step, state, max_steps=cap, epsilon=layer.epsilon, differentiable=True)
    marks = task.mark(model, out.output, batch, None)
    loss = marks.error.mean() + options.ponder_weight * out.ponder_cost.mean()
    return loss, {"accuracy": marks.correct.mean(), "steps": out.steps.mean()}


def _teach_act(layer: ACT, blank: Maps, outputs: Window, ready: Array, options: Any) -> Scalar:
    # The first score is read from the blank state, which is never ready.
    logits = jax.vmap(layer.head)(jnp.concatenate([blank[None], outputs]))
    ready = jnp.concatenate([jnp.zeros_like(ready[:1]), ready])
    weights = jnp.where(ready, 1, options.haste_weight)
    return (weights * optax.sigmoid_binary_cross_entropy(logits, ready)).mean()


def _teach_ponder(layer: PonderNet, _: Maps, outputs: Window, ready: Array, options: Any) -> Scalar:
    chances, divergence = _ponder_chances(layer, outputs)
    haste = (chances * ~ready).sum(0).mean()
    return options.haste_weight * haste + options.ponder_weight * divergence


_LESSONS: dict[type, Callable[..., Scalar]] = {ACT: _teach_act, PonderNet: _teach_ponder}


def _perturb(state: Any, seeds: Int[Array, " batch"], scale: float) -> Any:
    """Noise on the maps, from each example's own seed, whatever the devices' layout."""

    def one(state: Any, seed: Array) -> Any:
        noise = optax.tree.random_like(jax.random.key(seed), state)
        return jax.tree.map(lambda x, n: x + scale * n if x.ndim else x, state, noise)

    return jax.vmap(one)(state, seeds)


def stepwise(task: Judge, model: Network, batch: Batch, step: Int[Array, ""]) -> Loss:
    """Mark every step of a window, and teach the halting head to say when the answer is ready.

    The steps before the window run without gradient (Bansal et al., 2022), so the cell learns to
    carry on from any point, and to keep an answer once it has it.
    """
    layer, options, clock = model.layer, task.config.objective, batch["clock"][0]
    h0 = model.encode(batch["image"])
    cell = prepared(layer.cell, h0)
    drive, blank = cell.drive(h0), cell.initial_state(h0)
    frozen_cell, frozen_drive, state = lax.stop_gradient((cell, drive, blank))
    state = lax.fori_loop(1, clock[0], lambda _, state: frozen_cell(state, frozen_drive), state)
    state = optax.tree.where(clock[0] == 1, blank, state)  # a learned start keeps its gradient
    if options.noise:
        state = _perturb(state, batch["seed"], options.noise)

    outputs = _unroll(cell, state, drive, len(clock))
    marks = jax.vmap(lambda x, t: task.mark(model, x, batch, t))(outputs, clock)
    loss, metrics = marks.error.mean(), {"accuracy": marks.correct[-1].mean()}
    if teach := _LESSONS.get(type(layer)):
        metrics["halting_loss"] = teach(layer, cell.output(blank), outputs, marks.ready, options)
        loss += options.halting_weight * metrics["halting_loss"]
    return loss, metrics


def equilibrium(task: Judge, model: Network, batch: Batch, step: Int[Array, ""]) -> Loss:
    """The error at the window's last step, taken as a fixed point, plus the Jacobian penalty."""
    layer, h0, last = model.layer, model.encode(batch["image"]), batch["clock"][0, -1]
    cell, parameters = layer.cell, (layer.cell, layer.cell.drive(h0))

    def one_step(parameters: tuple[Cell, Any], state: Any) -> Any:
        return parameters[0](state, parameters[1])

    state = settle(one_step, parameters, cell.initial_state(h0), last)
    marks, penalty = (
        task.mark(model, cell.output(state), batch, last),
        expansion(one_step, parameters, state),
    )
    loss = marks.error.mean() + EXPANSION_WEIGHT * penalty
    if teach := _LESSONS.get(type(layer)):
        blank, outputs = cell.output(cell.initial_state(h0)), cell.output(state)[None]
        options = task.config.objective
        loss += options.halting_weight * teach(layer, blank, outputs, marks.ready[None], options)
    return loss, {"accuracy": marks.correct.mean(), "expansion": penalty}


OBJECTIVES: dict[str, Callable[[Judge, Network, Batch, Array], Loss]] = {
    "final": final,
    "stepwise": stepwise,
    "equilibrium": equilibrium,
}
