"""Two published ways to learn a local rule from answers, on the recipe's data and updates.

Each is written from its paper's description.
Neither halts, so each is scored after several fixed numbers of steps, and the best counts.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax import lax
from jaxtyping import Array

from adrnn_jax.cells.base import Cell
from adrnn_jax.cells.residual import RecallCell
from adrnn_jax.halting.rules.fixed import FixedSteps
from adrnn_jax.layers.conv import Conv, Maps
from adrnn_jax.supervised.examples import Example
from adrnn_jax.supervised.network import Network
from adrnn_jax.training.recurrence import Recurrence

STEPS = 24
PROGRESSIVE = 0.5  # Deep Thinking's α
POOL, NOISY = 256, 0.1  # the automaton's states, and the share of batches that are disturbed

# (model, inputs, labels, states from the pool, key) -> the loss, and the states to put back
Loss = Callable[[Network, Array, Array, Maps, Array], tuple[Array, Maps]]


class Automaton(Cell):
    """A neural cellular automaton (Mordvintsev et al., 2020), which always sees its input."""

    def __init__(self, in_features: int, features: int, rngs: nnx.Rngs) -> None:
        self.features = features
        self.entry = Conv(in_features, 4 * features, 3, rngs=rngs)
        self.perceive = Conv(features, 4 * features, 3, rngs=rngs)
        zeros = nnx.initializers.zeros
        self.change = Conv(4 * features, features, use_bias=False, kernel_init=zeros, rngs=rngs)

    def drive(self, h0: Maps) -> Maps:
        return self.entry(h0)

    def __call__(self, state: Maps, drive: Maps) -> Maps:
        return state + self.change(nnx.relu(drive + self.perceive(state)))


def _progressive(model: Network, x: Array, y: Array, pool: Maps, key: Array) -> tuple[Array, Maps]:
    """The error after all steps, and that of a stretch after some without gradient."""
    run, half = Recurrence.of(model.layer.cell, model.encode(x)), STEPS // 2
    first, last = jax.random.randint(key, (2,), 0, half)
    outputs = (
        run.unroll(run.initial, 1, STEPS)[-1],
        run.unroll(run.before(1 + first), 1, half)[last],
    )
    whole, stretch = (model.readout.grade(z, {"y": y}, False).error.mean() for z in outputs)
    return (1 - PROGRESSIVE) * whole + PROGRESSIVE * stretch, pool


def _pooled(model: Network, x: Array, y: Array, pool: Maps, key: Array) -> tuple[Array, Maps]:
    """A squared error at every step, from where the pool left off."""
    run, (chance, noise) = Recurrence.of(model.layer.cell, model.encode(x)), jax.random.split(key)
    state = pool + 0.1 * (jax.random.uniform(chance) < NOISY) * jax.random.normal(noise, pool.shape)
    states = run.unroll(state, 1, STEPS)
    wanted = jax.nn.one_hot(y, model.readout.classes or 1)
    errors = jnp.square(jax.vmap(model.decode)(states) - wanted)
    return errors.mean() + nnx.relu(abs(states) - 1).mean(), lax.stop_gradient(states[-1])


RIVALS: dict[str, tuple[Callable[..., Cell], Loss]] = {
    "deep_thinking": (functools.partial(RecallCell, norm="none"), _progressive),
    "automaton": (Automaton, _pooled),
}


def train(name: str, task: Any, examples: Sequence[Example], rate: float, features: int) -> Network:
    """With Adam, and the task's stem, head, seed, batch size and number of updates."""
    (make_cell, loss), config = RIVALS[name], task.config
    rngs, rng = nnx.Rngs(config.seed), np.random.default_rng(config.seed)
    stem, updates, size = task.stem(rngs), config.train.steps, config.train.batch_size
    layer = FixedSteps(make_cell(stem.features, features, rngs=rngs), STEPS)
    model = Network(stem, layer, task.head(features, rngs))
    schedule = optax.warmup_cosine_decay_schedule(0, rate, updates // 20, updates)
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(schedule))

    @jax.jit
    def update(model: Network, moments: Any, *arguments: Any) -> tuple[Any, Any, Maps]:
        grads, states = jax.grad(loss, has_aux=True)(model, *arguments)
        changes, moments = optimizer.update(grads, moments)
        return optax.apply_updates(model, changes), moments, states

    x, y = (np.stack(column) for column in zip(*(one[:2] for one in examples), strict=True))
    held, moments = rng.integers(len(x), size=POOL), optimizer.init(model)
    pool = np.zeros((POOL, *model.encode(x[:1]).shape[1:-1], features), np.float32)
    for step in range(updates):
        rows = rng.choice(POOL, size, replace=False)
        fresh = rows if loss is _progressive else rows[: max(1, size // 4)]
        held[fresh], pool[fresh] = rng.integers(len(x), size=len(fresh)), 0
        batch = x[held[rows]], y[held[rows]], pool[rows], jax.random.key(step)
        model, moments, pool[rows] = update(model, moments, *batch)
    return model
