"""Whole picture networks, against the same ones in PyTorch."""

import functools
from typing import Any

import jax
import numpy as np
from flax import nnx

from adrnn_jax.harness import devices
from adrnn_jax.harness.config.schema import checked_task, task_keys
from adrnn_jax.harness.store.models import open_model
from adrnn_jax.presets import overwrite
from benchmarks.timing import Options, Subject, agreement, peer, race, speed_up

BATCH, STEPS = 16, 12
PAPERS_LOSS = {  # which the peer has
    "objective.name": "final",
    "objective.halting_warm_up": 0,
    "objective.soft_pooling": 0,
    "objective.ponder_weight": 0.01,
    "objective.ponder_half_life": 0,
    "optimizer.name": "adamw",
    "train.tie_turns": False,
}
# With these, the shipped network's mean step is about a third of the cap, which the first meets.
LENGTHS, CAP = (36, 14, 9, 7, 6, 5, 4, 3), 24


def against_torch(spec: str, batch_size: int, options: Options) -> dict[str, Any]:
    """A fresh network's scores are near 0.007, so with halting on it still runs every step."""
    size = options.pick(batch_size, jax.device_count())
    narrow = options.pick({}, {"cell.features": 4, "cell.kernel_size": 3})
    subject = Subject.of(spec, train__batch_size=size, **PAPERS_LOSS | narrow)
    if norm := getattr(subject.model.stem, "norm", None):
        norm.bias[...] += 0.1  # or blank canvas lies on ReLU's kink, and rounding sets its gradient
    batch, found = subject.batch(), {}
    infer = functools.partial(subject.inferrer(STEPS), batch["x"])
    work = {"jax": (infer, subject.training_on(batch))}
    if torch := peer("locrnn", options):
        work |= torch.contestants(subject.model, batch, STEPS)
        found["largest_difference"] = agreement(infer(), work["torch"][0](), 1e-3, scale=1)
        gradients = torch.gradients(subject.model, subject.gradient(batch), batch, STEPS)
        found["gradient_difference"] = agreement(*gradients)

    cell = subject.model.layer.cell
    positions = jax.eval_shape(subject.model.encode, batch["x"]).size // subject.model.stem.features
    flop = 2 * positions * STEPS * sum(conv.kernel.size for conv in cell.lateral.convs)
    modes: dict[str, Any] = {}
    for i, (mode, passes) in enumerate([("infer", 1), ("train", 3)]):
        times = race({name: pair[i] for name, pair in work.items()}, options.rounds)
        rate = {"useful_gflops": passes * flop / times["jax"]["median"] / 1e9}
        modes[mode] = times | speed_up(times, "jax", "torch") | rate
    return found | modes


def running_examples(options: Options) -> dict[str, Any]:
    """A whole training step of `locrnn-pathfinder-act`, on pictures of the paper's size."""
    task, model = open_model("locrnn-pathfinder-act")
    lengths, canvas = options.pick((LENGTHS, 300), ((4, 2), 72))
    count = len(lengths) * options.pick(2, 1)
    stage = {"canvas": canvas, "lengths": lengths, "unroll": CAP}
    still = {"optimizer.learning_rate": 1e-12}  # so that every round takes the same steps
    mixed = {"train.curriculum": [stage], "train.batch_size": count, "train.pairs": False}
    overwrite(task.config, task_keys(task.config.task), PAPERS_LOSS | still | mixed)
    task = checked_task(task.config)
    masked, mesh = nnx.clone(model), devices.make_mesh(count, 1)
    masked.layer.skip_halted = False
    subjects = {"running_only": Subject(task, model, mesh), "masked": Subject(task, masked, mesh)}
    order = np.arange(count).reshape(-1, 2).T.ravel()  # each half has every length
    batch = jax.tree.map(lambda x: x[order], subjects["masked"].batch())
    work = {name: subject.training_on(batch) for name, subject in subjects.items()}
    ours, theirs = (subject.gradient(batch) for subject in subjects.values())
    steps = model(batch["x"], max_steps=CAP).steps
    found = {"mean_steps": float(steps.mean()), "most_steps": int(steps.max())}
    found["gradient_difference"] = agreement(ours, theirs)
    if torch := peer("locrnn", options):
        pairs = torch.contestants(model, batch, found["most_steps"], learning_rate=0)
        work |= {name: train for name, (_, train) in pairs.items()}
        gradients = torch.gradients(model, ours, batch, found["most_steps"])
        found["torch_gradient_difference"] = agreement(*gradients)
    times = race(work, options.rounds)
    ratios = speed_up(times, "running_only", "masked") | speed_up(times, "running_only", "torch")
    return times | found | ratios
