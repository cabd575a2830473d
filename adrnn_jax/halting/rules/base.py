"""What a halting rule is: a way to score a cell's steps, and the losses that train it."""

import abc
import functools
from collections.abc import Callable
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, ArrayLike, Bool, Float, PyTree

from adrnn_jax.base.keys import Keys, arguments_of, keys_of
from adrnn_jax.cells.base import Cell
from adrnn_jax.halting.cache import Cache, check_room
from adrnn_jax.halting.generation import Feed
from adrnn_jax.halting.head import Pool
from adrnn_jax.halting.layout import Ids, Layout, Mask, Segments, zero_padding
from adrnn_jax.halting.loops import check, check_cap
from adrnn_jax.halting.losses import Ready, Scalar, act_loss, masked_mean
from adrnn_jax.halting.rules import rngs, running
from adrnn_jax.halting.rules.running import Features, Inputs, RuleState
from adrnn_jax.halting.sharding import following, mesh_of, settle
from adrnn_jax.halting.step import Cap, Pondered, Stopping, advance, begin
from adrnn_jax.halting.stream import Answers

Outputs = Float[Array, "steps batch *space _features"]
Scores = Float[Array, " batch"]
Loss = tuple[Scalar, dict[str, Scalar]]
# The cell's output -> the error of each example or position, and a dict of its metrics.
Error = Callable[[Features], tuple[Float[Array, "batch *_positions"], dict[str, Array]]]
CHARGED = "charged"  # the one of those metrics, if it is there, that scales each one's ponder cost


