"""Your own problem, from its inputs and answers alone. Despite the name, its cell is no LocRNN.

python experiments/run.py --config=configs/locrnn_arrays.py --config.train.data=problem.npz
python experiments/run.py --config=configs/locrnn_arrays.py:flood

The file has `x` and `y`, and further sets of any size as `x_NAME` and `y_NAME`. Each named problem
has a preset, which sets its data and nothing else.
"""

import functools

from adrnn_jax.arrays.presets import recipe

LONGER = "train.steps=1200 objective.halting_warm_up=500 "
# Until a model passes validation, the run starts again with the next of these.
RESTARTS = (
    "cell.diagonals=True",
    LONGER + "cell.forgets=True objective.change_weight=0.02 objective.noise=0.07 "
    "train.symmetries=False",
)
EXCHANGE = (
    "cell.name=exchange stem.layers=None state.spacing=1e-6 state.tolerance=0 "
    "optimizer.learning_rate=0.05 optimizer.weight_decay=0 "
    "train.symmetries=False restarts.refinements=0 restarts.repeats=0 objective.delay_weight=0 "
)
MOVING = EXCHANGE + (
    "readout.initial_scale=0 train.steps=300 objective.halting_warm_up=140 objective.soft_pooling=0"
)
CANCELLING = EXCHANGE + (
    "cell.cancels=True readout.initial_scale=4 train.batch_size=32 train.steps=700 "
    "objective.halting_warm_up=340 objective.soft_pooling=400"
)
MODEL = {
    "default": {
        "name": "Recipe",
        "cell.name": "latch",
        "cell.features": 16,
        "stem.bins": 32,
        "state.spacing": 1 / 16,
        "state.tolerance": 0.07,
        "halting.steps_per_position": 1.0,
        "readout.initial_scale": 2.0,
        "objective.noise": 0.0,
        "objective.change_weight": 0.0,
        "objective.delay_weight": 0.2,
        "objective.halting_warm_up": 300,
        "objective.soft_pooling": 500,
        "objective.schedule_limit": 0.6,
        "optimizer.learning_rate": 0.015,
        "optimizer.momentum": 0.8,
        "train.steps": 850,
        "train.curriculum": ({"share": 1.0, "unroll": 16, "burn_in": 80},),
        "train.symmetries": True,
        "validation.times": 2,
        "adapt.directed": "cell.directional=True",
        "adapt.rows": "train.batch_size=16",
        "adapt.one_label": (
            LONGER + "cell.features=8 train.batch_size=12 readout.initial_scale=4 "
            "train.curriculum.0.unroll=22 train.curriculum.0.burn_in=40 objective.delay_weight=0.05"
        ),
        "restarts.refinements": 6,
        # A rare miss often happens late, so more steps have a gradient.
        # Once the loss is nearly 0, weight decay only slows the waves down and wears margins away.
        "restarts.refining": (
            "train.steps=200 train.curriculum.0.unroll=40 optimizer.learning_rate=0.005 "
            "objective.halting_warm_up=0 objective.soft_pooling=1 objective.delay_weight=0.05 "
            "optimizer.weight_decay=0 validation.times=1"
        ),
        "restarts.repeats": 5,
        "restarts.repeating": "objective.skip_share=0.3",
        "restarts.times": len(RESTARTS),
        "restarts.settings": RESTARTS,
        "restarts.for_isotropic": ("cell.directional=True train.symmetries=False",),
        "restarts.for_moving": (MOVING,),
        "restarts.for_cancelling": (CANCELLING,) * 4,
    },
}

get_config = functools.partial(recipe, MODEL)
