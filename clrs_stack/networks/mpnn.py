"""The network of Jürß and Jayalath (2023): encode, process, decode, around a call stack.

No hidden state passes between steps: only the hints, as probabilities, and the stack.
"""

import functools
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import jraph
import optax
from flax import nnx
from jax import lax
from jaxtyping import Array, Bool, Float

from adrnn_jax.base.keys import Bounds, Count
from clrs_stack.networks import base
from clrs_stack.networks.base import Compared, Losses, Progress, Real, TracedGraph, mlp, width
from clrs_stack.networks.calls import Network
from clrs_stack.networks.processor import KEPT, Adjacency, Processor
from clrs_stack.spec import Spec
from clrs_stack.stack import Stack
from clrs_stack.traces import Algorithm, Snapshot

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
    adjacency = square.at[graph.receivers, graph.senders].set(1, mode="drop")
    return Inputs(graph.nodes, position, adjacency)


def _certain(spec: Spec, snapshot: Snapshot) -> Snapshot:
    """True hints, in the form of predicted probabilities."""
    return Snapshot(
        jax.nn.one_hot(snapshot.states, width(spec.states)),
        jax.nn.one_hot(snapshot.pointers, snapshot.states.shape[0]),
        jnp.asarray(snapshot.scalars, float) * TICK,
        jax.nn.one_hot(snapshot.operation, 3),
        jax.nn.one_hot(snapshot.mode, width(spec.modes)),
    )


def _softmax(logits: Array) -> Array:
    return jax.nn.softmax(logits) if logits.size else logits


def _probabilities(logits: Snapshot) -> Snapshot:
    chances = jax.tree.map(_softmax, logits._replace(scalars=None))
    return chances._replace(scalars=logits.scalars, pointers=chances.pointers[:, :-1])


