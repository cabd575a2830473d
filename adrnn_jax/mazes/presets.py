"""The maze recipes that every cell shares. A config file adds its cell to one."""

import functools

from adrnn_jax.mazes.keys import KEYS
from adrnn_jax.presets import Presets, Settings, compose
from adrnn_jax.supervised import keys as shared
from adrnn_jax.supervised.presets import CELL_AND_RULE, LABELS_ONLY, MUON, PAPER, SMOKE, VALIDATED


def stage(share: float, sizes: tuple, unroll: int, burn_in: int = 0) -> dict:
    """One stage of `train.curriculum`."""
    return {"share": share, "sizes": sizes, "unroll": unroll, "burn_in": burn_in}


# For a cell that already finds routes: a new halting head learns from ACT's mix and ponder cost.
ACT_FROM_ROUTES: Settings = {
    **LABELS_ONLY,
    "objective.name": "truncated",
    "train.init_part": "all_but_rule",
    "halting.head_features": 8,
    "halting.initial_bias": -4.0,
    # A weight that starts low never moves the head, and one that stays high makes it hasty.
    "objective.ponder_weight": 0.1,
    "objective.charge_wrong": False,
    "optimizer.name": "soap",
    "optimizer.clip_norm": 0.1,
}
PRESETS: Presets = {
    "default": {
        **CELL_AND_RULE,
        **MUON,
        **VALIDATED,
        "task": "mazes",
        "seed": 0,
        "halting.head_features": 1,
        "halting.floor": 0.8,
        "halting.steps": 100,
        "objective.halting_weight": 0.05,
        "objective.haste_weight": 20.0,
        "objective.noise": 0.1,
        "optimizer.learning_rate": 1e-2,
        "train.steps": 6000,
        "train.batch_size": 8,
        "train.curriculum": (stage(0.7, (9,), 4, 40), stage(0.3, (15,), 4, 120)),
    },
    "labels_only": {
        "state.spacing": 2**-10,
        "state.tolerance": 0.1,
        "halting.rule": "rest",
        "objective.name": "settling",
        "objective.change_weight": 0.03,
        "objective.lost_weight": 1.0,
        "optimizer.name": "soap",
        "train.steps": 3000,
    },
    "labels_only_act": {
        **LABELS_ONLY,
        "objective.halting_warm_up": 700,
        "objective.ponder_weight": 0.01,
        "optimizer.name": "soap",
        "train.steps": 1200,
        "train.curriculum": (stage(0.8, (9,), 4, 20), stage(0.2, (15,), 4, 36)),
    },
    "smoke": {
        **SMOKE,
        "halting.steps": 3,
        "stem.layers": ((1, 1, 4),),
        "halting.steps_per_block": 0.1,
        "train.curriculum": (stage(1, (5,), 3, 1),),
        "test.sizes": (5,),
    },
    "paper": {
        **PAPER,
        "stem.pitch": 1,
        "stem.layers": ((1, 7, 128),),
        "optimizer.schedule": "step",
        "objective.route_weight": 1.0,
        "objective.margin": 0.0,
        "objective.noise": 0.0,
        "train.steps": 50 * 100_000 // 64,
        "train.batch_size": 64,
        "train.styles": ("original",),
        "train.curriculum": (stage(1, (9, 15), 12),),
        "test.examples": 10_000,
    },
}
recipe = functools.partial(compose, shared.KEYS | KEYS, PRESETS)
