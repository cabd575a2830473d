"""Warn of the two ways in which learned halting fails: it stops at once, or it never stops."""

import logging
from collections.abc import Mapping, Sequence

from adrnn_jax.base.task import Task

log = logging.getLogger("adrnn")

# ACT's first score is read before any step, so its collapse ends at step 1 or at step 2.
COLLAPSED_BY = 2.05
MOST_CAPPED = 0.5
PATIENCE = 0.1  # the share of a run for which a fault must last

FAULTS = {
    "collapsed": "halting has collapsed: nearly every example stops at its first step or two, %s; "
    "unless the task is that easy, %s",
    "capped": "halting sits at the cap: most examples never stop by themselves, %s; %s",
}


def _warn(found: str, where: str, remedies: Sequence[str]) -> None:
    if remedies:
        log.warning(FAULTS[found], where, ", or ".join(remedies))


def fault(steps: float, capped: float) -> str | None:
    """From the mean halting step, and the share of examples that met the cap."""
    if capped > MOST_CAPPED:
        return "capped"
    return "collapsed" if steps < COLLAPSED_BY else None


class Alarm:
    """Reads a run's logged metrics, and warns once each time that a fault has lasted."""

    def __init__(self, task: Task) -> None:
        self.task, self.patience = task, PATIENCE * task.config.train.steps
        self.fault: str | None = None
        self.since, self.warned = 0, False

    def read(self, step: int, metrics: Mapping[str, float]) -> None:
        now = fault(metrics["steps"], metrics["capped"]) if "capped" in metrics else None
        if now != self.fault:
            self.fault, self.since, self.warned = now, step, False
        if now and not self.warned and step - self.since >= self.patience:
            remedies = self.task.remedies("capped in training" if now == "capped" else now)
            _warn(now, f"from update {self.since} to {step}", remedies)
            self.warned = True


def check_tests(task: Task, summaries: Mapping[str, Mapping[str, float]]) -> None:
    """Warn of a fault that every test set shows."""
    faults = {fault(s["mean_steps"], s["capped"] / s["examples"]) for s in summaries.values()}
    if len(faults) == 1 and (found := faults.pop()):
        _warn(found, "in every test set", task.remedies(found))