class HaltingRule(running.Scored, abc.ABC):
    """A cell under a rule that says when each example, or each position, stops.

    A rule gives every step a score from 0 to 1, and `act` stops an example when its scores add up
    to 1 − ε. A subclass sets `cell`, and defines `score` and `supervised_loss`.

    Attributes:
        cell: the cell that it runs.
        epsilon: the ε above.
        mix: whether the answer mixes the steps' outputs by their scores, or is the last of them.
        per_position: whether each position halts by itself. `score` is then given every position
            as an example of its own.
        skip_halted: False makes "plain" the default driver of a call, which compiles sooner.
        tied_layers: the rule's own layers that `train.tie_turns` may tie, as for a `Cell`.
        key_prefix: what comes before the name of each of its arguments in a config.
    """

    epsilon: float = 0.01
    mix: bool = True
    tied_layers: ClassVar[tuple[str, ...]] = ()
    key_prefix: ClassVar[str] = ""

    @classmethod
    def _arguments(cls) -> Keys:
        """Its constructor's, and those of each base to which it passes any other keyword."""
        found: Keys = {}
        for base in cls.__mro__[: cls.__mro__.index(HaltingRule)]:
            if "__init__" in vars(base):
                found = arguments_of(base) | found
                if keys_of(base) is not None:
                    break
        return found

    @classmethod
    def config_keys(cls) -> Keys:
        """The keys of a config's `halting` section that it reads: its constructor's arguments."""
        keys, given = cls._arguments().items(), ("cell", "per_position", "rngs")
        return {cls.key_prefix + name: key for name, key in keys if name not in given}

    @classmethod
    def from_config(cls, cell: Cell, halting: Any, rngs: nnx.Rngs) -> Self:
        """Build the rule from a config's `halting` section, with `rngs` if it takes them."""
        keys = [key for key in cls.config_keys() if key in halting]
        options = {key.removeprefix(cls.key_prefix): halting[key] for key in keys}
        if "rngs" in cls._arguments():
            options["rngs"] = rngs
        return cls(cell, **options)  # type: ignore[call-arg]

    def initial_memory(self, h0: Features) -> PyTree:
        """What `score` is given at the first step. Each leaf has the batch first."""
        return ()

    @abc.abstractmethod
    def score(
        self, before: Features, after: Features, memory: Any, mask: Pool
    ) -> tuple[Scores, PyTree]:
        """The scores of a step, from the cell's output before and after it, and the next memory.

        If there is a `mask`, the score must not depend on the positions where it is False. In a
        call with `segments` it is a `Segments`, and there is a score for each graph.
        """

    @abc.abstractmethod
    def supervised_loss(
        self,
        initial: Features,
        outputs: Outputs,
        ready: Ready,
        haste_weight: float,
        mask: Mask | None = None,
    ) -> Scalar:
        """The loss that teaches the rule when an example halts, or zero if it has nothing to learn.

        Args:
            initial: the cell's output before its first step.
            outputs: its output after each of some steps in a row.
            ready: whether each of those is a good time to halt, for each example or, with
                `per_position`, for each position.
            haste_weight: the weight of halting too soon, relative to halting too late.
            mask: as for a call, or None if there is no padding.
        """

    def loss(
        self,
        h0: Features,
        error: Error,
        *context: Any,
        max_steps: int,
        ponder_weight: Float[ArrayLike, ""],
        mask: Mask | None = None,
        halting: Bool[ArrayLike, ""] = True,
        segments: Ids | None = None,
        num_segments: int | None = None,
        driver: str | None = None,
    ) -> Loss:
        """The loss from labels alone, and its metrics. Nobody says when to halt.

        Unless overridden, it is ACT's (Equation 7): the error of the mixed output, plus τ times
        the remainder. Each is a mean over the real examples or positions.

        Args:
            h0: the cell's input.
            error: maps the cell's output to the error of each example or position, and a dict of
                metrics. If that has "charged", only those for which it is True pay the cost.
            context: as for a call.
            max_steps: the cap, which is static.
            ponder_weight: the weight of the cost of thinking, τ.
            mask: as for a call.
            halting: False runs every example to the cap, as a warm-up. It may be traced.
            segments: as for a call. `error` then gives a value for each graph.
            num_segments: as for a call.
            driver: as for a call.
        """
        stopping = self._in_training(max_steps, halting)
        graphs = as_segments(segments, num_segments, mask)
        out, _ = self.run(h0, context, mask, stopping, True, segments=graphs, driver=driver)
        return _pondered_loss(out, error, ponder_weight, mask, halting)

    def loss_over(
        self,
        initial: Features,
        outputs: Outputs,
        error: Error,
        *,
        ponder_weight: Float[ArrayLike, ""],
        mask: Mask | None = None,
        halting: Bool[ArrayLike, ""] = True,
    ) -> Loss:
        """`loss` for a cell that has already been run to the cap, so that it need not run twice.

        `initial`, `outputs` and `mask` are as for `supervised_loss`. A rule that overrides
        `loss` overrides this too.
        """
        stopping = self._in_training(len(outputs), halting)
        mask = None if mask is None else jnp.asarray(mask, bool)
        initial, outputs = zero_padding(mask, initial), zero_each(mask, outputs)
        layout = Layout(mask, self.layout().state._replace(cell=None))

        def step(after: Features, before: RuleState) -> tuple[RuleState, Features, Array]:
            arguments = before.cell, after, before.memory, self._pool(mask)
            score, memory = self.by_position(self.score, after, *arguments)
            return RuleState(after, memory), after, score

        def replay(carry: Pondered, after: Features) -> tuple[Pondered, None]:
            return advance(functools.partial(step, after), carry, stopping, layout)[0], None

        state = RuleState(initial, self.by_position(self.initial_memory, initial, initial))
        first = begin(functools.partial(step, outputs[0]), state, layout)
        out, _ = jax.lax.scan(replay, settle(lambda x: replay(x, outputs[0])[0], first), outputs)
        return _pondered_loss(out, error, ponder_weight, mask, halting)

    def _each_step(self, head: Callable[..., Scores], outputs: Outputs, mask: Pool) -> Array:
        """`head` of each step's output: a value for each example, or for each position."""
        outputs = outputs if isinstance(mask, Segments) else zero_each(mask, outputs)
        return jax.vmap(lambda x: self.by_position(head, x, x, self._pool(mask)))(outputs)

    def _in_training(self, max_steps: int, halting: Bool[ArrayLike, ""]) -> Stopping:
        threshold = jnp.where(halting, 1 - self.epsilon, jnp.inf)
        return Stopping(max_steps, threshold, mix=jnp.logical_and(halting, self.mix))

    def __call__(
        self,
        h0: Features,
        *context: Any,
        max_steps: Cap,
        differentiable: bool = False,
        mask: Mask | None = None,
        min_steps: Cap = 1,
        threshold: Float[ArrayLike, ""] | None = None,
        record: bool = False,
        segments: Ids | None = None,
        num_segments: int | None = None,
        driver: str | None = None,
    ) -> Any:
        """Run the cell until everything has halted, and return what `act` does.

        Args:
            h0: the cell's input.
            context: further arrays for the cell's `drive`, such as a graph's edges.
            mask: True for the real positions of `h0`, or with `segments`, for the real graphs.
                Padding never changes an answer.
            segments: for each row of `h0`, the number of its graph. Each graph halts as a whole.
            num_segments: the static number of graphs. Under `jit`, give it or a `mask`.
            driver: the loop to use, in place of the one that `choose_driver` picks: "plain",
                "gather_tokens", "gather_patches" or, in a differentiable call, "gather_examples"
                or "per_example".
            max_steps: like the remaining arguments, as for `act`.
        """
        stopping = check(self.stopping(max_steps, threshold, min_steps))
        graphs = as_segments(segments, num_segments, mask)
        out, history = self.run(h0, context, mask, stopping, differentiable, record, graphs, driver)
        return (self._as_cell_gives(out), history) if record else self._as_cell_gives(out)

    def init_cache(self, batch: int, length: int, max_steps: int, dtype: Any = float) -> Cache:
        """An empty cache for `decode`. The cell is a causal `AttentionCell`, and halts by token.

        Args:
            batch: how many sequences it holds.
            length: the most tokens in each.
            max_steps: the cap. The cache has an entry for each token and step.
            dtype: of the inputs that `decode` will be given.
        """
        cell, steps = running.attention_cell(self), int(check_cap(max_steps))
        h0 = jax.ShapeDtypeStruct(
            (batch, length, cell.in_features or cell.features), jnp.result_type(dtype)
        )
        place = jax.ShapeDtypeStruct((batch, length), jnp.int32)
        entry = nnx.eval_shape(
            lambda cell, *inputs: cell.entry(cell.start(*inputs)), cell, h0, place
        )
        entries = jax.tree.map(lambda x: jnp.zeros((batch, steps, *x.shape[1:]), x.dtype), entry)
        return Cache(entries, jnp.zeros(batch, jnp.int32))

    def decode(
        self,
        h0: Float[Array, "batch tokens _features"],
        cache: Cache,
        *,
        mask: Mask | None = None,
        min_steps: Cap = 1,
        threshold: Float[ArrayLike, ""] | None = None,
    ) -> tuple[Pondered, Cache]:
        """Run tokens that follow those in `cache`, and return their result and the new cache.

        The result is what a call on the whole sequence gives for them. More tokens than the cache
        has room for raise a ValueError, or under `jit`, a `JaxRuntimeError` with the same message.
        A program from `jax.export` cannot raise, and gives such tokens NaN for their output.

        Args:
            h0: the cell's input for a prompt, or for one more token.
            cache: from `init_cache`, or from the last `decode`.
            mask: True for the real tokens. Padding may stand anywhere, and takes no room.
            min_steps: like `threshold`, as for `act`.
        """
        running.attention_cell(self)
        if h0.ndim != 3 or h0.shape[0] != cache.filled.shape[0]:
            wanted = f"({cache.filled.shape[0]}, tokens, features)"
            raise ValueError(f"this cache takes an input of shape {wanted}, not {h0.shape}")
        stopping = check(self.stopping(cache.max_steps, threshold, min_steps))
        mask = jnp.ones_like(h0[..., 0], bool) if mask is None else _mask(mask, h0.shape[:-1])
        mask = following(mask, h0[..., 0])
        cache = cache._replace(filled=check_room(cache, mask))
        out, entries = running.compiled(running.decode, self, h0, mask, cache, stopping)
        return self._as_cell_gives(out), Cache(entries, cache.filled + mask.sum(1, dtype=jnp.int32))

    def generate(
        self,
        feed: Feed,
        carry: PyTree,
        h0: Float[Array, "batch 1 _features"],
        cache: Cache,
        *,
        tokens: int,
        min_steps: Cap = 1,
        threshold: Float[ArrayLike, ""] | None = None,
    ) -> tuple[Answers, Cache]:
        """As `decode` of one token in a scan, but no sequence waits for another's token to halt.

        Like `jax.lax.scan`, it is compiled at each call unless it is under `jit`.

        Args:
            feed: maps (carry, a token's output) to (the next carry, the next token's input, what
                to keep of this token). It must treat each sequence by itself, since they stand at
                different places. Its last two results have shapes that start (batch, 1).
            carry: the first, in which every leaf has the batch first.
            h0: the input of the first token.
            cache: as for `decode`, as are `min_steps` and `threshold`.
            tokens: how many each sequence runs.

        Returns:
            A named tuple with what was kept as `output`, and with `steps`, `halted` and `reason`,
            all of which start (batch, tokens). Then the new cache.
        """
        running.attention_cell(self)
        if h0.shape[:-1] != (batch := len(cache.filled), 1):
            raise ValueError(f"give one token, of shape ({batch}, 1, features), not {h0.shape}")
        stopping = check(self.stopping(cache.max_steps, threshold, min_steps))
        if tokens < 1:
            raise ValueError(f"tokens must be 1 or more, not {tokens}")
        cache = cache._replace(filled=check_room(cache, jnp.ones((batch, tokens), bool)))
        return running.generate(self, feed, carry, h0, cache, stopping, tokens)

    def _as_cell_gives(self, out: Pondered) -> Pondered:
        return out._replace(output=out.output.astype(self.cell.output(out.state).dtype))

    def stopping(self, max_steps: Cap, threshold: Any = None, min_steps: Cap = 1) -> Stopping:
        threshold = 1 - self.epsilon if threshold is None else threshold
        return Stopping(max_steps, threshold, min_steps, self.mix)

    def run(
        self,
        h0: Features,
        context: tuple,
        mask: Mask | None,
        stopping: Stopping,
        differentiable: bool = False,
        record: bool = False,
        segments: Segments | None = None,
        driver: str | None = None,
    ) -> tuple[Pondered, Any]:
        if segments is not None and (self.per_position or segments.ids.shape != h0.shape[:1]):
            raise ValueError(f"segments need shape {h0.shape[:1]}, and per_position=False")
        shapes = [h0.shape[:-1], h0.shape[:1]] if segments is None else [(segments.count,)]
        inputs = Inputs(h0, context, None if mask is None else _mask(mask, *shapes), segments)
        with mesh_of(h0):
            if differentiable or record:
                result = running.run(
                    self, inputs, stopping, scan=True, record=record, driver=driver
                )
            else:
                result = running.compiled(running.run, self, inputs, stopping, driver=driver)
        rngs.write(self, result.changed)
        return result.out, result.history


