"""The paper's MPNN: one round of max-aggregated messages over the complete graph.

Nearly all of a training step is spent here, on n² edges, so two gradients are written by hand.
"""

import functools
from typing import Any, cast

import jax
import jax.numpy as jnp
import jraph
from flax import nnx
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array, Float

from clrs_stack.networks.base import Real, mlp

KEPT = "kept"  # lets a `jax.checkpoint` policy keep what is dear to compute again

Nodes = Float[Array, "nodes features"]
Adjacency = Float[Array, "receivers senders"]
Messages = Float[Array, "receivers senders features"]


@jax.custom_vjp
def _product(x: Float[Array, "edges inputs"], kernel: Float[Array, "inputs outputs"]) -> Array:
    return x @ kernel


def _product_gradients(saved: tuple[Array, Array], grad: Array) -> tuple[Array, Array]:
    x, kernel = saved
    # Autodiff's form has XLA:CPU transpose the large operands, which costs more than the product.
    return grad @ kernel.T, lax.optimization_barrier(jnp.einsum("ei,eo->io", x, grad))


_product.defvjp(lambda *args: (_product(*args), args), _product_gradients)


@jax.custom_vjp
def _strongest(messages: Messages) -> Nodes:
    return messages.max(1)


def _winners(messages: Messages) -> tuple[Nodes, Array]:
    return checkpoint_name((messages.max(1), messages.argmax(1)), KEPT)


def _to_winners(winners: Array, grad: Nodes) -> tuple[Messages]:
    """Autodiff would need the messages again, and would share the gradient among ties."""
    return (jnp.where(jnp.arange(len(grad))[:, None] == winners[:, None], grad[:, None], 0),)


_strongest.defvjp(_winners, _to_winners)


class Processor(nnx.Module):
    """Adjacency is a feature of the edges. A message is an MLP of ReLU(four linear terms)."""

    def __init__(self, features: int, rngs: nnx.Rngs) -> None:
        linear = functools.partial(nnx.Linear, features, features, rngs=rngs)
        self.sender, self.receiver, self.context = linear(), linear(), linear()
        self.edge = nnx.Param(jax.random.normal(rngs.params(), (features,)))
        self.message = mlp(features, features, features, rngs=rngs)
        self.own, self.heard = linear(), linear()
        self.norm = nnx.LayerNorm(features, rngs=rngs)

    def __call__(
        self, real: Real, adjacency: Adjacency, nodes: Nodes, context: Float[Array, " features"]
    ) -> Nodes:
        n = nodes.shape[0]
        first, second = cast(list[Any], self.message.layers[::2])
        # Padding sends what node 0 sends, which changes no maximum, and so needs no mask.
        sent = self.sender(nodes)
        sent = jnp.where(real[:, None], sent, sent[0])
        adjacency = jnp.where(real, adjacency, adjacency[:, :1])
        # Spread over the edges by broadcasting, whose gradient is a sum and not a scatter.
        sent, own = checkpoint_name((sent, self.receiver(nodes) + self.context(context)), KEPT)
        terms = sent + own[:, None] + adjacency[..., None] * self.edge[...]
        receivers, senders = jnp.divmod(jnp.arange(n * n), n)
        sizes = jnp.array([[n], [n * n]])
        graph = jraph.GraphsTuple(nodes, terms.reshape(n * n, -1), receivers, senders, None, *sizes)

        def message(edges: Array, *_: object) -> Array:
            hidden = checkpoint_name(_product(nnx.relu(edges), first.kernel[...]), KEPT)
            return _product(nnx.relu(hidden + first.bias[...]), second.kernel[...])

        def strongest(messages: Array, *_: object) -> Nodes:
            """`segment_max`, for edges that are sorted by receiver, n to each."""
            return _strongest(messages.reshape(n, n, -1)) + second.bias[...]

        return jraph.GraphNetwork(
            update_edge_fn=message,
            update_node_fn=lambda nodes, _, received, __: self.norm(
                nnx.relu(checkpoint_name(self.own(nodes) + self.heard(received), KEPT))
            ),
            aggregate_edges_for_nodes_fn=strongest,
        )(graph).nodes
