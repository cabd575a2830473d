"""The Universal Transformer's block (Dehghani et al., 2019), for halting by token."""

from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from adrnn_jax.base.keys import Count, Share
from adrnn_jax.cells.attention import AttentionCell, Places, Real, Tokens, Visible


class TokenState(NamedTuple):
    """A token's key and value are part of its state, so they stop changing when it halts."""

    x: Tokens
    place: Int[Array, "batch tokens"]
    step: Int[Array, "batch tokens"]
    key: Tokens
    value: Tokens


def sinusoids(at: Int[Array, "*shape"], features: int) -> Float[Array, "*shape features"]:
    angles = at[..., None] * 1e4 ** (-jnp.arange(0, features, 2) / features)
    return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], -1)[..., :features]


def attention(query: Tokens, key: Tokens, value: Tokens, visible: Visible, heads: int) -> Tokens:
    """Scaled dot-product attention, with the features split evenly among the heads."""
    width = query.shape[-1] // heads
    if query.shape[1] == 1:  # to split a cache into heads copies it, which takes longer than this
        own = jnp.eye(heads, dtype=query.dtype).repeat(width, 1)
        logits = jnp.einsum("bhf,bkf->bhk", own * query, key) * width**-0.5
        return (nnx.softmax(jnp.where(visible, logits, -1e9)) @ value * own).sum(1, keepdims=True)
    queries, keys, values = (x.reshape(*x.shape[:2], heads, width) for x in (query, key, value))
    logits = jnp.einsum("bqhf,bkhf->bhqk", queries, keys) * width**-0.5
    weights = nnx.softmax(jnp.where(visible[:, None], logits, -1e9))
    return jnp.einsum("bhqk,bkhf->bqhf", weights, values).reshape(query.shape)


class UniversalTransformerCell(AttentionCell):
    """One Transformer block, applied again and again to tokens of shape (batch, tokens, features).

    With P the sinusoids of each token's place plus those of its step, and norms first:

        A  = X + Attention(LN(X + P))
        X' = A + W_2 ReLU(W_1 LN(A))

    It declares `step_some`, so under `per_position=True` only the running tokens are computed.

    >>> from adrnn_jax import ACT
    >>> rngs = nnx.Rngs(0)
    >>> layer = ACT(UniversalTransformerCell(16, heads=2, rngs=rngs), per_position=True, rngs=rngs)
    >>> layer(jnp.ones((2, 5, 16)), max_steps=4).steps.shape
    (2, 5)

    Args:
        features: the width of a token.
        heads: the number of attention heads. It must divide `features`.
        in_features: the width of the input, if that differs. A dense layer then comes first.
        hidden_features: the width of W_1. None means 4 × `features`.
        causal: whether a token attends only to itself and those before it.
        dropout: the dropout rate on the output of the attention and of W_2.
        rngs: the random streams for the initial weights and for dropout.

    References:
        Dehghani et al., Universal Transformers, 2019.
    """

    def __init__(
        self,
        features: int,
        heads: Count = 4,
        *,
        in_features: int | None = None,
        hidden_features: Count | None = None,
        causal: bool = False,
        dropout: Share = 0.0,
        rngs: nnx.Rngs,
    ) -> None:
        if heads < 1 or features % heads:
            raise ValueError(f"{heads} heads do not divide {features} features")
        hidden = hidden_features or 4 * features
        self.features, self.heads, self.causal = features, heads, causal
        self.query, self.key, self.value, self.out = (
            nnx.Linear(features, features, rngs=rngs) for _ in range(4)
        )
        self.widen = nnx.Linear(features, hidden, rngs=rngs)
        self.narrow = nnx.Linear(hidden, features, rngs=rngs)
        self.attention_norm = nnx.LayerNorm(features, rngs=rngs)
        self.norm = nnx.LayerNorm(features, rngs=rngs)
        self.dropout = nnx.Dropout(dropout, rngs=rngs if dropout else None)
        self.in_features = inputs = in_features or features
        self.project = nnx.Linear(inputs, features, rngs=rngs) if inputs != features else None

    def _normed(self, x: Tokens, place: Array, step: Array) -> Tokens:
        signal = sinusoids(place, self.features) + sinusoids(step, self.features)
        return self.attention_norm(x + signal)

    def _state(self, x: Tokens, place: Array, step: Array) -> TokenState:
        normed = self._normed(x, place, step)
        return TokenState(x, place, step, self.key(normed), self.value(normed))

    def start(self, h0: Tokens, place: Places) -> TokenState:
        x = self.project(h0).astype(h0.dtype) if self.project else h0
        return self._state(x, place, jnp.zeros_like(place))

    def entry(self, state: TokenState) -> tuple[Tokens, Tokens]:
        return state.key, state.value

    def attend(
        self, state: TokenState, entries: tuple[Tokens, Tokens], visible: Visible
    ) -> TokenState:
        query = self.query(self._normed(state.x, state.place, state.step))
        x = state.x + self.dropout(self.out(attention(query, *entries, visible, self.heads)))
        x += self.dropout(self.narrow(nnx.relu(self.widen(self.norm(x)))))
        return self._state(x.astype(state.x.dtype), state.place, state.step + 1)

    def step_some(self, some: TokenState, whole: TokenState, real: Real) -> TokenState:
        """The next state of `some` tokens, which attend to the `whole` sequence."""
        visible = real[:, None]
        if self.causal:
            visible &= whole.place[:, None] <= some.place[..., None]
        return self.attend(some, self.entry(whole), visible)

    def output(self, state: TokenState) -> Tokens:
        return state.x
