"""A line to fit: the least that the trainer can run."""

import time

import jax.numpy as jnp
import numpy as np
from flax import nnx
from ml_collections import ConfigDict

import adrnn_jax


class Line(adrnn_jax.Task):
    def build(self, rngs):
        return nnx.Linear(3, 1, rngs=rngs)

    def batch(self, step, rows, examples):
        time.sleep(self.config.run.pause)
        x = np.stack([np.random.default_rng([step, row]).normal(size=3) for row in rows])
        return np.float32(x) * (np.nan if step == self.config.run.poison else 1)

    def loss(self, model, batch, step):
        return jnp.square(model(batch)[:, 0] - batch.sum(1)).mean(), {}

    def read(self, path):
        return range(7)

    def test_sets(self):
        return {"seven": range(7)}

    def score(self, model, examples, max_steps):
        return [{"correct": i < 3, "steps": i, "halted": True, "difficulty": i} for i in examples]


adrnn_jax.TASKS["line"] = Line


def get_config():
    optimizer = {"name": "adamw", "schedule": "constant", "weight_decay": 0.0, "clip_norm": 1.0}
    return ConfigDict(
        {
            "task": "line",
            "seed": 0,
            "train": {"steps": 40, "batch_size": 8},
            "optimizer": optimizer | {"learning_rate": 0.02},
            "run": {"log_every": 3, "pause": 0.0, "poison": -1},
        }
    )
