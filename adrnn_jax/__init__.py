"""Recurrent vision cells under Adaptive Computation Time."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adrnn_jax.base.drivers import choose_driver as choose_driver
    from adrnn_jax.cells import CELLS as CELLS
    from adrnn_jax.cells.attention import AttentionCell as AttentionCell
    from adrnn_jax.cells.base import Cell as Cell
    from adrnn_jax.cells.convgru import ConvGRUCell as ConvGRUCell
    from adrnn_jax.cells.locrnn import LocRNNCell as LocRNNCell
    from adrnn_jax.cells.lookup import LookupCell as LookupCell
    from adrnn_jax.cells.relaxation import RelaxationCell as RelaxationCell
    from adrnn_jax.cells.rounded import Rounded as Rounded
    from adrnn_jax.cells.transformer import UniversalTransformerCell as UniversalTransformerCell
    from adrnn_jax.cells.transport import TransportCell as TransportCell
    from adrnn_jax.halting.cache import Cache as Cache
    from adrnn_jax.halting.head import halting_head as halting_head
    from adrnn_jax.halting.head import init_halting_head as init_halting_head
    from adrnn_jax.halting.layout import Segments as Segments
    from adrnn_jax.halting.loops import act as act
    from adrnn_jax.halting.losses import act_loss as act_loss
    from adrnn_jax.halting.losses import pondernet_loss as pondernet_loss
    from adrnn_jax.halting.rules import RULES as RULES
    from adrnn_jax.halting.rules.act import ACT as ACT
    from adrnn_jax.halting.rules.base import HaltingRule as HaltingRule
    from adrnn_jax.halting.rules.fixed import FixedSteps as FixedSteps
    from adrnn_jax.halting.rules.pondernet import PonderNet as PonderNet
    from adrnn_jax.halting.rules.rest import Rest as Rest
    from adrnn_jax.halting.rules.stability import Stability as Stability
    from adrnn_jax.halting.step import History as History
    from adrnn_jax.halting.step import Pondered as Pondered
    from adrnn_jax.halting.step import Reason as Reason
    from adrnn_jax.harness.api import Evaluation as Evaluation
    from adrnn_jax.harness.api import Run as Run
    from adrnn_jax.harness.api import Solution as Solution
    from adrnn_jax.harness.api import build_model as build_model
    from adrnn_jax.harness.api import evaluate as evaluate
    from adrnn_jax.harness.api import fit as fit
    from adrnn_jax.harness.api import solve as solve
    from adrnn_jax.harness.api import train as train
    from adrnn_jax.harness.errors import UsageError as UsageError
    from adrnn_jax.harness.store.models import load_model as load_model
    from adrnn_jax.harness.store.models import save_model as save_model
    from adrnn_jax.harness.task import TASKS as TASKS
    from adrnn_jax.harness.task import Extras as Extras
    from adrnn_jax.harness.task import Task as Task
    from adrnn_jax.supervised.plots import plot_steps as plot_steps
    from adrnn_jax.training import OBJECTIVES as OBJECTIVES
    from adrnn_jax.training.objective import Grade as Grade
    from adrnn_jax.training.objective import Objective as Objective
    from adrnn_jax.training.objective import Window as Window
    from adrnn_jax.training.soap import scale_by_soap as scale_by_soap

# Names load on first use, so that `adrnn --help` does not wait for JAX, nor `act` for Flax.
# The reference page has them in this order.
_HOMES = {
    "act": "halting.loops",
    "Pondered": "halting.step",
    "History": "halting.step",
    "Reason": "halting.step",
    "Segments": "halting.layout",
    "Cache": "halting.cache",
    "choose_driver": "base.drivers",
    "init_halting_head": "halting.head",
    "halting_head": "halting.head",
    "act_loss": "halting.losses",
    "pondernet_loss": "halting.losses",
    "ACT": "halting.rules.act",
    "PonderNet": "halting.rules.pondernet",
    "Stability": "halting.rules.stability",
    "Rest": "halting.rules.rest",
    "FixedSteps": "halting.rules.fixed",
    "HaltingRule": "halting.rules.base",
    "RULES": "halting.rules",
    "Cell": "cells.base",
    "AttentionCell": "cells.attention",
    "LocRNNCell": "cells.locrnn",
    "ConvGRUCell": "cells.convgru",
    "UniversalTransformerCell": "cells.transformer",
    "LookupCell": "cells.lookup",
    "RelaxationCell": "cells.relaxation",
    "TransportCell": "cells.transport",
    "Rounded": "cells.rounded",
    "CELLS": "cells",
    "Objective": "training.objective",
    "Grade": "training.objective",
    "Window": "training.objective",
    "OBJECTIVES": "training",
    "scale_by_soap": "training.soap",
    "Task": "harness.task",
    "Extras": "harness.task",
    "TASKS": "harness.task",
    "load_model": "harness.store.models",
    "solve": "harness.api",
    "Solution": "harness.api",
    "evaluate": "harness.api",
    "Evaluation": "harness.api",
    "fit": "harness.api",
    "train": "harness.api",
    "Run": "harness.api",
    "build_model": "harness.api",
    "save_model": "harness.store.models",
    "UsageError": "harness.errors",
    "plot_steps": "supervised.plots",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
