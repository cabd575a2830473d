"""The sweeps of an `ExchangeCell` as formulas. A position's bits spell the symbol that it holds."""

import numpy as np
from jaxtyping import Int

from adrnn_jax.arrays.automata.formulas import HERE, Sweep, Variable
from adrnn_jax.arrays.automata.minimising import listing, minimised
from adrnn_jax.cells.exchange import AXES, SWEEPS, ExchangeCell

STAY, SWAP, CANCEL = range(3)


def _sweep(actions: Int[np.ndarray, "first second"], symbols: int, axis: int, odd: int) -> Sweep:
    """In which each position of this parity along the axis acts with the next."""
    held, after = len(actions), AXES[axis]
    before, bits = (-after[0], -after[1]), (held - 1).bit_length()
    inputs = [Variable(at, "bit", i) for at in (before, HERE, after) for i in range(bits)]
    inputs += [Variable(at, "symbol", symbols) for at in (before, after)]
    rows = listing(len(inputs := [*inputs, Variable(HERE, "odd", axis)]))
    last, own, following = (rows[:, :-3].reshape(-1, 3, bits) @ (1 << np.arange(bits))).T
    at_start, at_end, leads = rows[:, -3], rows[:, -2], rows[:, -1] == odd
    possible = (np.max([last, own, following], 0) < held) & (
        at_start * last + at_end * following == 0
    )
    other = np.where(leads, following, last)
    action = np.where(leads, actions[own % held, other % held], actions[other % held, own % held])
    action[np.where(leads, at_end, at_start)] = STAY
    new = np.choose(action, [own, other, held - 1])[possible]
    return tuple(
        (minimised(inputs, rows[possible], new >> i & 1 > 0),) * symbols for i in range(bits)
    )


def sweeps(cell: ExchangeCell, symbols: int, axes: int) -> tuple[Sweep, ...]:
    """Those in which any pair acts. To swap two that are alike is no act."""
    actions = np.array(cell.chances()).argmax(0)[:axes]
    held = [*range(symbols), *[-1] * bool((actions[:, :symbols, :symbols] == CANCEL).any())]
    actions = actions[:, held][:, :, held]
    actions[np.eye(len(held), dtype=bool) & (actions == SWAP)] = STAY
    acting = [(i, odd) for i, odd in SWEEPS[: 2 * axes] if actions[i].any()] or SWEEPS[:1]
    # The cell takes a row as a column.
    return tuple(_sweep(actions[i], symbols, i if axes == 2 else 1, odd) for i, odd in acting)
