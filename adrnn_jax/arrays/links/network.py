"""A network whose cell is given the links of its input, with their features."""

import collections
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jaxtyping import Array, Int

from adrnn_jax.arrays.links.layout import Column, LinkLayout, Tables
from adrnn_jax.base.drivers import choose_driver
from adrnn_jax.halting.step import Cap, Mask
from adrnn_jax.halting.stream import Answers
from adrnn_jax.layers.neighbourhoods import Edges, Lattice, Links, Outline
from adrnn_jax.supervised.curriculum import Batch
from adrnn_jax.supervised.network import Network
from adrnn_jax.training.objective import Grade

DIRECTIONS = {
    1: ("from the left", "from the right"),
    2: ("from above", "from below", "from the left", "from the right"),
    3: (
        "from the front",
        "from behind",
        "from above",
        "from below",
        "from the left",
        "from the right",
    ),
}
POSITIONS_AT_ONCE = 2**13
EMBEDDING = 16  # channels


class Amount(NamedTuple):
    """A feature that is (what its `name` says − shift) / scale."""

    name: str
    shift: float = 0.0
    scale: float = 1.0


class Names(NamedTuple):
    """Of the features that `Features` makes, in its order."""

    flags: list[str]
    amounts: list[Amount]
    link_flags: list[str]
    link_amounts: list[Amount]


def _flags(columns: Sequence[Column], table: Array) -> Array:
    found = [table[..., i, None] == np.float32(x.codes) for i, x in enumerate(columns)]
    return jnp.concatenate([table[..., :0], *found], -1)


def _amounts(columns: Sequence[Column], table: Array) -> list[Array]:
    scaled = ((table[..., i, None] - x.shift) / x.scale for i, x in enumerate(columns))
    return [amount for amount, x in zip(scaled, columns, strict=True) if not x.symbols]


def _named(prefix: str, columns: Sequence[Column]) -> tuple[list[str], list[Amount]]:
    names = [prefix + ("feature " * x.name.isdigit()) + x.name for x in columns]
    pairs = list(zip(names, columns, strict=True))
    flags = [f"{name} = {symbol}" for name, x in pairs for symbol in x.symbols]
    return flags, [Amount(name, x.shift, x.scale) for name, x in pairs if not x.symbols]


