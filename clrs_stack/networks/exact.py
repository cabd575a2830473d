"""A network whose graph-level stack does not blur as graphs grow.

Built in: each node has a random ±1 key, a frame holds keys, and a node sees whether the top frame
matches its own; hints are rounded between steps; a pointer is the first node that says yes.
Learned: the pointers, the colours, the stack operation, whose key goes into a frame, and when the
search is over. Nothing labels the frames: the writer learns from what later steps need.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import jraph
import optax
from flax import nnx
from jax import lax
from jaxtyping import Array, Float

from clrs_stack.networks.base import Losses, Progress, Real, TracedGraph, collect, mlp, pool
from clrs_stack.stack import Stack
from clrs_stack.traces import COLOURS, Algorithm, Snapshot, blank

KEY_BITS = 64

Keys = Float[Array, "nodes bits"]
Frame = Float[Array, "slots bits"]


class Decision(NamedTuple):
    """Logits."""

    pointers: Float[Array, "nodes pointers"]
    operation: Float[Array, "3"]
    halt: Float[Array, ""]


def node_keys(nodes: int) -> Keys:
    """Node i has the same key in every graph, however it is padded."""
    seeds = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(0), jnp.arange(nodes))
    return jax.vmap(lambda seed: jax.random.rademacher(seed, (KEY_BITS,), jnp.float32))(seeds)


def _straight_through(hard: Array, soft: Array) -> Array:
    return hard + (soft - lax.stop_gradient(soft))


def _moves(snapshot: Snapshot) -> Float[Array, "nodes features"]:
    """For each node, which pointers name it, and the stack operation."""
    nodes = snapshot.color.shape[0]
    operation = jnp.broadcast_to(jax.nn.one_hot(snapshot.operation, 3), (nodes, 3))
    return jnp.concatenate([jax.nn.one_hot(snapshot.pointers, nodes).T, operation], axis=1)


def _features(snapshot: Snapshot) -> Float[Array, "nodes features"]:
    return jnp.concatenate([jax.nn.one_hot(snapshot.color, COLOURS), _moves(snapshot)], axis=1)


class ExactNetwork(nnx.Module):
    """Decides the pointers and the operation, then recolours, then writes a frame.

    Args:
        features: width of the node embeddings.
        message_features: width of what an edge carries, which sets the cost on dense graphs.
        slots: keys in a frame.
    """

    def __init__(
        self,
        algorithm: Algorithm,
        *,
        features: int,
        message_features: int,
        slots: int,
        rngs: nnx.Rngs,
    ) -> None:
        pointers = len(algorithm.pointers)
        moves = pointers + 3
        hints = COLOURS + moves
        self.encoder = mlp(hints + slots, features, features, rngs=rngs)
        self.message = nnx.Linear(features, message_features, rngs=rngs)
        self.update = mlp(features + message_features, features, features, rngs=rngs)
        self.context = mlp(features, features, features, rngs=rngs)
        self.pointer = mlp(features, features, pointers, rngs=rngs)
        self.control = nnx.Linear(features, 3 + 1, rngs=rngs)
        self.painter = mlp(hints + moves, features, COLOURS, rngs=rngs)
        self.writer = nnx.Linear(hints, slots, kernel_init=nnx.initializers.zeros, rngs=rngs)
        self.algorithm = nnx.static(algorithm)
        self.slots = slots
        self.zero_stack = False  # an ablation: read every frame as zeros

    def decide(self, graph: jraph.GraphsTuple, last: Snapshot, top: Frame, keys: Keys) -> Decision:
        likeness = keys @ (top * (not self.zero_stack)).T / KEY_BITS
        matches = _straight_through(likeness > 0.9, likeness)
        nodes = self.encoder(jnp.concatenate([_features(last), matches], axis=1))
        nodes, _ = jraph.GraphNetwork(
            update_edge_fn=lambda edge, sender, receiver, _: sender[1],
            update_node_fn=lambda node, sent, received, _: (
                self.update(jnp.concatenate([node[0], jnp.maximum(received, 0)], axis=1)),
                node[1],
            ),
            aggregate_edges_for_nodes_fn=jraph.segment_max,  # the ReLU above clears its -inf
        )(graph._replace(nodes=(nodes, self.message(nodes)))).nodes
        context = self.context(pool(nodes, graph.nodes))
        control = self.control(nnx.relu(context))
        return Decision(self.pointer(nodes + context), control[:3], control[3])

    def paint(self, last: Snapshot, new: Snapshot) -> Float[Array, "nodes colours"]:
        """Logits of the new colours, from the last hints and the new pointers and operation."""
        return self.painter(jnp.concatenate([_features(last), _moves(new)], axis=1))

    def write(self, snapshot: Snapshot, real: Real, keys: Keys, noise: Array | float) -> Frame:
        """In each slot, the key of the node that scores highest."""
        scores = jnp.where(real[:, None], self.writer(_features(snapshot)), -jnp.inf).T
        chosen = jax.nn.one_hot((scores + noise).argmax(1), real.shape[0])
        return _straight_through(chosen, jax.nn.softmax(scores)) @ keys

    def losses(self, traced: TracedGraph) -> Losses:
        """Every step of one trace at once, under full teacher forcing."""
        graph, real, nodes = traced.graph, traced.graph.nodes, len(traced.graph.nodes)
        last = jax.tree.map(lambda x: x[:-1], traced.trace)
        true = jax.tree.map(lambda x: x[1:], traced.trace)
        keys, step = node_keys(nodes), jnp.arange(3 * nodes) + 1

        # Gumbel noise makes the writer's choice a sample, so that it tries every node.
        noise = jax.random.gumbel(jax.random.key(traced.seed), (3 * nodes, self.slots, nodes))
        frames = jax.vmap(self.write, (0, None, None, 0))(true, real, keys, noise)
        _, tops = lax.scan(
            lambda stack, move: (stack.apply(*move), stack.top()),
            Stack.empty(jnp.zeros((self.slots, KEY_BITS)), nodes),
            (true.operation, frames),
        )
        decision = jax.vmap(self.decide, (None, 0, 0, None))(graph, last, tops, keys)
        colours = jax.vmap(self.paint)(last, true)

        # Nodes before the right one must say no. Those after it may say what they like.
        ahead = true.pointers[:, None] - jnp.arange(nodes)[:, None]
        yes_or_no = optax.sigmoid_binary_cross_entropy(decision.pointers, ahead == 0)
        choice = optax.softmax_cross_entropy_with_integer_labels
        losses = {
            "pointers": yes_or_no.sum((1, 2), where=ahead >= 0),
            "colours": choice(colours, true.color).sum(1, where=real),
            "operation": choice(decision.operation, true.operation),
            "over": optax.sigmoid_binary_cross_entropy(decision.halt, step == traced.steps),
        }
        return {name: loss.mean(where=step <= traced.steps) for name, loss in losses.items()}

    def begin(self, graph: jraph.GraphsTuple) -> tuple[Keys, Progress]:
        """What every step reads, and the progress before the first."""
        nodes = graph.nodes.shape[0]
        stack = Stack.empty(jnp.zeros((self.slots, KEY_BITS)), nodes)
        first = blank(self.algorithm, nodes, jnp)
        progress = Progress(first, stack, jnp.full(nodes, -1), jnp.int32(0), jnp.bool(False))
        return node_keys(nodes), progress

    def step(self, graph: jraph.GraphsTuple, keys: Keys, progress: Progress) -> Progress:
        last, stack, real = progress.snapshot, progress.stack, graph.nodes
        decision = self.decide(graph, last, stack.top(), keys)
        yes = (decision.pointers > 0) & real[:, None]
        pointers = jnp.where(yes.any(0), yes.argmax(0), -1)
        new = last._replace(pointers=pointers, operation=decision.operation.argmax())
        new = new._replace(color=self.paint(last, new).argmax(1))
        stack = stack.apply(new.operation, self.write(new, real, keys, 0.0))
        answer = collect(progress.answer, pointers)
        return Progress(new, stack, answer, progress.steps + 1, decision.halt > 0)
