"""Recurrent vision cells under Adaptive Computation Time."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adrnn_jax.cells.base import Cell as Cell
    from adrnn_jax.cells.convgru import ConvGRUCell as ConvGRUCell
    from adrnn_jax.cells.locrnn import LocRNNCell as LocRNNCell
    from adrnn_jax.halting.layers import ACT as ACT
    from adrnn_jax.halting.loops import act as act
    from adrnn_jax.halting.step import Pondered as Pondered
    from adrnn_jax.harness.saved_model import load_model as load_model
    from adrnn_jax.harness.task import TASKS as TASKS
    from adrnn_jax.models import CELLS as CELLS

# Names load on first use, so that `adrnn --help` does not wait for JAX, nor `act` for Flax.
_HOMES = {
    "ACT": "halting.layers",
    "CELLS": "models",
    "Cell": "cells.base",
    "ConvGRUCell": "cells.convgru",
    "LocRNNCell": "cells.locrnn",
    "Pondered": "halting.step",
    "TASKS": "harness.task",
    "act": "halting.loops",
    "load_model": "harness.saved_model",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