class Features(nnx.Module):
    """The stem, which learns nothing: flags for the symbols, and amounts in units near 1.

    A link has those of its edge, its sender and its receiver. With `derived` it also has the
    logarithms and the ratios of its edge's positive amounts, and how far its ends' amounts differ,
    and its direction may change its cost.
    """

    def __init__(self, layout: LinkLayout, derived: bool) -> None:
        self.layout, self.derived = nnx.static(layout), derived

    @property
    def _positive(self) -> list[int]:
        amounts = [x for x in self.layout.edges if not x.symbols]
        return [i for i, x in enumerate(amounts) if x.positive and self.derived]

    @property
    def names(self) -> Names:
        layout, one = self.layout, Amount("1")
        directions = ["along an edge", "against an edge"][: 1 + layout.directed]
        directions = directions if layout.is_graph else list(DIRECTIONS[layout.axes])
        flags, amounts = _named("", layout.nodes)
        edge, sender, receiver = (
            _named(prefix, columns)
            for prefix, columns in [
                ("", layout.edges),
                ("sender's ", layout.nodes),
                ("receiver's ", layout.nodes),
            ]
        )
        positive = [edge[1][i] for i in self._positive]
        derived = [Amount(f"log {x.name}", math.log(x.scale)) for x in positive]
        derived += [
            Amount(f"{x.name} / {y.name}", 0, x.scale / y.scale)
            for x, y in itertools.permutations(positive, 2)
        ]
        derived += [Amount(f"|change of {x.name}|", 0, x.scale) for x in amounts if self.derived]
        ends = [f"no link {x}" for x in directions] if layout.is_graph else ["at the border"]
        return Names(
            [*(flags or ["anywhere"]), *ends],
            [one, *amounts],
            [*directions, *edge[0], *sender[0], *receiver[0]],
            [one, *edge[1], *sender[1], *receiver[1], *derived],
        )

    @property
    def outline(self) -> Outline:
        layout, names = self.layout, self.names
        directions = 1 + layout.directed if layout.is_graph else 2 * layout.axes
        shares = [share for x in layout.nodes for share in x.shares] or [1.0]
        shares += [0.5] * (len(names.flags) - len(shares))
        # A cost that is too high for any path has no gradient, so directions share theirs at first.
        free = [False] + [self.derived] * (directions - 1)
        for column in (*layout.edges, *layout.nodes, *layout.nodes):
            free += (bool(i != np.argmax(column.shares)) for i in range(len(column.shares)))
        return Outline(directions, tuple(shares), tuple(free), len(names.link_amounts))

    @property
    def features(self) -> int:
        return len(self.names.flags) + len(self.names.amounts)

    def __call__(self, x: Any, mask: Mask | None = None) -> tuple[Array, Links]:
        layout, graph = self.layout, isinstance(x, Tables)
        nodes = jnp.asarray(x.nodes if graph else x, jnp.float32)
        nodes = nodes[..., None] if nodes.ndim == 1 + layout.axes else nodes
        ones = jnp.ones((*nodes.shape[:-1], 1))
        inside = ones if mask is None else ones * mask[..., None]
        around: Lattice | Edges = Lattice()
        if graph:
            ways = 1 + layout.directed
            around = Edges((x.senders, x.receivers)[:ways], (x.receivers, x.senders)[:ways])
            real, edges = [x.senders[..., None] < nodes.shape[1]] * ways, jnp.float32(x.edges)
            ends = [n == 0 for n in around.gather("sum", list(map(jnp.float32, real)), nodes)]
        else:
            real, edges = [n * inside > 0 for n in around.at_senders(inside)], nodes[..., :0]
            ends = [~jnp.all(jnp.stack(real), 0)]
        flags, amounts = _flags(layout.nodes, nodes), _amounts(layout.nodes, nodes)
        edge_flags, edge_amounts = _flags(layout.edges, edges), _amounts(layout.edges, edges)
        positive = [jnp.maximum(edge_amounts[i], 1e-20) for i in self._positive]
        derived = [
            *map(jnp.log, positive),
            *(a / b for a, b in itertools.permutations(positive, 2)),
        ]
        own, features = jnp.concatenate([flags, *amounts], -1), []
        for way, pair in enumerate(
            zip(around.at_senders(own), around.at_receivers(own), strict=True)
        ):
            (from_flags, sent), (to_flags, received) = (
                jnp.split(a, [flags.shape[-1]], -1) for a in pair
            )
            one, change = jnp.ones_like(real[way], float), [abs(sent - received)] * self.derived
            parts = [one * (np.arange(len(real)) == way), edge_flags, from_flags, to_flags]
            parts += [one, *edge_amounts, sent, received, *derived, *change]
            features.append(jnp.where(real[way], jnp.concatenate(parts, -1), 0))
        h0 = jnp.concatenate([flags if flags.shape[-1] else ones, *ends, ones, *amounts], -1)
        known = _known(layout.nodes, flags, inside > 0) & _known(layout.edges, edge_flags, real[0])
        return jnp.where(known.reshape(-1, *[1] * (h0.ndim - 1)), h0, jnp.nan), Links(
            around, features, real
        )


def _known(columns: Sequence[Column], flags: Array, real: Array) -> Array:
    """Whether an example has no unknown symbol. One that has becomes NaN, and never halts."""
    found = flags.sum(-1, keepdims=True) == sum(bool(x.symbols) for x in columns)
    return (found | ~real).all(range(1, flags.ndim))


