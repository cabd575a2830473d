"""The stem that reads bytes, and generation from a prompt."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, ArrayLike, Float, Int

from adrnn_jax.halting.stream import Answers
from adrnn_jax.supervised.network import Network
from adrnn_jax.supervised.stems import Stem

BYTES = 256


class Bytes(Stem):
    """A byte's embedding, mixed with those just before it by a depthwise causal convolution."""

    def __init__(self, features: int, window: int, rngs: nnx.Rngs) -> None:
        super().__init__(features, (), rngs)
        self.embed = nnx.Embed(
            BYTES, features, embedding_init=nnx.initializers.normal(1), rngs=rngs
        )
        self.gains = nnx.Param(jax.random.uniform(rngs.params(), (window, features)))
        self.norm = nnx.LayerNorm(features, rngs=rngs)

    def values(self, x: ArrayLike) -> Float[Array, "batch tokens features"]:
        embedded, window = self.embed(jnp.asarray(x, jnp.int32)), len(self.gains)
        padded, tokens = jnp.pad(embedded, [(0, 0), (window - 1, 0), (0, 0)]), embedded.shape[1]
        return self.norm(sum(padded[:, i : i + tokens] * self.gains[i] for i in range(window)))


class _Recent(NamedTuple):
    text: Int[Array, "batch window"]
    length: Int[Array, " batch"]


@jax.jit(static_argnums=(2, 3))
def generate(
    model: Network,
    prompt: Int[Array, "batch tokens"],
    count: int,
    max_steps: int,
    threshold: float | None,
) -> Answers:
    """After each byte of the prompt, and `count` − 1 more: the likeliest next, and its steps."""
    batch, given = prompt.shape
    window = len(model.stem.gains)  # type: ignore[attr-defined]

    def likeliest(output: Array) -> Int[Array, "batch tokens"]:
        return model.decode(output).argmax(-1).astype(prompt.dtype)

    def following(recent: _Recent, byte: Int[Array, "batch 1"]) -> tuple[_Recent, Array]:
        """The stem pads a text that is shorter than its window, so that stands at the start."""
        text = jax.vmap(jnp.roll)(recent.text, -(recent.length == window).astype(int))
        at = jnp.minimum(recent.length, window - 1)
        text = text.at[jnp.arange(batch), at].set(byte[:, 0])
        return _Recent(text, at + 1), jnp.take_along_axis(model.encode(text), at[:, None, None], 1)

    def feed(recent: _Recent, output: Array) -> tuple[_Recent, Array, Array]:
        return *following(recent, byte := likeliest(output)), byte

    cache = model.layer.init_cache(batch, given + count, max_steps, model.dtype)
    out, cache = model.layer.decode(model.encode(prompt), cache, threshold=threshold)
    first = Answers(likeliest(out.output), out.steps, out.halted, out.reason)
    if count == 1:
        return first
    text = jnp.pad(prompt[:, -window:], [(0, 0), (0, max(0, window - given))])
    start = following(_Recent(text, jnp.full(batch, min(given, window))), first.output[:, -1:])
    rest, _ = model.layer.generate(feed, *start, cache, tokens=count - 1, threshold=threshold)
    return jax.tree.map(lambda a, b: jnp.hstack([a, b]), first, rest)
