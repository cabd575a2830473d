"""Recurrent vision cells under Adaptive Computation Time."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adrnn_jax.cells import CELLS as CELLS
    from adrnn_jax.cells.base import Cell as Cell
    from adrnn_jax.cells.convgru import ConvGRUCell as ConvGRUCell
    from adrnn_jax.cells.locrnn import LocRNNCell as LocRNNCell
    from adrnn_jax.halting.loops import act as act
    from adrnn_jax.halting.rules import RULES as RULES
    from adrnn_jax.halting.rules.act import ACT as ACT
    from adrnn_jax.halting.rules.base import HaltingRule as HaltingRule
    from adrnn_jax.halting.step import Pondered as Pondered
    from adrnn_jax.halting.step import Reason as Reason
    from adrnn_jax.harness.store.models import load_model as load_model
    from adrnn_jax.harness.task import TASKS as TASKS
    from adrnn_jax.harness.task import Extras as Extras
    from adrnn_jax.harness.task import Task as Task
    from adrnn_jax.training import OBJECTIVES as OBJECTIVES
    from adrnn_jax.training.objective import Grade as Grade
    from adrnn_jax.training.objective import Objective as Objective
    from adrnn_jax.training.objective import Window as Window

# Names load on first use, so that `adrnn --help` does not wait for JAX, nor `act` for Flax.
# The reference page has them in this order.
_HOMES = {
    "act": "halting.loops",
    "Pondered": "halting.step",
    "Reason": "halting.step",
    "ACT": "halting.rules.act",
    "HaltingRule": "halting.rules.base",
    "RULES": "halting.rules",
    "Cell": "cells.base",
    "LocRNNCell": "cells.locrnn",
    "ConvGRUCell": "cells.convgru",
    "CELLS": "cells",
    "Objective": "training.objective",
    "Grade": "training.objective",
    "Window": "training.objective",
    "OBJECTIVES": "training",
    "Task": "harness.task",
    "Extras": "harness.task",
    "TASKS": "harness.task",
    "load_model": "harness.store.models",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
