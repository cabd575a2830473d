"""A network whose graph-level stack does not blur as graphs grow.

Built in: a frame names nodes, and a node sees whether the top frame names it; hints are rounded
between steps; a pointer is the first node that says yes; and the table's comparisons and outputs.
Learned: the pointers, the classes, the stack operation, and when the run is over. If the table
declares no frame, the network also learns which nodes to save, from what later steps need.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import jraph
import optax
from flax import nnx
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from adrnn_jax.base.keys import Count
from clrs_stack.networks import base
from clrs_stack.networks.base import (
    NEVER,
    Compared,
    Losses,
    Progress,
    Real,
    TracedGraph,
    mlp,
    width,
)
from clrs_stack.networks.calls import Network
from clrs_stack.spec import apart
from clrs_stack.stack import Stack
from clrs_stack.traces import Algorithm, Snapshot

KEY_BITS = 64

Matches = Float[Array, "nodes slots"]  # 1 where a slot of the top frame names the node
Frame = Int[Array, " slots"]  # its nodes; on the stack, its classes follow them
Shared = Float[Array, " features"]  # what all nodes see: comparisons, and the top frame's classes


class Decision(NamedTuple):
    """Logits."""

    pointers: Float[Array, "nodes pointers"]
    operation: Float[Array, "3"]
    mode: Float[Array, " modes"]
    halt: Float[Array, ""]


class Move(NamedTuple):
    snapshot: Snapshot
    frame: Frame
    halt: Float[Array, ""]
    nan: Bool[Array, ""]


def node_keys(nodes: int) -> Float[Array, "nodes bits"]:
    """Random signs, by which a frame names a node while the choice of it needs a gradient."""
    seeds = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(0), jnp.arange(nodes))
    return jax.vmap(lambda seed: jax.random.rademacher(seed, (KEY_BITS,), jnp.float32))(seeds)


def _straight_through(hard: Array, soft: Array) -> Array:
    return hard + (soft - lax.stop_gradient(soft))


def _for_all(nodes: int, x: Float[Array, " features"]) -> Float[Array, "nodes features"]:
    return jnp.broadcast_to(x, (nodes, len(x)))


def _tops(operations: Int[Array, " steps"], frames: Array, bottom: Array, capacity: int) -> Array:
    """The top of a stack before each of these operations."""
    empty = Stack.empty(bottom, capacity)
    return lax.scan(lambda stack, x: (stack.apply(*x), stack.top()), empty, (operations, frames))[1]


class ExactNetwork(Network):
    """Decides the pointers, the mode and the operation, then the nodes' states, then a frame.

    Args:
        algorithm: the algorithm whose traces it learns.
        features: the width of a node's embedding.
        message_features: the width of what an edge carries, which sets the cost on dense graphs.
        slots: the number of nodes in a frame, if the algorithm declares none.
        rngs: the random streams for the initial weights.
    """

    def __init__(
        self,
        algorithm: Algorithm,
        *,
        features: Count = 32,
        message_features: Count = 4,
        slots: Count = 2,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(algorithm)
        spec = self.spec
        self.slots = slots if spec.frame is None else len(spec.frame)
        moves = len(spec.pointers) + 3 + width(spec.modes)
        hints, heard = width(spec.states) + moves, message_features * (1 + spec.replies)
        saved = sum(spec.graph_classes[name].classes for name in spec.frame_classes)
        inputs = hints + self.slots + 3 * len(spec.comparisons) + saved
        self.encoder = mlp(inputs, features, features, rngs=rngs)
        self.message = nnx.Linear(features, heard, rngs=rngs)
        self.update = mlp(features + heard, features, features, rngs=rngs)
        self.context = mlp(features, features, features, rngs=rngs)
        self.pointer = mlp(features, features, len(spec.pointers), rngs=rngs)
        self.control = nnx.Linear(features, 3 + width(spec.modes) + 1, rngs=rngs)
        self.painter = (
            mlp(hints + moves, features, spec.states, rngs=rngs) if spec.states > 1 else None
        )
        zeros = nnx.initializers.zeros
        self.writer = (
            nnx.Linear(hints, slots, kernel_init=zeros, rngs=rngs) if spec.frame is None else None
        )
        self.zero_stack = False  # an ablation: read every frame as naming nothing

    def _moves(self, snapshot: Snapshot) -> Float[Array, "nodes features"]:
        """For each node, which pointers name it, the stack operation and the mode."""
        nodes = snapshot.states.shape[0]
        classes = (snapshot.operation, 3), (snapshot.mode, width(self.spec.modes))
        shared = (_for_all(nodes, jax.nn.one_hot(*pair)) for pair in classes)
        return jnp.hstack([snapshot.pointers == jnp.arange(nodes)[:, None], *shared])

    def _features(self, snapshot: Snapshot) -> Float[Array, "nodes features"]:
        states = jax.nn.one_hot(snapshot.states, width(self.spec.states))
        return jnp.hstack([states, self._moves(snapshot)])

    def _saved(self, last: Snapshot) -> Int[Array, " classes"]:
        """The classes that a push after this snapshot saves."""
        hints = apart(self.spec.graph_classes, last.mode)
        return jnp.array([hints[name] for name in self.spec.frame_classes], jnp.int32)

    def _shared(self, compared: Compared, saved: Int[Array, " classes"]) -> Shared:
        counts = (self.spec.graph_classes[name].classes for name in self.spec.frame_classes)
        codes = (jax.nn.one_hot(*pair) for pair in zip(saved, counts, strict=True))
        return jnp.hstack([compared, *(code * (not self.zero_stack) for code in codes)])

    def seen(self, graph: jraph.GraphsTuple, progress: Progress) -> tuple[Frame, Shared]:
        """All that a step reads beside the last snapshot."""
        top = progress.stack.top()
        compared = base.compare(self.spec, graph, progress.memory, progress.snapshot.pointers)
        return top[: self.slots], self._shared(compared, top[self.slots :])

    def decide(
        self, graph: jraph.GraphsTuple, last: Snapshot, matches: Matches, shared: Shared
    ) -> Decision:
        given = matches * (not self.zero_stack), _for_all(matches.shape[0], shared)
        nodes = self.encoder(jnp.hstack([self._features(last), *given]))
        says = jnp.split(self.message(nodes), 1 + self.spec.replies, axis=1)

        def update(says: list[Array], sent: list[Array], received: list[Array], _: None) -> Array:
            heard = (jnp.maximum(x, 0) for x in (received[0], *sent[1:]))  # which clears -inf too
            return self.update(jnp.hstack([nodes, *heard]))

        nodes = jraph.GraphNetwork(
            update_edge_fn=lambda edge, sender, receiver, _: [sender[0], *receiver[1:]],
            update_node_fn=update,
            aggregate_edges_for_nodes_fn=jraph.segment_max,
        )(graph._replace(nodes=says, globals=None)).nodes
        context = self.context(base.pool(nodes, graph.nodes))
        control = self.control(nnx.relu(context))
        return Decision(self.pointer(nodes + context), control[:3], control[3:-1], control[-1])

    def paint(self, last: Snapshot, new: Snapshot) -> Float[Array, "nodes states"]:
        """Logits of the new states, from the last hints and all the other new ones."""
        inputs = jnp.hstack([self._features(last), self._moves(new)])
        return self.painter(inputs) if self.painter else inputs[:, :0]

    def _scores(self, snapshot: Snapshot, real: Real) -> Float[Array, "slots nodes"]:
        """A slot of a learned frame takes the node that scores highest."""
        assert self.writer
        return jnp.where(real[:, None], self.writer(self._features(snapshot)), -jnp.inf).T

    def _places(
        self, graph: jraph.GraphsTuple, last: Snapshot, matches: Matches, named_at: Array
    ) -> Int[Array, "nodes pointers"]:
        """Where each node stands in each pointer's order, or NEVER if it may not be chosen."""
        nodes, ordered = graph.nodes.shape[0], jnp.array(self.spec.ordered)
        places = jnp.broadcast_to(jnp.arange(nodes)[:, None], (nodes, len(ordered)))
        if self.spec.order is not None:
            near = named = (last.pointers == places).any(1) | (matches > 0.5).any(1)
            pairs = (graph.senders, graph.receivers), (graph.receivers, graph.senders)
            for speakers, hearers in pairs[: 1 + self.spec.replies]:
                near = near.at[hearers].max(named[speakers], mode="drop")
            places = jnp.where(ordered, jnp.where(near, named_at, NEVER)[:, None], places)
        return jnp.where(graph.nodes[:, None], places, NEVER)

    def _true_matches(self, traced: TracedGraph, last: Snapshot, true: Snapshot) -> Matches:
        """At each step, when the stack follows the true operations."""
        steps, nodes = true.states.shape
        if self.spec.frame is not None:
            frames = jax.nn.one_hot(last.pointers[:, list(self.spec.frame)], nodes)
        else:
            scores = jax.vmap(self._scores, (0, None))(true, traced.graph.nodes)
            # Gumbel noise makes the writer's choice a sample, so that it tries every node.
            noise = jax.random.gumbel(jax.random.key(traced.seed), (steps, self.slots, nodes))
            chosen = jax.nn.one_hot((scores + noise).argmax(2), nodes)
            frames = _straight_through(chosen, jax.nn.softmax(scores)) @ node_keys(nodes)
        tops = _tops(true.operation, frames, jnp.zeros(frames.shape[1:]), nodes)
        if self.spec.frame is not None:
            return tops.swapaxes(1, 2)
        likeness = node_keys(nodes) @ tops.swapaxes(1, 2) / KEY_BITS
        return _straight_through(likeness > 0.9, likeness)

    def losses(self, traced: TracedGraph) -> Losses:
        """Every step of one trace at once, under full teacher forcing."""
        graph, (compared, memory) = traced.graph, base.replay(self.spec, traced)
        last = jax.tree.map(lambda x: x[:-1], traced.trace)
        true = jax.tree.map(lambda x: x[1:], traced.trace)
        matches, step = self._true_matches(traced, last, true), jnp.arange(len(compared)) + 1
        saved = jax.vmap(self._saved)(last)
        if self.spec.frame_classes:
            saved = _tops(true.operation, saved, jnp.full_like(saved[0], -1), len(graph.nodes))
        shared = jax.vmap(self._shared)(compared, saved)
        decision = jax.vmap(self.decide, (None, 0, 0, 0))(graph, last, matches, shared)

        # Nodes before the right one must say no. Those after it may say what they like.
        places = jax.vmap(self._places, (None, 0, 0, None))(graph, last, matches, memory.named_at)
        right = true.pointers[:, None] == jnp.arange(len(graph.nodes))[:, None]
        asked = places <= places.min(1, keepdims=True, where=right, initial=NEVER - 1)
        yes_or_no = optax.sigmoid_binary_cross_entropy(decision.pointers, right)

        def choice(logits: Array, labels: Array) -> Array:
            return optax.softmax_cross_entropy(logits, jax.nn.one_hot(labels, logits.shape[-1]))

        losses = {
            "pointers": yes_or_no.sum((1, 2), where=asked),
            "operation": choice(decision.operation, true.operation),
            "over": optax.sigmoid_binary_cross_entropy(decision.halt, step == traced.steps),
        }
        if self.painter:
            painted = jax.vmap(self.paint)(last, true)
            losses["colours"] = choice(painted, true.states).sum(1, where=graph.nodes)
        if self.spec.modes > 1:
            losses["mode"] = choice(decision.mode, true.mode)
        return {name: loss.mean(where=step <= traced.steps) for name, loss in losses.items()}

    def move(
        self,
        graph: jraph.GraphsTuple,
        last: Snapshot,
        top: Frame,
        shared: Shared,
        named_at: Int[Array, " nodes"],
    ) -> Move:
        """One step of inference, with every choice rounded."""
        nodes = jnp.arange(graph.nodes.shape[0])[:, None]
        matches = jnp.float32((top == nodes) & (not self.zero_stack))
        decision = self.decide(graph, last, matches, shared)
        places = self._places(graph, last, matches, named_at)
        places = jnp.where(decision.pointers > 0, places, NEVER)
        new = last._replace(
            pointers=jnp.where(places.min(0) < NEVER, places.argmin(0), -1),
            operation=decision.operation.argmax(),
            mode=base.likeliest(decision.mode),
        )
        new = new._replace(states=base.likeliest(painted := self.paint(last, new)))
        if self.spec.frame is None:
            frame = (scores := self._scores(new, graph.nodes)).argmax(1)
        else:
            frame = scores = last.pointers[jnp.array(self.spec.frame, int)]
        return Move(new, frame, decision.halt, base.has_nan((decision, painted, scores)))

    def commit(self, progress: Progress, move: Move) -> Progress:
        frame = jnp.append(move.frame, self._saved(progress.snapshot))
        stack = progress.stack.apply(move.snapshot.operation, frame)
        return base.advance(self.spec, progress, move.snapshot, stack, move.halt, move.nan)

    def begin(self, graph: jraph.GraphsTuple) -> Progress:
        bottom = jnp.full(self.slots + len(self.spec.frame_classes), -1, jnp.int32)
        return base.start(self.spec, graph, Stack.empty(bottom, graph.nodes.shape[0]))

    def step(self, graph: jraph.GraphsTuple, progress: Progress) -> Progress:
        seen, named_at = self.seen(graph, progress), progress.memory.named_at
        return self.commit(progress, self.move(graph, progress.snapshot, *seen, named_at))
