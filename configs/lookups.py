"""A causal model on chains of look-ups, which learns from the next byte alone how long to think.

python experiments/run.py --config=configs/lookups.py
python experiments/run.py --config=configs/lookups.py --config.train.data=my_text.txt
"""

from ml_collections import ConfigDict

from adrnn_jax.presets import Presets, compose
from adrnn_jax.supervised.presets import MUON, SMOKE, VALIDATED
from adrnn_jax.text.keys import KEYS


def stage(share: float, hops: int, variables: int, cap: int = 7, graded: int = 1) -> dict:
    window = {"unroll": graded, "burn_in": cap - graded}
    return {"share": share, "hops": hops, "variables": variables} | window


MODEL: Presets = {
    "default": MUON
    | VALIDATED
    | {
        "task": "text",
        "name": "Look-ups",
        "halting.floor": 0.0,
        "halting.head_features": 1,
        "halting.initial_bias": -1.0,
        "objective.name": "anytime",  # under `final`, halting can settle at two steps
        "objective.ponder_weight": 0.03,
        "objective.halting_warm_up": 1800,
        "objective.schedule_limit": 0.6,
        "optimizer.learning_rate": 0.01,
        "train.steps": 3200,
        "train.batch_size": 16,
        # With every length from the start, too few questions teach the first look-up.
        "train.curriculum": [
            stage(3, 0, 6, cap=3),
            stage(2, 1, 6, cap=3),
            stage(2, 2, 12),
            stage(2, 3, 12),
            stage(9, 4, 12, graded=5),  # were only the last graded, a guess would wait for it
        ],
        "test.examples": 1000,
        "run.log_every": 100,
    },
    "smoke": SMOKE
    | {
        "train.curriculum": [stage(1, 1, 4, cap=3)],
        "train.length": 16,
        "test.hops": (1,),
        "halting.max_steps": 4,
    },
    "fixed": {"halting.rule": "fixed", "halting.steps": 3},
}


def get_config(preset: str | None = None) -> ConfigDict:
    return compose(KEYS, {}, MODEL, preset)
