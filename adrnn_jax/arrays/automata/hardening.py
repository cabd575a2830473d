"""A network with its state cut to bits, and with the bits that it does not need taken away."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from adrnn_jax.arrays.automata.readout import Labels, Places, Rested, keeps_all, read
from adrnn_jax.supervised.network import Network

BATCH = 4  # examples, which then fit a core's cache
RIDGE = 0.01
SURVIVING = 0.8  # of the examples must be right with a state of bits
SWEEPS = 2  # over the channels

Bits = Bool[Array, "batch height width features"]


class Hardened(NamedTuple):
    """Only the `kept` channels are stored, each as whether it is over a half.

    Attributes:
        decoder: gives the cell its whole state again: by a position's symbol, an affine map of its
            bits. Its last row is the constant.
    """

    model: Network
    kept: Bool[np.ndarray, " features"]
    decoder: Float[np.ndarray, "symbols features+1 features"]


def hardened(model: Network, symbols: int) -> Hardened:
    features = model.layer.cell.features
    identity = np.eye(features + 1, features, dtype=np.float32)
    return Hardened(model, np.ones(features, bool), np.stack([identity] * symbols))


def _stepper(network: Hardened, places: Places) -> Callable[[Bits], Bits]:
    (model, kept, decoder), cell = network, network.model.layer.cell
    layout, shape = model.stem.layout, (*places.shape, -1)  # type: ignore[attr-defined]
    x = jnp.take(jnp.array(layout.symbols), places, mode="clip")
    h0 = model.encode(x[:, 0] if layout.axes == 1 else x)
    # The cell takes a row as a column.
    inside, as_cell = (places < len(decoder)).reshape(h0.shape[:-1]), (*h0.shape[:-1], -1)
    drive, _ = cell.begin_masked(h0 * inside[..., None], jnp.asarray(inside))

    def step(bits: Bits) -> Bits:
        state = sum(
            (places == i)[..., None] * (bits @ own[:-1] + own[-1]) for i, own in enumerate(decoder)
        )
        state = cell(jnp.clip(state, 0, 1).reshape(as_cell), drive)
        return ((state > 0.5) & kept & inside[..., None]).reshape(shape)

    return step


@jax.jit
def step(network: Hardened, places: Places, bits: Bits) -> Bits:
    return _stepper(network, places)(bits)


@jax.jit
def _to_rest(network: Hardened, places: Places, cap: int) -> tuple[Bits, Bool[Array, " batch"]]:
    """The last bits, and which examples still moved."""
    stepper = _stepper(network, places)

    def one(carry: tuple[Bits, Array, int]) -> tuple[Bits, Array, int]:
        old, _, steps = carry
        return (new := stepper(old)), (new != old).any((1, 2, 3)), steps + 1

    first = jnp.zeros((*places.shape, len(network.kept)), bool), jnp.ones(len(places), bool), 0
    return lax.while_loop(lambda x: x[1].any() & (x[2] < cap), one, first)[:2]


def packed(network: Hardened, bits: Bool[np.ndarray, "*at features"]) -> Int[np.ndarray, "*at"]:
    """The kept bits of each position, as one number."""
    return bits[..., network.kept] @ (1 << np.arange(network.kept.sum()))


def unpacked(network: Hardened, states: np.ndarray) -> Bool[np.ndarray, "*at features"]:
    return (states[..., None] >> (network.kept.cumsum() - 1).clip(0) & 1 > 0) & network.kept


def in_batches(function: Callable, size: int, *arrays: np.ndarray) -> Iterator:
    """Of one shape, so that it is compiled once."""
    for start in range(0, count := len(arrays[0]), size):
        rows = np.arange(start, start + size) % count
        found = jax.device_get(function(*(x[rows] for x in arrays)))
        yield jax.tree.map(lambda x, most=count - start: x[:most], found)


def rested(network: Hardened, cap: int, places: Places) -> Rested:
    batches = in_batches(lambda x: _to_rest(network, x, cap), BATCH, places)
    bits, moving = map(np.concatenate, zip(*batches, strict=True))
    return Rested(packed(network, bits), moving)


def _without(network: Hardened, channel: int, places: Places, states: np.ndarray) -> list[Hardened]:
    """The channel is restored from the others by least squares at rest, or as 0, or as 1."""
    kept = network.kept & (np.arange(len(network.kept)) != channel)
    fitted, off, on = np.zeros((3, *network.decoder.shape[:2], 1), np.float32)
    on[:, -1], used = 1, np.append(kept, True)
    codes, counts = np.unique(states << 8 | places, return_counts=True)
    bits, symbols = unpacked(network, codes >> 8), np.arange(len(fitted)) == codes[:, None] & 255
    # One slope serves all symbols, so that a neighbour's symbol seldom matters.
    terms = np.hstack([bits[:, kept], symbols])
    weighted = terms.T * counts * symbols.any(1)
    gram = weighted @ terms + RIDGE * np.diag(np.append(np.ones(kept.sum()), [10] * len(fitted)))
    slopes, constants = np.split(np.linalg.solve(gram, weighted @ bits[:, channel]), [kept.sum()])
    fitted[:, :-1][:, kept, 0], fitted[:, -1, 0] = slopes, constants
    own, others = network.decoder[:, channel, None], network.decoder * used[:, None]
    return [Hardened(network.model, kept, others + x * own) for x in (fitted, off, on)]


def pruned(network: Hardened, cap: int, places: Places, labels: Labels) -> Hardened:
    """Without each channel that the examples which it gets right can do without."""
    right = ~read(first := rested(network, cap, places), places, labels).missed
    if (share := right.mean()) < SURVIVING:
        raise ValueError(f"with a state of bits, it is right on only {share:.0%} of training")
    states, places, labels = first.states[right], places[right], labels[right]
    for _ in range(SWEEPS):
        spread = unpacked(network, states).std((0, 1, 2))
        for channel in np.flatnonzero(network.kept)[spread[network.kept].argsort()]:
            for smaller in _without(network, channel, places, states):
                if found := keeps_all(functools.partial(rested, smaller, cap), places, labels):
                    network, states = smaller, found.states
                    break
    return network
