"""Your own problem, from its inputs and answers alone. Despite the name, its cell is no LocRNN.

python experiments/run.py --config=configs/locrnn_arrays.py --config.train.data=problem.npz
python experiments/run.py --config=configs/locrnn_arrays.py:flood

The file has `x` and `y`, and further sets of any size as `x_NAME` and `y_NAME`. Each named problem
has a preset, which sets its data and nothing else.
"""

import functools

from adrnn_jax.arrays.presets import recipe

# Until a model passes validation, the run starts again with the next of these.
RESTARTS = (
    "cell.directional=True",
    "cell.name=transport cell.features=4 objective.noise=0 objective.change_weight=0 "
    "train.steps=1000",
    "",
    "cell.directional=True",
    # Strong decay slows a cell down, until a long computation no longer ends within training's cap.
    "optimizer.weight_decay=0.01",
    "optimizer.weight_decay=0.01 train.curriculum.0.unroll=24",
)
MODEL = {
    "default": {
        "name": "Recipe",
        "cell.name": "relaxation",
        "cell.features": 16,
        "restarts.times": len(RESTARTS),
        "restarts.settings": RESTARTS,
    },
}

get_config = functools.partial(recipe, MODEL)
