"""Halting rules as Flax modules, one a file, each with its own losses, and the table of them."""

from adrnn_jax.halting.rules.act import ACT
from adrnn_jax.halting.rules.base import HaltingRule
from adrnn_jax.halting.rules.fixed import FixedSteps
from adrnn_jax.halting.rules.pondernet import PonderNet
from adrnn_jax.halting.rules.rest import Rest
from adrnn_jax.halting.rules.stability import Stability

RULES: dict[str, type[HaltingRule]] = {
    "act": ACT,
    "fixed": FixedSteps,
    "stability": Stability,
    "pondernet": PonderNet,
    "rest": Rest,
}
"""The halting rules, by `halting.rule`. One is built by its `from_config`."""
