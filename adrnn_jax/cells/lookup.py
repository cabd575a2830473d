"""A causal block that looks one thing up in its input at each step, for halting by token."""

from typing import NamedTuple

from flax import nnx

from adrnn_jax.base.keys import Count
from adrnn_jax.cells.attention import AttentionCell, Places, Tokens, Visible
from adrnn_jax.cells.transformer import attention

QUERY_GAIN = 0.5  # at 1, a token would start by attending to little but itself


class LookupState(NamedTuple):
    x: Tokens
    key: Tokens
    value: Tokens


class LookupCell(AttentionCell):
    """A looped Transformer block whose keys and values are those of its input, at every step.

        A  = LN(X + Attention(W_Q X, W_K h0, W_V h0))
        X' = LN(A + W_2 ReLU(W_1 A))

    Nothing in it knows a token's place or the step's number, and with the norms last, what a step
    finds can replace what it looked for. So its twentieth step works as its second does. W_K starts
    equal to W_Q, so that a token begins by attending to those like it.

    Args:
        in_features: the width of the input, which must equal `features`.
        features: the width of a token, and of W_1.
        heads: the number of attention heads. It must divide `features`.
        rngs: the random streams for the initial weights.

    References:
        Sukhbaatar et al., End-to-end memory networks, 2015.
    """

    def __init__(
        self, in_features: int, features: int, heads: Count = 1, *, rngs: nnx.Rngs
    ) -> None:
        if in_features != features:
            raise ValueError(f"an input of {in_features} features must have the cell's {features}")
        if heads < 1 or features % heads:
            raise ValueError(f"{heads} heads do not divide {features} features")
        self.features, self.heads = features, heads
        self.query, self.key, self.value, self.out, self.first, self.second = (
            nnx.Linear(features, features, rngs=rngs) for _ in range(6)
        )
        self.key.kernel[...] = QUERY_GAIN * self.query.kernel[...]
        self.query.kernel[...] *= QUERY_GAIN
        self.attention_norm = nnx.LayerNorm(features, rngs=rngs)
        self.norm = nnx.LayerNorm(features, rngs=rngs)

    def start(self, h0: Tokens, place: Places) -> LookupState:
        return LookupState(h0, self.key(h0), self.value(h0))

    def entry(self, state: LookupState) -> tuple[Tokens, Tokens]:
        return state.key, state.value

    def attend(
        self, state: LookupState, entries: tuple[Tokens, Tokens], visible: Visible
    ) -> LookupState:
        found = attention(self.query(state.x), *entries, visible, self.heads)
        x = self.attention_norm(state.x + self.out(found))
        return state._replace(x=self.norm(x + self.second(nnx.relu(self.first(x)))))

    def output(self, state: LookupState) -> Tokens:
        return state.x
