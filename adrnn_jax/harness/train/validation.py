"""Scoring the model during a run, and telling whether it is the best so far."""

import functools
import logging
import math
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from adrnn_jax.base.lazy import Lazy
from adrnn_jax.harness import evaluation, hosts
from adrnn_jax.harness.errors import UsageError
from adrnn_jax.harness.evaluation.summaries import Summary, metric_of, shown
from adrnn_jax.harness.store.logs import validation_key
from adrnn_jax.harness.task import Task

log = logging.getLogger("adrnn")
NAMES = ("val", "validation")  # of the sets in a user's data that are for it
TIE_BREAKERS = ("position_accuracy", "node_accuracy")

CHUNK = 32  # examples
MOST_MISSES = 16  # beyond those that the target allows; a model that never halts is dear to score

Scores = dict[str, Summary]  # by the name of the set


class Verdict(NamedTuple):
    """For how many validation examples a model halted on the right answer, and if that will do."""

    right: int
    scored: int
    held: bool
    tie_breaker: float

    @property
    def rank(self) -> tuple[float, ...]:
        return self.held, self.right / self.scored, self.tie_breaker

    @property
    def sentence(self) -> str:
        outcome = "held" if self.held else "did not hold"
        return (
            f"The model {outcome} on the validation set: it halted on a clear, right answer for "
            f"{self.right} of {self.scored} examples."
        )


def some(examples: Sequence, most: int) -> Sequence:
    """The same ones each time, and not the first, since a set may be in order of class."""
    count = min(most, len(examples))
    chosen = np.sort(np.random.default_rng(0).choice(len(examples), count, replace=False))
    return Lazy(count, functools.cache(lambda i: examples[int(chosen[i])]))


class Validation:
    """The sets of one run, and the steps at which they are scored."""

    def __init__(self, task: Task, data_sets: dict[str, Sequence]) -> None:
        self.task, options = task, task.config.validation
        sets = {name: x for name, x in data_sets.items() if name.lower() in NAMES}
        if (options.times or options.target) and not sets:
            sets = getattr(task, "validation_sets", dict)()
        self.sets = {name: some(x, options.examples) for name, x in sets.items()}
        self.times = options.times if sets else 0
        self.judges = bool(options.target and sets)  # whether a model holds

    def warn_if_idle(self) -> None:
        options = self.task.config.validation
        if (options.times or options.target) and not self.sets and hosts.leads():
            log.warning("there is no set named val, so nothing is validated during the run")

    def due(self, step: int) -> bool:
        """At even intervals, of which the last ends with the run."""
        total = self.task.config.train.steps
        return step * self.times // total > (step - 1) * self.times // total

    def score(self, model: Any) -> Scores:
        """A signal waits for it, so that no line of the log is left half made."""
        scores = {}
        for name, examples in self.sets.items():
            records = evaluation.score(self.task, model, examples, title=name, stoppable=False)
            if not records:
                raise UsageError(f"{name}: none of its examples is readable; mend them, and resume")
            scores[name] = evaluation.summarise(records, self.task)
        return scores

    def verdict(self, model: Any) -> Verdict | None:
        if not self.judges:
            return None
        target = self.task.config.validation.target
        examples = [(x, i) for x in self.sets.values() for i in range(len(x))]
        allowed, turns = (1 - target) * len(examples) + 1e-9, math.ceil(len(examples) / CHUNK)
        records, misses = [], 0
        for turn in range(turns):
            chunk = [x[i] for x, i in examples[turn::turns]]
            records += evaluation.score(self.task, model, chunk, title="validating")
            misses = sum(
                not (x["correct"] and x["halted"] and x.get("_clear", True)) for x in records
            )
            if misses > allowed + MOST_MISSES:
                break
        partly = statistics.fmean(sum(x.get(key, 0) for key in TIE_BREAKERS) for x in records)
        return Verdict(len(records) - misses, len(records), misses <= allowed, partly)

    def rank(self, scores: Scores) -> list[float]:
        """Higher is better."""
        return [
            statistics.fmean(summary.get(key, -math.inf) for summary in scores.values())
            for key in (metric_of(self.task), *TIE_BREAKERS)
        ]

    def line(self, scores: Scores) -> str:
        """For the terminal."""
        keys = dict.fromkeys([metric_of(self.task), *TIE_BREAKERS, "mean_steps"])

        def words(summary: Summary) -> str:
            pairs = (f"{k.replace('_', ' ')} {shown(k, summary[k])}" for k in keys if k in summary)
            return ", ".join(pairs)

        return "; ".join(f"{name}: {words(summary)}" for name, summary in scores.items())


def metrics(scores: Scores) -> dict[str, float]:
    """For the log."""
    return {
        validation_key(name, key): value
        for name, summary in scores.items()
        for key, value in summary.items()
    }
