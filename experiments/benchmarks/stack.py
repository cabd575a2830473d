"""A training step of the call-stack paper's network."""

from typing import Any

import jax

from benchmarks.timing import Options, Subject, agreement, peer, race, speed_up


def call_stack(options: Options) -> dict[str, Any]:
    size = options.pick({"train.sizes": 16}, {"train.sizes": 4, "train.batch_size": 2})
    subject = Subject.of("dfs_stack:paper", **size)
    batch, found = subject.batch(), {}
    work = {"jax": subject.training_on(batch)}
    if torch := peer("stack", options):
        given = jax.jit(jax.vmap(subject.model.given))(batch)
        work |= torch.contestants(subject.model, given)
        found["difference"] = agreement(work["jax"]()["loss"], work["torch"](), 1e-3)
        gradients = torch.gradients(subject.model, subject.gradient(batch), given)
        found["gradient_difference"] = agreement(*gradients)
    times = race(work, options.rounds)
    return times | found | speed_up(times, "jax", "torch")
