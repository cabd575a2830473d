"""A network whose cell is given the links of its input, with their features."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from adrnn_jax.arrays.links.features import Features
from adrnn_jax.halting.step import Mask, Pondered
from adrnn_jax.layers.neighbourhoods import Links
from adrnn_jax.supervised.curriculum import Batch
from adrnn_jax.supervised.network import Network
from adrnn_jax.training.objective import Grade

EMBEDDING = 16  # channels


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
        weights = np.ones(h0.shape[-1], np.float32)
        weights[: len(shares)] = np.asarray(shares, np.float32) ** -0.5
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

    def answer(self, out: Pondered, h0: Array, links: Links, mask: Mask | None) -> Array:
        """The same once the rule has stopped."""
        return self.read(out.output, h0, links, mask)

    def grade(self, output: Array, batch: Batch) -> Grade:
        (links,) = self.context(batch["x"], batch.get("mask"))
        return self.readout.grade(self._for_head(output, links), batch, False)

    def __call__(self, x: Any, *, mask: Mask | None = None, **options: Any) -> Any:
        with self.in_its_precision():
            h0, (links,) = self.encode(x, mask), self.context(x, mask)
            options.setdefault("max_steps", self.step_limit(h0.shape[1:]))
            out = self.layer(h0, links, mask=mask, **options)
            return out._replace(output=self.answer(out, h0, links, mask))
