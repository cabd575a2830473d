"""The recipe for a user's arrays. A config file adds its cell to it."""

from ml_collections import ConfigDict

from adrnn_jax.arrays.keys import KEYS
from adrnn_jax.presets import Presets, compose
from adrnn_jax.supervised import keys as shared
from adrnn_jax.supervised.presets import MUON, SMOKE, VALIDATED

PRESETS: Presets = {
    "default": {
        **MUON,
        **VALIDATED,
        "task": "arrays",
        "stem.layers": ((1, 1, 16),),
        "state.spacing": 0.25,
        "state.tolerance": 0.25,
        "halting.rule": "rest",
        "objective.name": "settling",
        "objective.noise": 0.2,
        "objective.change_weight": 0.1,
        "objective.lost_weight": 1.0,
        "objective.schedule_limit": 0.6,
        "optimizer.learning_rate": 1e-2,
        "train.tie_turns": False,
        "train.steps": 2000,
        "train.batch_size": 8,
        "train.curriculum": ({"share": 1.0, "unroll": 12, "burn_in": 48},),
        "validation.keep": "best",
    },
    "smoke": {
        **SMOKE,
        "stem.layers": ((1, 1, 4),),
        "halting.steps_per_side": 0.5,
        "train.curriculum": ({"share": 1.0, "unroll": 2, "burn_in": 1},),
        "train.examples": 32,
        "test.sizes": (24,),
    },
}


def recipe(model: Presets, preset: str | None = None) -> ConfigDict:
    """The config for `preset`. `model` has a config file's settings, by preset and dotted key."""
    return compose(shared.KEYS | KEYS, PRESETS, model, preset)
