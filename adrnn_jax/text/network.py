"""The stem that reads bytes, and generation from a prompt."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

from adrnn_jax.halting.cache import Cache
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


class _Generating(NamedTuple):
    cache: Cache
    text: Int[Array, "batch tokens"]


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

    def answer(h0: Array, cache: Cache) -> tuple[Answers, Cache]:
        out, cache = model.layer.decode(h0, cache, threshold=threshold)
        likeliest = model.decode(out.output).argmax(-1).astype(prompt.dtype)
        return Answers(likeliest, out.steps, out.halted, out.reason), cache

    def one_more(loop: _Generating, place: Array) -> tuple[_Generating, Answers]:
        start = jnp.maximum(place + 1 - window, 0)
        recent = model.encode(lax.dynamic_slice_in_dim(loop.text, start, window, 1))
        new, cache = answer(lax.dynamic_slice_in_dim(recent, place - start, 1, 1), loop.cache)
        text = lax.dynamic_update_slice_in_dim(loop.text, new.output, place + 1, 1)
        return _Generating(cache, text), jax.tree.map(lambda x: x[:, 0], new)

    cache = model.layer.init_cache(batch, given + count, max_steps, model.dtype)
    first, cache = answer(model.encode(prompt), cache)
    text = jnp.hstack(
        [prompt, first.output[:, -1:], jnp.zeros((batch, count + window), prompt.dtype)]
    )
    _, rest = lax.scan(one_more, _Generating(cache, text), given + jnp.arange(count - 1))
    return jax.tree.map(lambda a, b: jnp.hstack([a, b.T]), first, rest)
