"""A recurrent network whose pushes, pops and frames are learned with no trace."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float, Int, Key

from adrnn_jax.base.keys import Count, Natural, NonNegative
from clrs_stack.stack import NOOP, POP, PUSH, Stack

Tokens = Int[Array, "batch length"]
Keys = Key[Array, " batch"]
State = Float[Array, "batch features"]
States = Float[Array, "batch length features"]

OPERATIONS = POP, NOOP, PUSH
GAIN = 3.0  # of the operations' logits, so that they move faster than the other weights


def _mlp(inputs: int, hidden: int, outputs: int, rngs: nnx.Rngs) -> nnx.Sequential:
    first, second = nnx.Linear(inputs, hidden, rngs=rngs), nnx.Linear(hidden, outputs, rngs=rngs)
    return nnx.Sequential(first, nnx.relu, second)


def _by_time(*arrays: Array) -> tuple[Array, ...]:
    return tuple(x.swapaxes(0, 1) for x in arrays)


class _Bilinear(nnx.Module):
    def __init__(self, features: int, rank: int, rngs: nnx.Rngs) -> None:
        self.left, self.right = (nnx.Linear(features, rank, rngs=rngs) for _ in range(2))
        self.out = nnx.Linear(rank, features, rngs=rngs)

    def __call__(self, left: State, right: State) -> State:
        return self.out(self.left(left) * self.right(right))


class _Discrete(NamedTuple):
    state: State
    stack: Stack


class _Soft(NamedTuple):
    state: State
    frames: Float[Array, "depth batch features"]  # the top one first


class StackRNN(nnx.Module):
    """Reads tokens with a stack, in time linear in their number.

    It learns one operation for each kind of token. A push is a call: it stores the state as a
    frame, and starts afresh. A pop is a return: it takes up the top frame again, with a value
    made from the state that ends. So what is pending can be kept nowhere but on the stack.

    Train with `search`, `imbalance` and `idleness` on short sequences until `operations` settles,
    and from then on call the module itself.

    Args:
        vocabulary: how many kinds of token there are.
        features: the width of the state, and so of a frame.
        hidden: the width of the hidden layer in each of its two MLPs.
        noise: the standard deviation of what is added to the state in training. It makes the
            network correct its own small errors, which would add up over a long sequence.
        bilinear: the rank of a term that multiplies the state by what is read, or 0 for none.
            With it, sums of many numbers modulo another are learned far sooner.
        rngs: the random streams for the initial weights.

    References:
        Joulin and Mikolov (2015) for the soft stack. A stack whose operation follows from the
        token is that of a visibly pushdown automaton (Alur and Madhusudan, 2004).
    """

    def __init__(
        self,
        vocabulary: int,
        features: Count = 64,
        hidden: Count = 256,
        noise: NonNegative = 0.5,
        bilinear: Natural = 0,
        *,
        rngs: nnx.Rngs,
    ) -> None:
        self.features, self.noise = features, noise
        unit = nnx.initializers.normal(1)
        self.embed = nnx.Embed(vocabulary, features, embedding_init=unit, rngs=rngs)
        self.logits = nnx.Param(jnp.zeros((vocabulary, len(OPERATIONS)), jnp.float32))
        self.start = nnx.Param(unit(rngs.params(), (features,), jnp.float32))
        self.returned = _mlp(features, hidden, features, rngs)
        self.update = _mlp(2 * features, hidden, features, rngs)
        self.norm = nnx.RMSNorm(features, use_scale=False, rngs=rngs)
        self.bilinear = _Bilinear(features, bilinear, rngs) if bilinear else None

    def operations(self, tokens: Tokens) -> Int[Array, "batch length"]:
        """`POP`, `NOOP` or `PUSH` for each token."""
        return self.logits[...].argmax(-1)[tokens]

    def _step(self, state: State, top: State, token: State, operation: Array) -> State:
        pop, noop = operation[:, POP, None], operation[:, NOOP, None]
        context, value = noop * state + pop * top, token + pop * self.returned(state)
        new = self.update(jnp.hstack([context, value]))
        return self.norm(new + self.bilinear(context, value) if self.bilinear else new)

    def _noise(self, tokens: Tokens, keys: Keys | None) -> States:
        shape, bound = (tokens.shape[1], self.features), self.noise * 3**0.5
        if keys is None:
            return jnp.zeros((*tokens.shape, 1), jnp.float32)
        return jax.vmap(lambda key: jax.random.uniform(key, shape, "float32", -bound, bound))(keys)

    def _first(self, tokens: Tokens) -> State:
        return jnp.broadcast_to(self.start[...], (tokens.shape[0], self.features))

    def __call__(
        self, tokens: Tokens, keys: Keys | None = None, *, zero_stack: bool = False
    ) -> States:
        """The state after each token, with discrete operations on a `Stack` that cannot overflow.

        Pad on the right with any token. In training, `keys` has a random key for each sequence.
        With `zero_stack`, every pop finds zeros, which shows what the stack is needed for.
        """

        def step(carry: _Discrete, inputs: tuple[Array, ...]) -> tuple[_Discrete, State]:
            token, operation, noise = inputs
            top = jnp.zeros_like(carry.state) if zero_stack else carry.stack.top()
            chosen = jax.nn.one_hot(operation, len(OPERATIONS), dtype=top.dtype)
            state = self._step(carry.state, top, token, chosen)
            return _Discrete(state + noise, carry.stack.apply(operation, carry.state)), state

        first = self._first(tokens)
        stack = Stack.empty(jnp.zeros_like(first), tokens.shape[1], batch_dims=1)
        inputs = _by_time(self.embed(tokens), self.operations(tokens), self._noise(tokens, keys))
        return lax.scan(step, _Discrete(first, stack), inputs)[1].swapaxes(0, 1)

    def search(self, tokens: Tokens, keys: Keys, depth: int = 8) -> States:
        """As a call, but on a soft stack of this depth, so that the operations get a gradient.

        Each is a Gumbel-softmax sample. A fixed mixture could carry information that no discrete
        operation can, and the noise makes that useless.
        """

        def step(carry: _Soft, inputs: tuple[Array, ...]) -> tuple[_Soft, State]:
            (token, chances, noise), frames = inputs, carry.frames
            after = {
                POP: jnp.concatenate([frames[1:], jnp.zeros_like(frames[:1])]),
                NOOP: frames,
                PUSH: jnp.concatenate([carry.state[None], frames[:-1]]),
            }
            mixed = jnp.asarray(sum(chances[:, x, None] * after[x] for x in OPERATIONS))
            state = self._step(carry.state, frames[0], token, chances)
            return _Soft(state + noise, mixed), state

        logits, first = GAIN * self.logits[...][tokens], self._first(tokens)
        for_state, for_choice = jax.vmap(jax.random.split, out_axes=1)(keys)
        gumbel = jax.vmap(lambda key: jax.random.gumbel(key, logits.shape[1:], "float32"))
        chances = jax.nn.softmax(logits + gumbel(for_choice))
        inputs = _by_time(self.embed(tokens), chances, self._noise(tokens, for_state))
        empty = jnp.zeros((depth, *first.shape), first.dtype)
        return lax.scan(step, _Soft(first, empty), inputs)[1].swapaxes(0, 1)

    def _expected(
        self, tokens: Tokens, lengths: Int[Array, " batch"], discrete: bool = False
    ) -> Float[Array, "batch operations"]:
        """How often the search is expected to take each operation."""
        real = jnp.arange(tokens.shape[1]) < lengths[:, None]
        chances = jax.nn.softmax(GAIN * self.logits[...][tokens])
        if discrete:
            likeliest = jax.nn.one_hot(self.operations(tokens), len(OPERATIONS))
            chances = likeliest + (chances - lax.stop_gradient(chances))
        return jnp.sum(chances, 1, where=real[..., None])

    def imbalance(
        self, tokens: Tokens, lengths: Int[Array, " batch"], *, discrete: bool = False
    ) -> Float[Array, " batch"]:
        """A loss for the search: (expected pushes − expected pops)² over the length.

        It says that most calls return, and nothing of which tokens make them. Mixtures can balance
        where their likeliest operations do not, so add the `discrete` loss once the search has
        found its way. That counts the likeliest operations, with a straight-through gradient.
        """
        counts = self._expected(tokens, lengths, discrete)
        return (counts[:, PUSH] - counts[:, POP]) ** 2 / lengths

    def idleness(self, tokens: Tokens, lengths: Int[Array, " batch"]) -> Float[Array, " batch"]:
        """A loss for the start of the search: the expected share of tokens that do neither.

        The state alone can get most short sequences right, and would then never try the stack.
        Let its weight fall to zero, or tokens that need no operation are given one.
        """
        return self._expected(tokens, lengths)[:, NOOP] / lengths


class LSTM(nnx.Module):
    """The baseline with no stack, as wide as gives it the parameters of a `StackRNN`.

    Args:
        features: the width of the embedding, and of that network's state.
        hidden: the width of that network's hidden layers.
        bilinear: the rank of that network's bilinear term.
    """

    def __init__(
        self,
        vocabulary: int,
        features: Count = 64,
        hidden: Count = 256,
        bilinear: Natural = 0,
        *,
        rngs: nnx.Rngs,
    ) -> None:
        weights = features * (5 * hidden + 3 * bilinear)  # = 4 width (width + features)
        self.features = round(((features**2 + weights) ** 0.5 - features) / 2)
        unit = nnx.initializers.normal(1)
        self.embed = nnx.Embed(vocabulary, features, embedding_init=unit, rngs=rngs)
        self.cell = nnx.OptimizedLSTMCell(features, self.features, rngs=rngs)

    def __call__(self, tokens: Tokens, keys: Keys | None = None) -> States:
        zeros = jnp.zeros((tokens.shape[0], self.features), jnp.float32)
        inputs = self.embed(tokens).swapaxes(0, 1)
        return lax.scan(lambda *x: self.cell(*x), (zeros, zeros), inputs)[1].swapaxes(0, 1)


READERS: dict[str, type[StackRNN | LSTM]] = {"stack": StackRNN, "lstm": LSTM}


class Network(nnx.Module):
    """A reader, and a head that makes logits of its state."""

    def __init__(self, reader: StackRNN | LSTM, classes: int, rngs: nnx.Rngs) -> None:
        self.reader, self.head = reader, nnx.Linear(reader.features, classes, rngs=rngs)

    def __call__(self, tokens: Tokens, **options: bool) -> Float[Array, "batch length classes"]:
        return self.head(self.reader(tokens, keys=None, **options))
