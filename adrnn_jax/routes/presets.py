"""The route recipe that every cell shares. A config file adds its cell to it."""

import functools

from adrnn_jax.presets import Presets, compose
from adrnn_jax.routes.keys import KEYS
from adrnn_jax.supervised import keys as shared
from adrnn_jax.supervised.presets import CELL_AND_RULE, MUON, SMOKE, VALIDATED

PRESETS: Presets = {
    "default": {
        **CELL_AND_RULE,
        **VALIDATED,
        **MUON,
        "task": "routes",
        "stem.layers": ((1, 1, 16),),
        "state.spacing": 0.25,
        "state.tolerance": 0.25,
        "halting.head_features": 3,
        "halting.floor": 0.8,
        "objective.name": "settling",
        "objective.noise": 0.25,
        "objective.halting_weight": 0.3,
        "objective.haste_weight": 4.0,
        "optimizer.learning_rate": 6e-3,
        "train.steps": 20_000,
        "train.batch_size": 8,
        "train.styles": ("mixed", "mixed", "mixed", "no_route"),
        "train.curriculum": (
            {"share": 0.15, "size": 7, "unroll": 4, "burn_in": 2},
            {"share": 0.45, "size": 9, "unroll": 4, "burn_in": 12},
            {"share": 0.4, "size": 9, "unroll": 4, "burn_in": 30},
        ),
        "test.examples": 100,
        "run.log_every": 200,
    },
    # The shipped weights: a second run, after the default one, on the grids that it gets wrong.
    "fine_tune": {
        "seed": 1,
        "halting.floor": 0.5,
        "objective.worst_weight": 0.4,
        "objective.halting_weight": 1.0,
        "objective.haste_weight": 1.0,
        "optimizer.learning_rate": 3e-3,
        "train.init_from": "runs/locrnn_routes",
        "train.steps": 9000,
        "train.batch_size": 16,
        "train.styles": ("no_route", "random", *2 * ("mixed", "waves_meet", "cut_off")),
        "train.curriculum": (
            {"share": 0.6, "size": 9, "unroll": 4, "burn_in": 10},
            {"share": 0.4, "size": 9, "unroll": 4, "burn_in": 24},
        ),
    },
    "smoke": {
        **SMOKE,
        "halting.steps": 3,
        "halting.steps_per_block": 0.1,
        "train.curriculum": ({"size": 5, "unroll": 3, "burn_in": 1},),
        "test.sizes": (5,),
        "test.styles": ("loops",),
    },
}
recipe = functools.partial(compose, shared.KEYS | KEYS, PRESETS)
