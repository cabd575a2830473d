"""What halting costs in evaluation, and how time and memory grow."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from flax import nnx

import adrnn_jax
from adrnn_jax.harness import devices
from adrnn_jax.harness.evaluation import score
from adrnn_jax.harness.store.models import open_model
from benchmarks.timing import Options, Subject, Work, race


def evaluation(options: Options) -> dict[str, Any]:
    """`evaluate` on mixed lengths, against a plain loop of the mean number of steps."""
    task: Any
    task, model = open_model("locrnn-pathfinder")
    small = {"examples": jax.device_count(), "lengths": (3,), "canvas": 72}
    task.config.test.update(options.pick({"examples": 26}, small))
    examples = [one for of_length in task.test_sets().values() for one in of_length][:128]
    examples = [examples[i] for i in np.random.default_rng(0).permutation(len(examples))]
    images = np.stack([example.x for example in examples])
    steps = [record["steps"] for record in score(task, model, examples)]
    whole = int(np.mean(steps))  # rounded down, against ourselves
    endless = nnx.clone(model)
    endless.layer.floor = 2.0

    def plain(model: Any, size: int, cap: int) -> Work:
        infer = Subject(task, model, devices.make_mesh(size, 1)).inferrer(cap)
        return lambda: [infer(part) for part in np.split(images, len(images) // size)]

    times = race(
        {
            "evaluate": lambda: score(task, model, examples),
            "one_batch": plain(model, len(images), task.config.halting.max_steps),
            "mean_steps_singly": plain(endless, jax.device_count(), whole),
            "mean_steps_batched": plain(endless, len(images), whole),
        },
        options.rounds,
    )
    ideal = min(t["median"] for name, t in times.items() if name.startswith("mean"))
    efficiency = ideal / times["evaluate"]["median"]
    return {
        "mean_steps": np.mean(steps),
        "most_steps": int(max(steps)),
        "efficiency": efficiency,
    } | times


def growth(options: Options) -> dict[str, Any]:
    """Time and scratch memory at ten times the steps, and at ten times the pixels."""
    rngs = nnx.Rngs(0)
    layer = adrnn_jax.ACT(adrnn_jax.LocRNNCell(16, 16, 3, rngs=rngs), initial_bias=-20, rngs=rngs)

    def infer(layer: Any, h0: jax.Array, steps: int, differentiable: bool = False) -> jax.Array:
        return layer(h0, max_steps=steps, differentiable=differentiable).output.sum()

    modes: dict[str, Callable] = {
        "infer": infer,
        "train": jax.grad(functools.partial(infer, differentiable=True)),
    }
    found = {}
    work: dict[str, Work] = {}
    cases = {"usual": (40, 12), "steps_x10": (40, 120), "pixels_x10": (400, 12)}
    for case, (width, steps) in options.pick(cases, {"usual": (2, 2)}).items():
        h0 = jax.random.normal(jax.random.key(0), (4, 40, width, 16))
        for mode, function in modes.items():
            program = jax.jit(function, static_argnums=2).lower(layer, h0, steps).compile()
            memory: Any = program.memory_analysis()
            found[f"{mode}_{case}"] = {"megabytes": memory.temp_size_in_bytes / 1e6}
            work[f"{mode}_{case}"] = functools.partial(program, layer, h0)
    times = {name: found[name] | t for name, t in race(work, options.rounds).items()}
    return {"state_megabytes": 2 * 4 * 40 * 40 * 16 * 4 / 1e6} | times