class LinkedNetwork(Network):
    """For classes. It takes a batch of `Tables`, or of positions with their channels last."""

    stem: Any

    def __init__(self, stem: Features, layer: Any, readout: Any, rngs: nnx.Rngs) -> None:
        super().__init__(stem, layer, readout)  # type: ignore[arg-type]
        if stem.layout.classes:
            self.embedding = nnx.Linear(
                stem.features, EMBEDDING, kernel_init=nnx.initializers.he_normal(), rngs=rngs
            )
        if stem.layout.per == "edge":
            width, outline = layer.cell.features, stem.outline
            inputs = 2 * width + len(outline.link_flags) + outline.link_amounts
            self.of_ends = nnx.Linear(inputs, width, rngs=rngs)

    def encode(self, x: Any, mask: Mask | None = None) -> Array:
        h0, shares = self.stem(x, mask)[0], self.stem.outline.flags
        if not self.stem.layout.classes:
            return h0
        # So that a rare flag, such as a source's, weighs as much as a common one.
        weights = np.pad(
            np.float32(shares) ** -0.5, (0, h0.shape[-1] - len(shares)), constant_values=1
        )
        return nnx.relu(self.embedding(h0 * weights))

    def context(self, x: Any, mask: Mask | None = None) -> tuple[Links]:
        return (self.stem(x, mask)[1],)

    def _for_head(self, output: Array, links: Links) -> Array:
        if self.stem.layout.per != "edge":
            return output
        ends = links.around.at_senders(output)[0], links.around.at_receivers(output)[0]
        return nnx.relu(self.of_ends(jnp.concatenate([*ends, links.features[0]], -1)))

    def read(self, output: Array, h0: Array, links: Links, mask: Mask | None) -> Array:
        """The answer that the cell's output gives."""
        return self.readout(self._for_head(output, links), mask)

    def grade(self, output: Array, batch: Batch) -> Grade:
        (links,) = self.context(batch["x"], batch.get("mask"))
        return self.readout.grade(self._for_head(output, links), batch, False)

    def __call__(self, x: Any, *, mask: Mask | None = None, **options: Any) -> Any:
        with self.in_its_precision():
            h0, (links,) = self.encode(x, mask), self.context(x, mask)
            options.setdefault("max_steps", self.step_limit(h0.shape[1:]))
            out = self.layer(h0, links, mask=mask, **options)
            return out._replace(output=self.read(out.output, h0, links, mask))


def padded(x: Tables, nodes: int, edges: int) -> Tables:
    def to(length: int, array: np.ndarray, fill: int = 0) -> np.ndarray:
        spare = np.full((length - len(array), *array.shape[1:]), fill, array.dtype)
        return np.concatenate([array, spare])

    return Tables(to(nodes, x.nodes), to(edges, x.edges), *(to(edges, i, nodes) for i in x[2:]))


def stacked(xs: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *xs)


def _bucket(x: Any) -> tuple[int, ...]:
    """Graphs are padded to few sizes, since each size is compiled."""
    if not isinstance(x, Tables):
        return x.shape
    return tuple(1 << max(4, (n - 1).bit_length()) for n in (len(x.nodes), len(x.edges)))


@jax.jit
def _run(model: LinkedNetwork, x: Any, mask: Mask | None, cap: Cap, threshold: Any) -> Answers:
    out = model(x, mask=mask, max_steps=cap, threshold=threshold)
    return Answers(out.output, out.steps, out.halted, out.reason)


def answer_each(
    model: LinkedNetwork,
    inputs: Sequence[Any],
    cap: Callable[[Any], int],
    threshold: float | None = None,
    driver: str | None = None,
) -> Iterator[Answers]:
    """The answer for each input in turn. Inputs of one padded size run together."""
    choose_driver([], driver)
    found, alike, layout = {}, collections.defaultdict(list), model.stem.layout
    for i, x in enumerate(inputs):
        alike[_bucket(x), cap(x)].append(i)
    for (size, steps), rows in alike.items():
        count = min(32, max(1, POSITIONS_AT_ONCE // math.prod(size[: layout.axes])))
        for chunk in (rows[i : i + count] for i in range(0, len(rows), count)):
            xs, mask = [inputs[i] for i in np.resize(chunk, count)], None
            if layout.is_graph:
                mask = np.arange(size[0]) < np.array([x.shape for x in xs])
                xs = [padded(x, *size) for x in xs]
            answers = map(
                Answers, *jax.device_get(_run(model, stacked(xs), mask, steps, threshold))
            )
            found.update(zip(chunk, answers, strict=False))
    for i, x in enumerate(inputs):
        own = slice(len(getattr(x, f"{layout.per}s"))) if layout.per in ("node", "edge") else ...
        yield found[i]._replace(output=found[i].output[own])


@jax.jit
def after_steps(
    model: LinkedNetwork, x: Any, steps: Int[np.ndarray, " counts"]
) -> tuple[Array, Array]:
    """For one input, the cell's output and the answer after each of `steps`, which rise."""
    cell, x = model.layer.cell, jax.tree.map(lambda a: a[None], x)
    h0, (links,) = model.encode(x), model.context(x)
    drive = cell.drive(h0, links)

    def run(carry: tuple[Any, Array], until: Array) -> tuple[Any, Any]:
        state = lax.fori_loop(carry[1], until, lambda _, state: cell(state, drive), carry[0])
        output = cell.output(state)
        return (state, until), (output[0], model.read(output, h0, links, None)[0])

    return lax.scan(run, (cell.initial_state(h0), jnp.int32(0)), jnp.asarray(steps))[1]
