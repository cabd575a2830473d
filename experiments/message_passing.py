"""An ordinary message-passing network, with the inputs and the examples of a run of `fit`.

It has max aggregation, an MLP for messages, and a residual update with a layer norm, as the MPNN of
CLRS-30 does. It does not halt, so it is scored after several numbers of steps, and the best counts.
"""

import functools
import time
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax import lax
from jaxtyping import Array

from adrnn_jax.arrays.links.features import Features
from adrnn_jax.arrays.links.inference import padded
from adrnn_jax.supervised.curriculum import stacked
from adrnn_jax.supervised.examples import UNGRADED, Example

WIDTH, STEPS, BATCH, RATE = 32, 16, 4, 3e-3
TESTED_STEPS = 16, 32, 64


class MPNN(nnx.Module):
    def __init__(self, stem: Features, rngs: nnx.Rngs) -> None:
        linear, outline = functools.partial(nnx.Linear, rngs=rngs), stem.outline
        self.stem, self.norm = stem, nnx.LayerNorm(WIDTH, rngs=rngs)
        self.nodes, self.ends = linear(stem.features, WIDTH), linear(WIDTH, 2 * WIDTH)
        self.links = linear(len(outline.link_flags) + outline.link_amounts, WIDTH)
        self.message, self.update = linear(WIDTH, WIDTH), linear(2 * WIDTH, WIDTH)
        self.head, self.score = linear(WIDTH, max(2, len(stem.layout.classes))), linear(WIDTH, 1)

    def __call__(self, x: Any, mask: Any, steps: Any) -> tuple[Array, Array]:
        """Two values or the logits for each position, and a score for each edge."""
        h0, (around, features, real) = self.stem(x, mask)
        given, on_links = self.nodes(h0), list(map(self.links, features))

        def hidden(state: Array) -> list[Array]:
            sent, received = jnp.split(self.ends(state), 2, -1)
            parts = around.at_senders(sent), around.at_receivers(received), on_links
            return [nnx.relu(sum(terms)) for terms in zip(*parts, strict=True)]

        def step(_: Array, state: Array) -> Array:
            pairs = zip(hidden(state), real, strict=True)
            messages = [jnp.where(there, self.message(x), -10) for x, there in pairs]
            most = functools.reduce(jnp.maximum, around.gather("max", messages, state)).clip(-10)
            return self.norm(
                state + given + nnx.relu(self.update(jnp.concatenate([state, most], -1)))
            )

        state = lax.fori_loop(0, steps, step, given)
        return self.head(state), self.score(hidden(state)[0])[..., 0]


def _pointer_logits(own: Array, scores: Array, x: Any) -> Array:
    """For each node, of each other node. Padding's edges are dropped."""
    logits = jnp.where(jnp.eye(len(own)), own, -1e9)
    return logits.at[x.receivers, x.senders].max(scores, mode="drop")


def _loss(model: MPNN, batch: dict[str, Any]) -> Array:
    layout, y = model.stem.layout, batch["y"]
    out, scores = model(batch["x"], batch.get("mask"), STEPS)
    if layout.answers == "numbers":
        wanted = (jnp.where(jnp.isfinite(y), y, 0) - layout.shift) / layout.scale
        infinite = optax.sigmoid_binary_cross_entropy(out[..., 1], jnp.isinf(y))
        return (jnp.isfinite(y) * abs(out[..., 0] - wanted) + ~jnp.isnan(y) * infinite).mean()
    if layout.answers == "pointers":
        out = jax.vmap(_pointer_logits)(out[..., 0], scores, batch["x"])
    errors = optax.softmax_cross_entropy_with_integer_labels(out, jnp.maximum(y, 0))
    return (errors * (y != UNGRADED)).mean()


def train(task: Any, examples: Sequence[Example], seconds: float) -> MPNN:
    """With Adam, for so many seconds of the processor's time, over which its rate falls to 0."""
    model, adam = (
        MPNN(Features(task.layout, False), nnx.Rngs(task.config.seed)),
        optax.scale_by_adam(),
    )

    @jax.jit
    def update(model: MPNN, moments: Any, batch: Any, rate: float) -> tuple[MPNN, Any]:
        changes, moments = adam.update(jax.grad(_loss)(model, batch), moments)
        return optax.tree.add_scale(model, -rate, changes), moments

    rng, moments, began = np.random.default_rng(0), adam.init(model), time.process_time()
    while (left := 1 - (time.process_time() - began) / seconds) > 0:
        batch = stacked([task.padded(examples[i]) for i in rng.integers(len(examples), size=BATCH)])
        model, moments = jax.block_until_ready(update(model, moments, batch, RATE * left))
    return model


@jax.jit
def _answer(model: MPNN, x: Any, steps: int) -> Array:
    layout = model.stem.layout
    out, scores = (a[0] for a in model(jax.tree.map(lambda a: a[None], x), None, steps))
    if layout.answers == "numbers":
        return jnp.where(out[..., 1] > 0, jnp.inf, layout.shift + layout.scale * out[..., 0])
    return (_pointer_logits(out[:, 0], scores, x) if layout.answers == "pointers" else out).argmax(
        -1
    )


def score(model: MPNN, examples: Sequence[Example]) -> dict[str, float]:
    """The shares of examples that are wholly right, and of positions."""
    layout, xs, found = model.stem.layout, [one.x for one in examples], []
    if layout.is_graph:
        xs = [padded(x, len(x.nodes), max(len(x.edges) for x in xs)) for x in xs]
    for steps in TESTED_STEPS:
        answers = (np.asarray(_answer(model, x, steps)) for x in xs)
        right = [layout.right(a, one.y) for a, one in zip(answers, examples, strict=True)]
        found.append((np.mean([x.all() for x in right]), np.mean([x.mean() for x in right])))
    return dict(zip(("accuracy", "position_accuracy"), map(float, max(found)), strict=True))
