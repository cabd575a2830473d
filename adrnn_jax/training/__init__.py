"""What shapes a recurrent network's loss: objectives, and weight tying."""

import dataclasses
import inspect
from typing import Any

from adrnn_jax.base.keys import Keys, keys_of
from adrnn_jax.training.labels import anytime, final, truncated
from adrnn_jax.training.objective import Objective
from adrnn_jax.training.resting import resting
from adrnn_jax.training.taught import equilibrium, settling, stepwise

OBJECTIVES: dict[str, Objective] = {
    "final": final,
    "anytime": anytime,
    "truncated": truncated,
    "resting": resting,
    "stepwise": stepwise,
    "settling": settling,
    "equilibrium": equilibrium,
}
"""The objectives, by `objective.name`. Each is an `Objective`."""


def options_class(objective: Objective) -> type | None:
    """The dataclass that annotates its `options`, if one does."""
    options = inspect.signature(objective).parameters.get("options")
    kind = options and options.annotation
    return kind if isinstance(kind, type) and dataclasses.is_dataclass(kind) else None


def objective_keys(objective: Objective) -> Keys | None:
    """The fields of its options' class. Without one, it has those of every other objective."""
    declared = filter(None, map(options_class, OBJECTIVES.values()))
    kinds = [own] if (own := options_class(objective)) else declared
    return {name: key for kind in kinds for name, key in (keys_of(kind) or {}).items()}


def options_for(objective: Objective, section: Any) -> Any:
    """Its `options`, from a config's `objective` section."""
    kind = options_class(objective)
    return kind(**{name: section[name] for name in keys_of(kind) or ()}) if kind else section