def _mask(mask: Mask, *shapes: tuple[int, ...]) -> Mask:
    mask = jnp.asarray(mask, bool)
    if mask.shape not in shapes:
        raise ValueError(f"a mask must have shape {shapes[0]}, not {mask.shape}")
    return mask


def as_segments(ids: Ids | None, count: int | None, mask: Mask | None) -> Segments | None:
    if ids is None:
        return None
    if count is None and mask is None and isinstance(ids, jax.core.Tracer):
        raise ValueError("under jit, segments need num_segments, or a mask of the graphs")
    if count is None:
        count = int(np.max(np.asarray(ids), initial=-1)) + 1 if mask is None else len(mask)
    return Segments(jnp.asarray(ids), count)


def zero_each(mask: Mask | None, outputs: Outputs) -> Outputs:
    """Each step's output, with zeros at the padding."""
    if mask is None:
        return outputs
    return jax.vmap(zero_padding, (None, 0))(jnp.asarray(mask, bool), outputs)


def _pondered_loss(
    out: Pondered,
    error: Error,
    ponder_weight: Float[ArrayLike, ""],
    mask: Mask | None,
    halting: Bool[ArrayLike, ""],
) -> Loss:
    errors, metrics = error(out.output)
    metrics = metrics | {"steps": out.steps, "capped": ~out.halted & halting}
    out = out._replace(ponder_cost=out.ponder_cost * metrics.pop(CHARGED, 1))
    means = {name: masked_mean(x, mask) for name, x in metrics.items()}
    return act_loss(out, errors, ponder_weight=ponder_weight, mask=mask), means
