"""The network of Jürß and Jayalath (2023): encode, process, decode, around a call stack.

No hidden state passes between steps: only the hints, as probabilities, and the stack.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import jraph
import optax
from flax import nnx
from jax import lax
from jaxtyping import Array, Float

from clrs_stack.networks.base import Losses, Progress, Real, TracedGraph, collect, mlp, pool
from clrs_stack.networks.processor import KEPT, Adjacency, Processor
from clrs_stack.stack import Stack
from clrs_stack.traces import COLOURS, Algorithm, Snapshot, blank

TICK = 0.01


class Variant(NamedTuple):
    operation_hint: bool = True
    graph_stack: bool = False
    node_stacks: bool = False


VARIANTS = {
    "graph": Variant(graph_stack=True),
    "node": Variant(node_stacks=True),  # Jürß, Jayalath and Veličković (2023)
    "hint_only": Variant(),
    "none": Variant(operation_hint=False),
}


class Inputs(NamedTuple):
    real: Real
    position: Float[Array, " nodes"]
    adjacency: Adjacency


def _inputs(graph: jraph.GraphsTuple, position: Float[Array, " nodes"]) -> Inputs:
    square = jnp.zeros((position.shape[0],) * 2)
    return Inputs(
        graph.nodes, position, square.at[graph.receivers, graph.senders].set(1, mode="drop")
    )


def _certain(snapshot: Snapshot) -> Snapshot:
    """True hints, in the form of predicted probabilities."""
    return Snapshot(
        jax.nn.one_hot(snapshot.color, COLOURS),
        jax.nn.one_hot(snapshot.pointers, snapshot.color.shape[0]),
        snapshot.scalars * TICK,
        jax.nn.one_hot(snapshot.operation, 3),
    )


def _probabilities(logits: Snapshot) -> Snapshot:
    return jax.tree.map(jax.nn.softmax, logits._replace(scalars=None))._replace(
        scalars=logits.scalars
    )


class StackNetwork(nnx.Module):
    """The paper's model. It takes exactly 3 steps a node, and does not decide when to stop.

    Args:
        stack: one of `VARIANTS`.
        position_gain: scales the centred position, so that near nodes differ from the start.
        teacher_forcing: the chance, at each training step, of being given the true hints.
        painting: whether a node's new colour may depend on the new pointers. One round of messages
            cannot tell a node that it is the first white neighbour; the pointer's softmax can.
        rounding: whether inference passes on each pointer's likeliest node, and not its chances.
    """

    def __init__(
        self,
        algorithm: Algorithm,
        *,
        features: int,
        frame_features: int,
        stack: str,
        teacher_forcing: float,
        position_gain: float,
        painting: bool = False,
        rounding: bool = False,
        rngs: nnx.Rngs,
    ) -> None:
        if stack not in VARIANTS:
            raise ValueError(f"model.stack: cannot use {stack!r}; use one of {', '.join(VARIANTS)}")
        self.variant = nnx.static(VARIANTS[stack])
        self.algorithm = nnx.static(algorithm)
        self.teacher_forcing, self.frame_features = teacher_forcing, frame_features
        variant = self.variant
        node_hints, graph_hints = COLOURS + len(algorithm.pointers), len(algorithm.scalars) + 3
        self.position_gain, self.rounding = position_gain, rounding
        node_inputs = 1 + node_hints + frame_features * variant.node_stacks
        graph_inputs = graph_hints + frame_features * variant.graph_stack
        self.node_encoder = nnx.Linear(node_inputs, features, rngs=rngs)
        self.graph_encoder = nnx.Linear(graph_inputs, features, rngs=rngs)
        self.processor = Processor(features, rngs)
        self.node_decoder = nnx.Linear(2 * features, node_hints, rngs=rngs)
        self.graph_decoder = nnx.Linear(3 * features, graph_hints, rngs=rngs)
        stacked = variant.graph_stack or variant.node_stacks
        self.writer = mlp(features, features, frame_features, rngs=rngs) if stacked else None
        self.painter = mlp(node_hints, features, COLOURS, rngs=rngs) if painting else None

    def _empty_stack(self, nodes: int) -> Stack:
        rows = (nodes,) if self.variant.node_stacks else ()
        return Stack.empty(jnp.zeros((*rows, self.frame_features if self.writer else 0)), nodes)

    def predict(self, inputs: Inputs, hints: Snapshot, stack: Stack) -> tuple[Snapshot, Stack]:
        """Logits of the next hints, and the stack after the predicted operation."""
        variant, real = self.variant, inputs.real
        position = self.position_gain * (inputs.position[:, None] - 0.5)
        of_nodes = [position, hints.color, hints.pointers.T]
        of_graph = [hints.scalars, hints.operation * variant.operation_hint]
        (of_nodes if variant.node_stacks else of_graph).append(stack.top())
        nodes = self.node_encoder(jnp.concatenate(of_nodes, axis=1))
        context = self.graph_encoder(jnp.concatenate(of_graph))
        processed = self.processor(real, inputs.adjacency, nodes, context)

        both = jnp.concatenate([nodes, processed], axis=1)
        color, pointers = jnp.split(self.node_decoder(both), [COLOURS], axis=1)
        operation, scalars = jnp.split(
            self.graph_decoder(jnp.append(pool(both, real), context)), [3]
        )
        pointers = jnp.where(real, pointers.T, -1e9)
        if self.painter:
            color += self.painter(jnp.hstack([hints.color, jax.nn.softmax(pointers).T]))
        if self.writer:
            frame = self.writer(processed)
            stack = stack.apply(
                operation.argmax(), frame if variant.node_stacks else pool(frame, real)
            )
        return Snapshot(color, pointers, scalars, operation), stack

    def losses(self, traced: TracedGraph) -> Losses:
        """The hint losses of one trace, unrolled."""
        real, nodes = traced.graph.nodes, len(traced.graph.nodes)
        spacing, forcing = jax.random.split(jax.random.key(traced.seed))
        positions = jnp.where(real, jax.random.uniform(spacing, (nodes,)), 1).sort()
        inputs = _inputs(traced.graph, positions)
        certain = jax.vmap(_certain)(traced.trace)
        first, true = (jax.tree.map(lambda x, i=i: x[i], certain) for i in (0, slice(1, None)))

        # What is kept takes memory in n³, so a large graph computes it again.
        kept = jax.checkpoint_policies.save_only_these_names(KEPT) if nodes <= 32 else None

        @functools.partial(jax.checkpoint, prevent_cse=False, policy=kept)
        def step(carry: tuple, given: tuple) -> tuple[tuple, Snapshot]:
            logits, stack = self.predict(inputs, *carry)
            truth, forced = given
            hints = jax.tree.map(
                functools.partial(jnp.where, forced), truth, _probabilities(logits)
            )
            return (hints, stack), logits

        forced = jax.random.bernoulli(forcing, self.teacher_forcing, (3 * nodes,))
        _, logits = lax.scan(step, (first, self._empty_stack(nodes)), (true, forced))
        choice = optax.softmax_cross_entropy
        losses = {
            "pointers": choice(logits.pointers, true.pointers).sum(1),
            "colours": choice(logits.color, true.color).mean(1, where=real),
            "scalars": jnp.square(logits.scalars - true.scalars).sum(1),
            "operation": choice(logits.operation, true.operation) * self.variant.operation_hint,
        }
        taken = jnp.arange(3 * nodes) < traced.steps
        return {name: loss.mean(where=taken) for name, loss in losses.items()}

    def begin(self, graph: jraph.GraphsTuple) -> tuple[Inputs, Progress]:
        """What every step reads, and the progress before the first."""
        nodes = graph.nodes.shape[0]
        first, stack = _certain(blank(self.algorithm, nodes, jnp)), self._empty_stack(nodes)
        progress = Progress(first, stack, jnp.full(nodes, -1), jnp.int32(0), jnp.bool(False))
        return _inputs(graph, jnp.arange(nodes) / graph.nodes.sum()), progress

    def step(self, graph: jraph.GraphsTuple, inputs: Inputs, progress: Progress) -> Progress:
        logits, stack = self.predict(inputs, progress.snapshot, progress.stack)
        hints, chosen = _probabilities(logits), logits.pointers.argmax(1)
        if self.rounding:
            hints = hints._replace(pointers=jax.nn.one_hot(chosen, graph.nodes.shape[0]))
        answer, steps = collect(progress.answer, chosen), progress.steps + 1
        return Progress(hints, stack, answer, steps, steps == 3 * graph.nodes.sum())
