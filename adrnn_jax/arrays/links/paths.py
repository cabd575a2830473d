"""Numbers and pointers from a `PathCell`: how they are read, graded and printed."""

import functools
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from adrnn_jax.arrays.links.features import Amount
from adrnn_jax.arrays.links.network import LinkedNetwork
from adrnn_jax.cells.path import INFINITE, Drive, Kind, PathCell
from adrnn_jax.halting.step import Mask, Pondered
from adrnn_jax.layers.neighbourhoods import AtPositions, Links
from adrnn_jax.supervised.curriculum import Batch
from adrnn_jax.supervised.examples import UNGRADED
from adrnn_jax.training.objective import Grade

MARGIN = 0.05  # by which the true pointer should beat one that would win a tie
WORST = 100.0  # so that one infinite error does not hide all the others


class Rule(NamedTuple):
    """What a `PathCell` has learned, in the units of the data.

    A sum is a dict from the name of an amount to its factor; "1" names the constant.

    Attributes:
        operation: which path counts, and how its costs combine.
        sources: the value with which a position starts, by the flag that it has. At any other,
            it starts infinitely bad, or under a sum over all paths at 0.
        costs: the cost of "any link", and what each flag of a link adds to that.
        closed: the flags of the links that pass nothing.
    """

    operation: str
    sources: dict[str, dict[str, float]]
    costs: dict[str, dict[str, float]]
    closed: list[str]


