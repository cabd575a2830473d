"""Which score each row of a state or an output belongs to, and so with which it stops."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PyTree

from adrnn_jax.halting.sharding import anywhere, sharding_of, where

Mask = Bool[Array, "batch *_positions"]  # False for padding
Ids = Int[Array, " rows"]  # the number of each row's graph
Rows = Int[Array, "*batch some"]

# A leaf has a row for each of these. `Ids` say it row by row. None leaves it to the leaf's shape,
# so a caller's None must pass `check_declared` or a cell's `check_state_per` first.
Per = str | Ids | None
LEADING_AXES = {"batch": 0, "example": 1, "position": None}  # of the scores', which the leaf has


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Segments:
    """Rows that belong to graphs, as the nodes of a `jraph.batch` do.

    Attributes:
        ids: for each row, the number of its graph.
        count: how many graphs there are. It is static.
    """

    ids: Ids
    count: int = dataclasses.field(metadata={"static": True})

    def sum(self, x: Float[Array, "rows *rest"]) -> Float[Array, "graphs *rest"]:
        """The sum over each graph's rows."""
        return jax.ops.segment_sum(x, self.ids, self.count)

    def max(self, x: Float[Array, "rows *rest"]) -> Float[Array, "graphs *rest"]:
        """The maximum over each graph's rows, or zero for a graph without any."""
        empty = self.sum(jnp.ones_like(self.ids)) == 0
        return jnp.where(spread(empty, x), 0, jax.ops.segment_max(x, self.ids, self.count))


class Layout(NamedTuple):
    """The padding of a batch, and a `Per` for each subtree of its state and of its output."""

    mask: Mask | None = None
    state: PyTree = None
    output: PyTree = None


PLAIN = Layout()


def map_per(function: Callable[..., Any], per: PyTree, *trees: PyTree) -> PyTree:
    """`function(per, *leaves)` at each leaf, where `per` is a prefix of the trees."""

    def subtree(per: Per, *subtrees: PyTree) -> PyTree:
        return jax.tree.map(lambda *leaves: function(per, *leaves), *subtrees)

    return jax.tree.map(subtree, per, *trees, is_leaf=lambda x: x is None)


def by_segments(per: PyTree, ids: Ids | None) -> PyTree:
    """`per`, for a batch whose positions are rows with these `ids`."""

    def one(per: Per) -> Per:
        return ids if per is None or (isinstance(per, str) and per == "position") else per

    return jax.tree.map(one, per, is_leaf=lambda x: x is None)


def spread(values: Array, like: Array) -> Array:
    """`values`, ready to broadcast over the further axes of `like`."""
    return jnp.expand_dims(values, range(values.ndim, like.ndim))


def common_axes(mask: Array, leaf: Any) -> int:
    pairs = enumerate(zip(mask.shape, leaf.shape, strict=False))
    return next((axis for axis, (a, b) in pairs if a != b), min(mask.ndim, leaf.ndim))


def is_raw_key(x: Any) -> bool:
    return (x.shape, x.dtype) == ((2,), jnp.uint32)


def refuse_guess(argument: str, leaf: Any) -> NoReturn:
    raise ValueError(
        f"the shape {leaf.shape} does not show what this leaf has a row for; set {argument} to "
        '"position", "example" or "batch", or to a tree of those'
    )


def check_declared(
    argument: str, per: PyTree, tree: PyTree, rows: Any, segments: bool, lone: bool = True
) -> None:
    """Refuse each undeclared leaf whose meaning could change with a size that agrees by chance.

    The batch always comes first, so the doubt is about the further axes of `rows`, or with
    `segments`, about the first. It is lifted for the only such array of a tree, if `lone`.
    """

    def doubtful(x: Any) -> bool:
        return x.ndim > 0 if segments else min(x.ndim, rows.ndim) > 1

    lone = lone and sum(map(doubtful, jax.tree.leaves(tree))) == 1

    def check(per: Per, x: Any) -> None:
        unsure = doubtful(x) and not (lone and common_axes(rows, x) == rows.ndim)
        if per is None and (unsure or (is_raw_key(x) and rows.shape[0] == 2)):
            refuse_guess(argument, x)

    map_per(check, per, tree)


def leading_shape(per: Per, scores: Array, leaf: Any) -> tuple[int, ...]:
    """How the shape of such a leaf starts. A scalar always belongs to the whole batch."""
    if per is None or not leaf.ndim:
        return scores.shape[: common_axes(scores, leaf)]
    if not isinstance(per, str):
        return per.shape
    if per not in LEADING_AXES:
        raise ValueError(f"a leaf is per {', '.join(map(repr, LEADING_AXES))}, and not {per!r}")
    return scores.shape[: LEADING_AXES[per]]


def for_rows(per: Per, values: Array, leaf: Any) -> Array:
    """Each row's entry of `values`. A row that spans several entries of a mask takes their any."""
    if per is not None and not isinstance(per, str) and leaf.ndim:
        options = {"mode": "fill", "fill_value": 0, "wrap_negative_indices": False}
        return values.at[per].get(**options, out_sharding=sharding_of(per))  # type: ignore[arg-type]
    axes = len(leading_shape(per, values, leaf))
    if axes == values.ndim:
        return values
    return values.any(tuple(range(axes, values.ndim))) if axes else anywhere(values)


def select(mask: Mask, chosen: Any, other: Any, per: PyTree = None) -> Any:
    """`jnp.where` over pytrees."""

    def choose(per: Per, new: Array, old: Array) -> Array:
        return where(spread(for_rows(per, mask, old), old), new, old)

    return map_per(choose, per, chosen, other)


def zero_padding(mask: Mask | None, tree: PyTree, per: PyTree = None) -> PyTree:
    return tree if mask is None else select(mask, tree, jax.tree.map(jnp.zeros_like, tree), per)


def take(tree: PyTree, rows: Rows) -> PyTree:
    """These examples, or these tokens of each example. No row is named twice."""

    def one(x: Array, rows: Array) -> Array:
        return x.at[rows].get(unique_indices=True)

    return jax.tree.map(lambda x: (jax.vmap(one) if rows.ndim > 1 else one)(x, rows), tree)


def put(tree: PyTree, rows: Rows, some: PyTree) -> PyTree:
    """`tree`, with `some` in place of what `take` takes."""

    def one(x: Array, new: Array, rows: Array) -> Array:
        return x.at[rows].set(new, unique_indices=True)

    each = jax.vmap(one) if rows.ndim > 1 else one
    return jax.tree.map(lambda x, new: each(x, new, rows), tree, some)
