"""The benchmark's row for a training step of the call-stack paper's network."""

import copy
import functools
from typing import Any

import jax
import torch
import torch_stack
from timing import Subject, Work, race
from torch_peer import TORCH_DEVICE, tensor


def call_stack(rounds: int) -> dict[str, Any]:
    subject = Subject.of("dfs_stack:paper", train__sizes=16)
    batch, eager = subject.batch(), torch_stack.Step(subject.model).to(TORCH_DEVICE)
    inputs, trace, forced = jax.tree.map(
        lambda x: tensor(x).to(TORCH_DEVICE), jax.jit(jax.vmap(subject.model.given))(batch)
    )
    given = inputs.position, inputs.adjacency, [x.transpose(0, 1) for x in trace[:4]], forced.T

    def trainer(step: torch.nn.Module) -> Work:
        optimizer = torch.optim.Adam(step.parameters(), 1e-3)

        def train() -> float:
            optimizer.zero_grad()
            (loss := torch_stack.loss(step, *given)).backward()
            torch.nn.utils.clip_grad_norm_(step.parameters(), 1.0)
            optimizer.step()
            return loss.item()

        return train

    (compiled := copy.deepcopy(eager)).compile(dynamic=False)
    work: dict[str, Any] = {
        "jax": functools.partial(subject.trainer(), batch),
        "torch": trainer(eager),
        "torch_compiled": trainer(compiled),
    }
    difference = abs(float(work["jax"]()["loss"]) / work["torch"]() - 1)
    if not difference < (1e-3 if TORCH_DEVICE == "cpu" else 5e-2):
        raise SystemExit(
            f"the call stack's loss differs from its peer's by a share of {difference}"
        )
    times = race(work, rounds)
    fastest = min(t["median"] for name, t in times.items() if name != "jax")
    return times | {"difference": difference, "vs_torch": fastest / times["jax"]["median"]}