class PathNetwork(LinkedNetwork):
    """Its output is the numbers or the pointers themselves."""

    @property
    def cell(self) -> PathCell:
        return cast(PathCell, self.layer.cell)

    def _kind(self, cell: PathCell) -> Kind:
        return Kind(*cell.weights().kind)

    def _shift(self, cell: PathCell) -> float:
        """A sum over all paths multiplies its values, so they keep their zero."""
        return 0.0 if cell.sums else self.stem.layout.shift

    def _numbers(self, cell: PathCell, values: AtPositions) -> AtPositions:
        """In units of `layout.scale`, from the shift."""
        (_, sign, exponential), scale = self._kind(cell), self.stem.layout.scale
        product = (jnp.exp(-jnp.maximum(values, -20)) - self._shift(cell)) / scale
        return jnp.where(exponential > 0, product, sign * values)

    def _offers(
        self, cell: PathCell, values: AtPositions, drive: Drive
    ) -> list[tuple[Array, Array]]:
        """In each direction, what each link offers its receiver, and the number of its sender."""
        around: Any = drive.links.around
        links = zip(cell.messages(values, drive), around.senders, around.receivers, strict=True)
        # A loop of no cost would tie with the node's true pointer.
        return [
            (jnp.where((u == v)[..., None], 2 * INFINITE, x), u[..., None]) for x, u, v in links
        ]

    def _least(self, drive: Drive, on_links: list[Array], own: Array) -> Array:
        return functools.reduce(jnp.minimum, drive.links.around.gather("min", on_links, own), own)

    def _pointers(
        self, cell: PathCell, values: AtPositions, drive: Drive
    ) -> Int[Array, "batch nodes channels"]:
        """The sender of the best offer. A tie goes to the node itself, and then to the first."""
        offers, count = self._offers(cell, values, drive), values.shape[1]
        best = self._least(drive, [x for x, _ in offers], drive.source)
        pairs = zip(offers, drive.links.around.at_receivers(best), strict=True)
        winners = [jnp.where(x == least, sender, count) for (x, sender), least in pairs]
        first = self._least(drive, winners, jnp.full(best.shape, count))
        return jnp.where(drive.source <= best, jnp.arange(count)[:, None], first)

    def read(self, output: Array, h0: Array, links: Links, mask: Mask | None) -> Array:
        cell, layout = self.cell, self.stem.layout
        if layout.answers == "pointers":
            return self._pointers(cell, output, cell.drive(h0, links))[..., 0]
        values = self._numbers(cell, output)[..., 0]
        numbers = layout.scale * values + self._shift(cell)
        return jnp.where(abs(values) > INFINITE / 2, values * jnp.inf, numbers)

    def answer(self, out: Pondered, h0: Array, links: Links, mask: Mask | None) -> Array:
        """Rounding in long sums would decide near ties between pointers. So the cell relaxes once
        more, on each cost less the rise in value along its link, where the sums are tiny.
        """
        cell, values = self.cell, out.output
        if self.stem.layout.answers != "pointers" or cell.sums:
            return self.read(values, h0, links, mask)
        drive, around = cell.drive(h0, links), links.around
        base = jnp.where(out.halted[:, None, None] & (self._kind(cell).bottleneck == 0), values, 0)
        ends = zip(around.at_senders(base), around.at_receivers(base), drive.costs, strict=True)
        reduced = drive._replace(source=drive.source - base, costs=[u - v + x for u, v, x in ends])
        again = lax.fori_loop(0, out.steps.max(), lambda _, x: cell(x, reduced), reduced.source)
        again = jnp.where(out.halted[:, None, None], again, values)
        return self._pointers(cell, again, reduced)[..., 0]

    def residuals(self, cell: PathCell, values: AtPositions, batch: Batch) -> AtPositions:
        """Of each position and channel. An infinite answer asks only for one that is far."""
        layout, y = self.stem.layout, batch["y"][..., None]
        if layout.answers == "pointers":
            return jnp.where(y == UNGRADED, 0, self._outbid(cell, values, batch)).clip(0, WORST)
        found, sign = self._numbers(cell, values), jnp.sign(jnp.nan_to_num(y))
        finite = found - (jnp.where(jnp.isfinite(y), y, 0) - self._shift(cell)) / layout.scale
        short = sign * jnp.minimum(sign * found - layout.far, 0)
        return jnp.where(jnp.isfinite(y), finite, short).clip(-WORST, WORST)

    def _outbid(self, cell: PathCell, values: AtPositions, batch: Batch) -> AtPositions:
        """By how much another offer beats that of the true pointer."""
        drive, y = cell.drive(*self.stem(batch["x"], batch["mask"])), batch["y"][..., None]
        own = y == jnp.arange(y.shape[1])[:, None]
        wanted, others = [], []
        truths = drive.links.around.at_receivers(y), drive.links.around.at_receivers(own)
        for (x, sender), true, is_own in zip(
            self._offers(cell, values, drive), *truths, strict=True
        ):
            wanted.append(jnp.where(sender == true, x, INFINITE))
            others.append(
                jnp.where(sender == true, INFINITE, x - MARGIN * ((sender < true) & ~is_own))
            )
        true = self._least(drive, wanted, jnp.where(own, drive.source, 4 * INFINITE))
        other = self._least(drive, others, jnp.where(own, INFINITE, drive.source - MARGIN))
        return true - other

    def wrong_pointers(self, values: AtPositions, batch: Batch) -> Bool[Array, "batch nodes"]:
        h0, links = self.stem(batch["x"], batch["mask"])
        found = self.read(values, h0, links, None)
        return (found != batch["y"]) & (batch["y"] != UNGRADED)

    def grade(self, output: Array, batch: Batch) -> Grade:
        """Each channel by itself. `error` follows their losses, so that the best is known."""
        cell = self.cell.softened(1)
        residuals = abs(self.residuals(cell, output, batch)).reshape(len(output), -1, cell.features)
        errors: Float[Array, "batch channels"] = jnp.log1p(residuals).mean(1)
        following = jnp.square(cell.error[...] - lax.stop_gradient(errors))
        allowed = MARGIN if self.stem.layout.answers == "pointers" else self.stem.layout.tolerance
        right = residuals[..., errors.mean(0).argmin()].max(1) <= allowed
        # The value is the best channel's, for the log, and the gradient is that of all.
        total = (errors + following).sum(-1)
        shown = errors.mean(0).min()
        return Grade(total + lax.stop_gradient(shown - total), right, right)

    def rule(self) -> Rule:
        """What the model has learned. Pointers tell it only up to a common factor."""
        cell, names, layout = self.cell, self.stem.names, self.stem.layout
        weights = jax.tree.map(lambda x: np.asarray(x, float)[..., 0], cell.weights())
        bottleneck, sign, exponential = weights.kind
        unit = -1 if exponential else sign * layout.scale
        shift = 0 if exponential else self._shift(cell)

        def in_units(factors: Any, amounts: list[Amount], unit: float, shift: float = 0) -> dict:
            found = {x.name: unit * a / x.scale for a, x in zip(factors, amounts, strict=True)}
            found["1"] += shift - sum(found[x.name] * x.shift for x in amounts)
            return {name: float(f"{x:.5g}") for name, x in found.items() if x}

        sources = {
            flag: {"1": float(limit * sign * np.inf)}
            if limit
            else in_units(row, names.amounts, unit, shift)
            for flag, row, limit in zip(names.flags, weights.sources, weights.infinite, strict=True)
            if limit < 1
        }
        free = [True, *np.logical_and(self.stem.outline.link_flags, weights.closed == 0)]
        costs = {
            flag: in_units(
                row, names.link_amounts, 1 if cell.sums else unit, shift * bottleneck * (i == 0)
            )
            for i, (flag, row) in enumerate(
                zip(["any link", *names.link_flags], weights.costs, strict=True)
            )
            if free[i] and row.any()
        }
        best = "least" if sign > 0 else "greatest"
        along = f"{'largest' if sign > 0 else 'smallest'} cost" if bottleneck else "sum of costs"
        operation = f"the {best} {along} on any path from a source"
        operation = f"e to the power of {operation}" if exponential else operation
        operation = (
            "the sum over all paths of the product of their costs" if cell.sums else operation
        )
        closed = [flag for flag, x in zip(names.link_flags, weights.closed, strict=True) if x]
        return Rule(
            operation, {k: x for k, x in sources.items() if x or not cell.sums}, costs, closed
        )
