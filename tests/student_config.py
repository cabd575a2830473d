"""The toy task with the trainer's further features: dropout, data, validation and own scores.

It learns the weights (1, 1, 1). Its validation asks for (0.5, 0.5, 0.5), so the best is not last.
"""

import runpy
from pathlib import Path

import jax
import numpy as np
from flax import nnx

import adrnn_jax

TOY = runpy.run_path(str(Path(__file__).with_name("toy_config.py")))


class Network(nnx.Module):
    def __init__(self, rate, rngs):
        self.linear = nnx.Linear(3, 1, kernel_init=nnx.initializers.zeros, rngs=rngs)
        self.dropout = nnx.Dropout(rate, rngs=rngs)

    def __call__(self, x):
        return self.linear(self.dropout(x))


@jax.jit
def answer(model, x):
    Student.traces += 1
    return model(x)[:, 0]


class Student(TOY["Line"]):
    metric, thresholds, traces = "closeness", (0.25, 0.5, 1.0), 0
    score_options = {"threshold": {"type": float}}  # noqa: RUF012

    def build(self, rngs):
        return Network(self.config.dropout, rngs)

    def loss(self, model, batch, step):
        kept = model.dropout(jax.numpy.ones(1000)) > 0
        return super().loss(model, batch, step)[0], {"mask": kept @ np.arange(1000.0)}

    def pack(self, x, y, val):
        if np.ndim(x) != 1:
            raise ValueError("x must be a row")
        return {"x": np.asarray(x)} | ({"val": np.asarray(val)} if val else {})

    def read(self, path):
        sets = dict(np.load(path))
        if (sets["x"] < 0).any():
            raise ValueError(f"{path}: x is negative")
        return {"": sets.pop("x"), **sets}

    def survey(self, train, sets):
        return {"largest": int(max(train))}

    def check_training(self, examples):
        if self.config.run.hopeless:
            raise ValueError("nothing to learn")

    def describe(self, examples, sets):
        return f"read {len(examples)} examples and {list(sets)}"

    def validation_sets(self):
        return {"half": [1.5] * 5}

    def test_sets(self):
        return {"whole": [3.0] * 6}

    def score(self, model, examples, max_steps, threshold=1.0):
        guess = float(answer(model, np.ones((1, 3), np.float32))[0])
        stop = {"steps": int(8 * threshold), "halted": True, "difficulty": 1}
        return [
            stop | {"correct": abs(guess - x) < 1, "guess": guess, "_pair": np.array([guess, x])}
            for x in examples
        ]

    def summarise(self, records):
        return {"closeness": -max(abs(guess - x) for guess, x in (r["_pair"] for r in records))}

    def film(self, model, example):
        return [(f"at {example}", np.zeros((2, 2, 3), np.uint8))]

    def program(self, model):
        return lambda x: {"y": model(x)}, (jax.ShapeDtypeStruct((1, 3), np.float32),)


adrnn_jax.TASKS["student"] = Student


def get_config():
    config = TOY["get_config"]()
    config.task, config.dropout, config.optimizer.learning_rate = "student", 0.1, 0.03
    config.validation = {"times": 8}
    config.run.hopeless = False
    return config
