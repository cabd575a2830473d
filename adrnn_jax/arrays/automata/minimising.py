"""From truth tables to short formulas, by Espresso (Brayton et al., 1984)."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool

from adrnn_jax.arrays.automata.formulas import Sum, Variable

try:
    from pyeda.boolalg import espresso, minimization
except ImportError as error:
    raise ValueError("PyEDA is missing; install the extra adrnn-jax[extract]") from error

Rows = Bool[np.ndarray, "rows variables"]
OFF, ON, EITHER = 1, 2, 3  # a variable in one of Espresso's terms


def listing(variables: int) -> Rows:
    """Every assignment of so many."""
    return np.arange(2**variables)[:, None] >> np.arange(variables) & 1 > 0


def minimised(variables: Sequence[Variable], rows: Rows, values: Bool[np.ndarray, " rows"]) -> Sum:
    """A sum with these values on these rows, and with any on other rows."""
    if values.all() or not values.any():
        return ((),) * bool(values.any())
    inputs, outputs = np.where(rows, ON, OFF).tolist(), values.astype(int).tolist()
    cover = [(tuple(row), (value,)) for row, value in zip(inputs, outputs, strict=True)]
    espresso.set_config(**minimization.CONFIG)
    found = espresso.espresso(len(variables), 1, cover, intype=espresso.FTYPE | espresso.RTYPE)
    terms = (
        tuple((x, value == ON) for x, value in zip(variables, row, strict=True) if value != EITHER)
        for row, _ in found
    )
    return tuple(sorted(terms, key=lambda term: (len(term), term)))
