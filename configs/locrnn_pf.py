"""LocRNN with ACT on PathFinder.

python experiments/run.py --config=configs/locrnn_pf.py

About 95% on lengths 9 to 24, after 3 minutes on two CPU cores. `shared` is the recipe that all
cells have, for comparing them, and `long` takes 35 minutes. `labels_only` learns to halt from the
label alone in 75 minutes, `labels_only_quick` less well in 30, and `labels_only_short` in 7
minutes, on shorter paths. `at_rest` goes on from that first model, and halts at rest.
"""

from ml_collections import ConfigDict

from adrnn_jax.pathfinder.presets import recipe, stage
from adrnn_jax.presets import Presets, Settings

QUICK: Settings = {
    "stem.layers": ((5, 3, 24), (2, 3, 48), (1, 3, 48)),
    "optimizer.name": "soap",
    "optimizer.learning_rate": 0.012,
    "train.steps": 2600,
    "train.curriculum": (
        stage(0.12, 80, (3, 4, 5), 5),
        stage(0.73, 120, (6, 8, 10, 12), 6, 12),
        stage(0.15, 180, (9, 14, 18), 6, 26),
    ),
}
MODEL: Presets = {
    "default": {
        "name": "LocRNN",
        "cell.name": "locrnn",
        "cell.features": 24,
        "cell.interneurons": True,
    },
    "quick": QUICK | {"run.revised": tuple(QUICK)},
    "shared": {},
    "long": {
        "stem.layers": ((4, 3, 16), (2, 3, 48), (1, 3, 48), (1, 3, 48), (1, 3, 48)),
        "cell.features": 32,
        "optimizer.learning_rate": 0.004,
        "optimizer.weight_decay": 0.03,
        "train.steps": 16_000,
        "train.curriculum": (
            stage(0.03, 80, (3, 4, 5), 6),
            stage(0.77, 112, (5, 6, 7, 8, 9), 6, 8),
            stage(0.17, 160, (9, 11, 14), 6, 22),
            stage(0.03, 240, (9, 14, 18), 6, 36),
        ),
        "halting.max_steps": 120,
    },
    "paper": {
        "cell.features": 32,
        "cell.kernel_size": 7,
        "cell.norm": "image",
        "cell.interneuron_kernel_size": 5,
    },
}


def get_config(preset: str | None = None) -> ConfigDict:
    return recipe(MODEL, preset or "quick")
