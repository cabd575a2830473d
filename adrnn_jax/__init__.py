"""Recurrent vision cells under Adaptive Computation Time."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adrnn_jax.cells.base import Cell
    from adrnn_jax.cells.locrnn import LocRNNCell
    from adrnn_jax.halting.layers import ACT
    from adrnn_jax.halting.loops import act
    from adrnn_jax.halting.step import Pondered

__all__ = ["ACT", "Cell", "LocRNNCell", "Pondered", "act"]

# Names load on first use, so that `adrnn --help` does not wait for JAX, nor `act` for Flax.
_HOMES = {
    "ACT": "halting.layers",
    "Cell": "cells.base",
    "LocRNNCell": "cells.locrnn",
    "Pondered": "halting.step",
    "act": "halting.loops",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