class StackNetwork(Network):
    """The paper's model. It learns its frames, whatever the algorithm declares.

    Args:
        algorithm: the algorithm whose traces it learns.
        features: the width of a node's embedding.
        frame_features: the width of a frame of the stack.
        stack: one stack, one for each node, only the hint of its operation, or not even that.
        position_gain: scales the centred position, so that near nodes differ from the start.
        teacher_forcing: the chance, at each training step, of being given the true hints.
        painting: whether a node's new state may depend on the new pointers. One round of messages
            cannot tell a node that it is the first white neighbour; the pointer's softmax can.
        rounding: whether inference passes on each pointer's likeliest node, and not its chances.
        halting: whether it learns when to stop. If not, it takes 3 steps a node, as in the paper.
        rngs: the random streams for the initial weights.
    """

    most_nodes = 1000  # each of 3n steps has a message for every pair

    def __init__(
        self,
        algorithm: Algorithm,
        *,
        features: Count = 32,
        frame_features: Count = 64,
        stack: Annotated[str, VARIANTS] = "graph",
        teacher_forcing: Annotated[float, Bounds(at_least=0, at_most=1)] = 0.5,
        position_gain: Annotated[float, Bounds(at_least=1)] = 1.0,
        painting: bool = False,
        rounding: bool = False,
        halting: bool = False,
        rngs: nnx.Rngs,
    ) -> None:
        if stack not in VARIANTS:
            raise ValueError(f"model.stack: cannot use {stack!r}; use one of {', '.join(VARIANTS)}")
        super().__init__(algorithm)
        self.variant = nnx.static(VARIANTS[stack])
        self.teacher_forcing, self.frame_features = teacher_forcing, frame_features
        self.position_gain, self.rounding = position_gain, rounding
        spec, variant, states = self.spec, self.variant, width(self.spec.states)
        node_hints = states + len(spec.pointers)
        graph_hints = len(spec.scalars) + 3 + width(spec.modes)
        node_inputs = 1 + node_hints + frame_features * variant.node_stacks
        graph_inputs = (
            graph_hints + 3 * len(spec.comparisons) + frame_features * variant.graph_stack
        )
        self.node_encoder = nnx.Linear(node_inputs, features, rngs=rngs)
        self.graph_encoder = nnx.Linear(graph_inputs, features, rngs=rngs)
        self.processor = Processor(features, rngs)
        self.node_decoder = nnx.Linear(2 * features, node_hints, rngs=rngs)
        self.graph_decoder = nnx.Linear(3 * features, graph_hints, rngs=rngs)
        stacked = variant.graph_stack or variant.node_stacks
        self.writer = mlp(features, features, frame_features, rngs=rngs) if stacked else None
        self.painter = mlp(node_hints, features, states, rngs=rngs) if painting and states else None
        self.halter = mlp(3 * features, features, 1, rngs=rngs) if halting else None

    def _empty_stack(self, nodes: int) -> Stack:
        rows = (nodes,) if self.variant.node_stacks else ()
        return Stack.empty(jnp.zeros((*rows, self.frame_features if self.writer else 0)), nodes)

    def predict(
        self, inputs: Inputs, compared: Compared, hints: Snapshot, stack: Stack
    ) -> tuple[Snapshot, Float[Array, ""], Stack]:
        """Logits of the next hints and of halting, and the stack after the predicted operation.

        A pointer's last logit is for naming no node.
        """
        spec, variant, real = self.spec, self.variant, inputs.real
        position = self.position_gain * (inputs.position[:, None] - 0.5)
        of_nodes = [position, hints.states, hints.pointers.T]
        of_graph = [hints.scalars, hints.operation * variant.operation_hint, hints.mode, compared]
        (of_nodes if variant.node_stacks else of_graph).append(stack.top())
        nodes = self.node_encoder(jnp.concatenate(of_nodes, axis=1))
        context = self.graph_encoder(jnp.concatenate(of_graph))
        processed = self.processor(real, inputs.adjacency, nodes, context)

        both = jnp.concatenate([nodes, processed], axis=1)
        whole = jnp.append(base.pool(both, real), context)
        states, pointers = jnp.split(self.node_decoder(both), [width(spec.states)], axis=1)
        operation, scalars, mode = jnp.split(self.graph_decoder(whole), [3, 3 + len(spec.scalars)])
        none = jnp.where(jnp.array(spec.optional), 0, -1e9)
        pointers = jnp.column_stack([jnp.where(real, pointers.T, -1e9), none])
        if self.painter:
            states += self.painter(jnp.hstack([hints.states, jax.nn.softmax(pointers).T[:-1]]))
        if self.writer:
            frame = self.writer(processed)
            frame = frame if variant.node_stacks else base.pool(frame, real)
            stack = stack.apply(operation.argmax(), frame)
        halt = self.halter(whole)[0] if self.halter else jnp.zeros(())
        return Snapshot(states, pointers, scalars, operation, mode), halt, stack

    def given(self, traced: TracedGraph) -> tuple[Inputs, Snapshot, Bool[Array, " steps"]]:
        """Inputs at random positions, the trace as probabilities, and which steps are forced."""
        steps, nodes = traced.trace.states.shape
        spacing, forcing = jax.random.split(jax.random.key(traced.seed))
        positions = jnp.where(traced.graph.nodes, jax.random.uniform(spacing, (nodes,)), 1).sort()
        certain = jax.vmap(functools.partial(_certain, self.spec))(traced.trace)
        forced = jax.random.bernoulli(forcing, self.teacher_forcing, (steps - 1,))
        return _inputs(traced.graph, positions), certain, forced

    def losses(self, traced: TracedGraph) -> Losses:
        """The hint losses of one trace, unrolled."""
        real, nodes = traced.graph.nodes, len(traced.graph.nodes)
        (inputs, certain, forced), (compared, _) = (
            self.given(traced),
            base.replay(self.spec, traced),
        )
        first, true = (jax.tree.map(lambda x, i=i: x[i], certain) for i in (0, slice(1, None)))

        # What is kept takes memory in n³, so a large graph computes it again.
        kept = jax.checkpoint_policies.save_only_these_names(KEPT) if nodes <= 32 else None

        @functools.partial(jax.checkpoint, prevent_cse=False, policy=kept)
        def step(carry: tuple, given: tuple) -> tuple[tuple, tuple[Snapshot, Array]]:
            truth, forced, compared = given
            logits, halt, stack = self.predict(inputs, compared, *carry)
            either = functools.partial(jnp.where, forced)
            return (jax.tree.map(either, truth, _probabilities(logits)), stack), (logits, halt)

        count = jnp.arange(len(compared)) + 1
        _, (logits, halt) = lax.scan(
            step, (first, self._empty_stack(nodes)), (true, forced, compared)
        )
        pointers = jnp.concatenate([true.pointers, 1 - true.pointers.sum(2, keepdims=True)], 2)
        choice = optax.softmax_cross_entropy
        losses = {
            "pointers": choice(logits.pointers, pointers).sum(1),
            "scalars": jnp.square(logits.scalars - true.scalars).sum(1),
            "operation": choice(logits.operation, true.operation) * self.variant.operation_hint,
        }
        if self.spec.states > 1:
            losses["colours"] = choice(logits.states, true.states).mean(1, where=real)
        if self.spec.modes > 1:
            losses["mode"] = choice(logits.mode, true.mode)
        if self.halter:
            losses["over"] = optax.sigmoid_binary_cross_entropy(halt, count == traced.steps)
        return {name: loss.mean(where=count <= traced.steps) for name, loss in losses.items()}

    def begin(self, graph: jraph.GraphsTuple) -> Progress:
        nodes = graph.nodes.shape[0]
        progress = base.start(self.spec, graph, self._empty_stack(nodes))
        return progress._replace(chances=_certain(self.spec, progress.snapshot))

    def step(self, graph: jraph.GraphsTuple, progress: Progress) -> Progress:
        nodes, n = graph.nodes.shape[0], graph.nodes.sum()
        inputs = _inputs(graph, jnp.arange(nodes) / n)
        compared = base.compare(self.spec, graph, progress.memory, progress.snapshot.pointers)
        logits, halt, stack = self.predict(inputs, compared, progress.chances, progress.stack)
        chances, new = (
            _probabilities(logits),
            jax.tree.map(base.likeliest, logits._replace(scalars=None)),
        )
        pointers = jnp.where(new.pointers < nodes, new.pointers, -1)
        if self.rounding:
            chances = chances._replace(pointers=jax.nn.one_hot(pointers, nodes))
        new = new._replace(pointers=pointers, scalars=logits.scalars / TICK)
        if not self.halter:
            halt = jnp.where(progress.steps + 1 == 3 * n, jnp.inf, -jnp.inf)
        progress = base.advance(self.spec, progress, new, stack, halt, base.has_nan(logits))
        return progress._replace(chances=chances)
