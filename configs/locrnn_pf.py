"""LocRNN with ACT on PathFinder.

python experiments/run.py --config=configs/locrnn_pf.py

It takes minutes on a CPU, and `long` half an hour. `labels_only` learns to halt from the label
alone in over an hour, `labels_only_quick` less well in half the time, and `labels_only_short` in
minutes, on shorter paths. `at_rest` goes on from that first model, and halts at convergence.
docs/results.md has the accuracies.
"""

import functools

from adrnn_jax.pathfinder.presets import recipe, stage

MODEL = {
    "default": {
        "name": "LocRNN",
        "cell.name": "locrnn",
        "cell.features": 24,
        "cell.interneurons": True,
        "optimizer.learning_rate": 0.012,
        "optimizer.weight_decay": 0.2,  # with little, so short a run fails on some seeds
        "train.steps": 2500,
        "train.curriculum": (
            stage(0.08, 96, (3, 4, 5), 6, 10),  # in the next one's shapes, to share its program
            stage(0.7, 96, (5, 6, 7, 8), 6, 10),
            stage(0.22, 160, (9, 14, 18), 6, 26),
        ),
    },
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

get_config = functools.partial(recipe, MODEL)
