"""The PathFinder recipes that every cell shares. A config file adds its cell to one."""

import functools

from adrnn_jax.pathfinder.keys import KEYS
from adrnn_jax.presets import Presets, Settings, compose
from adrnn_jax.supervised import keys as shared
from adrnn_jax.supervised.presets import CELL_AND_RULE, LABELS_ONLY, MUON, PAPER, SMOKE, VALIDATED


def stage(share: float, canvas: int, lengths: tuple, unroll: int, burn_in: int = 0) -> dict:
    """One stage of `train.curriculum`."""
    timing = {"unroll": unroll, "burn_in": burn_in}
    return {"share": share, "canvas": canvas, "lengths": lengths} | timing


GENTLE: Settings = {"optimizer.learning_rate": 6e-3, "optimizer.weight_decay": 0.01}
UNTRACED: Settings = {
    **LABELS_ONLY,
    "objective.tracing_weight": 0.0,
    "objective.early_negatives": False,
    "train.pairs": True,
    "train.batch_size": 16,
}
PRESETS: Presets = {
    "default": {
        **CELL_AND_RULE,
        **MUON,
        **VALIDATED,
        "task": "pathfinder",
        "seed": 0,
        "stem.layers": ((4, 3, 16), (2, 3, 48), (1, 3, 48), (1, 3, 48)),
        "halting.head_features": 8,
        "halting.steps": 24,
        "objective.early_negatives": True,
        **GENTLE,
        "train.steps": 3000,
        "train.batch_size": 8,
        "train.curriculum": (
            stage(0.15, 80, (3, 4, 5), 6),
            stage(0.7, 112, (5, 6, 7, 8), 8, 6),
            stage(0.15, 176, (9, 14, 18), 8, 24),
        ),
        "test.examples": 400,
    },
    "labels_only": {
        **UNTRACED,
        "objective.soft_pooling": 2000,
        "objective.halting_warm_up": 8000,
        "objective.ponder_weight": 0.03,
        "objective.ponder_half_life": 3000,
        "optimizer.learning_rate": 5e-3,
        "optimizer.weight_decay": 0.03,
        "train.steps": 17_000,
        "train.data_from": 0.8,
        "train.curriculum": (
            stage(0.1, 72, (2, 3, 4, 5), 3, 2),
            stage(0.7, 112, (4, 5, 6, 7, 8), 7, 5),
            stage(0.15, 136, (7, 9, 11, 13), 8, 10),
            stage(0.05, 184, (9, 14, 18), 10, 16),
        ),
    },
    "labels_only_quick": {
        **UNTRACED,
        "objective.soft_pooling": 1800,
        "objective.halting_warm_up": 4200,
        "objective.ponder_weight": 0.02,
        "objective.ponder_half_life": 550,
        "optimizer.name": "soap",
        "optimizer.learning_rate": 8e-3,
        "optimizer.weight_decay": 0.03,
        "optimizer.clip_norm": 0.02,  # or the first gradients' size would damp it on the plateau
        "train.steps": 7000,
        "train.data_from": 0.9,
        "train.curriculum": (
            stage(0.18, 72, (2, 3, 4, 5), 3, 2),
            stage(0.53, 96, (4, 5, 6, 7, 8), 6, 4),
            stage(0.2, 120, (7, 9, 11, 13), 8, 8),
            stage(0.09, 152, (9, 14, 16, 18), 10, 14),
        ),
    },
    "at_rest": {
        **UNTRACED,
        "state.spacing": 0.25,
        "state.tolerance": 0.25,
        "halting.rule": "rest",
        "halting.rest_tolerance": 4.0,
        "halting.max_steps": 200,
        "objective.name": "resting",
        "objective.noise": 0.05,
        "objective.change_weight": 0.02,
        "optimizer.name": "soap",
        "optimizer.learning_rate": 5e-4,
        "optimizer.weight_decay": 0.01,
        "optimizer.clip_norm": 0.3,
        "train.init_from": "locrnn-pathfinder-act",
        "train.init_part": "all_but_rule",
        "train.steps": 1000,
        "train.batch_size": 8,
        "train.curriculum": (stage(1, 144, (9, 14, 16, 18), 16, 16),),
        "validation.length": 33,
        "validation.examples": 128,
        "validation.keep": "best",
    },
    "labels_only_short": {
        **UNTRACED,
        "stem.layers": ((4, 3, 16), (2, 3, 48), (1, 3, 32)),
        "halting.initial_bias": 0.0,
        "halting.max_steps": 60,
        "objective.soft_pooling": 1400,
        "objective.halting_warm_up": 1300,
        "objective.ponder_weight": 0.05,
        **GENTLE,
        "train.steps": 2400,
        "train.data_from": 0.9,
        "train.curriculum": (
            stage(0.4, 72, (2, 3, 4, 5), 2, 3),
            stage(0.5, 96, (4, 5, 6, 7, 8), 4, 6),
            stage(0.1, 112, (5, 7, 9, 11), 4, 12),
        ),
        "test.lengths": (5, 9, 14),
        "test.examples": 100,
    },
    "smoke": {
        **SMOKE,
        "halting.steps": 3,
        "stem.layers": ((8, 1, 8),),
        "halting.max_steps": 4,
        "train.curriculum": (stage(1, 72, (3, 4), 3, 1),),
        "test.lengths": (3, 5),
        "test.canvas": 72,
    },
    "paper": {
        **PAPER,
        "stem.name": "gabor",
        "stem.layers": ((2, 11, 32),),
        "stem.pool_size": 3,
        "readout.features": 2,
        "readout.pool": "mean",
        "objective.tracing_weight": 0.0,
        "objective.early_negatives": False,
        "train.steps": 20 * 2_100_000 // 256,
        "train.batch_size": 256,
        "train.curriculum": (stage(1, 300, (9, 14, 18), 12),),
        "test.examples": 100_000,
    },
}
recipe = functools.partial(compose, shared.KEYS | KEYS, PRESETS)
