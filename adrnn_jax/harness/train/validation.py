"""Scoring the model during a run, and the verdict on it at the end."""

import functools
import logging
import math
import statistics
from typing import Any

from adrnn_jax.base.lazy import Lazy, joined, mapped, sample, taken
from adrnn_jax.base.task import Record, Task
from adrnn_jax.base.verdict import Verdict, count_misses
from adrnn_jax.harness import devices, evaluation, hosts
from adrnn_jax.harness.data.sets import is_validation
from adrnn_jax.harness.data.splits import Splits
from adrnn_jax.harness.errors import UsageError
from adrnn_jax.harness.evaluation.summaries import Summary, shown
from adrnn_jax.harness.store.logs import validation_key

log = logging.getLogger("adrnn")
CHUNK = 32  # examples, at first
MOST_MISSES = 16  # beyond those that the target allows; a model that never halts is dear to score

Scores = dict[str, Summary]  # by the name of the set


def rank(verdict: Verdict | None) -> tuple[float, ...]:
    """Higher is better."""
    if not verdict or not verdict.scored:
        return ()
    return verdict.passed, verdict.right / verdict.scored, verdict.tie_breaker


def sentence(verdict: Verdict, subject: str = "model") -> str:
    if not verdict.scored:
        return "The model is not validated: every validation example repeats a training input."
    sampled = f", a random sample of {verdict.out_of:,}" * (verdict.scored < verdict.out_of)
    misses = ", ".join(f"{n:,} {kind}" for kind, n in (verdict.misses or {}).items() if n)
    return (
        f"The {subject} {'passed' if verdict.passed else 'failed'} validation: it halted on a "
        f"clear, right answer for {verdict.right:,} of {verdict.scored:,} examples{sampled}."
    ) + f" Of the others: {misses}." * bool(misses)


class Validation:
    """The sets of one run, and the steps at which they are scored."""

    def __init__(self, task: Task, splits: Splits) -> None:
        self.task, self.options = task, task.config.validation
        sets = splits.validation if self.options.times or self.options.target else {}
        if (self.options.times or self.options.target) and not any(map(is_validation, sets)):
            sets = dict(task.validation_sets()) or sets  # harder than what is held out
        self.has_sets = bool(sets)
        self.sizes = {name: len(examples) for name, examples in sets.items() if len(examples)}
        samples = {name: sample(sets[name], self.options.examples) for name in self.sizes}
        self.sets = {x: Lazy(len(y), functools.cache(y.__getitem__)) for x, y in samples.items()}
        self.whole = {name: sets[name] for name in self.sizes} if task.validates_on_all else {}
        self.train = splits.train or ()
        self.times = self.options.times if self.sets else 0
        self.judges = bool(self.options.target and self.sets)  # whether a model can pass

    def warn_if_idle(self) -> None:
        if (self.options.times or self.options.target) and not self.has_sets and hosts.leads():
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
            scores[name] = evaluation.summarise(records, self.task, len(examples), self.sizes[name])
        return scores

    def verdict(self, model: Any) -> Verdict | None:
        if not self.judges:
            return Verdict(False) if self.options.target and self.has_sets else None
        task, examples = self.task, joined(list((self.whole or self.sets).values()))
        examples = sample(examples, len(examples))  # so that scoring may stop at any point
        allowed = (1 - self.options.target) * len(examples) + 1e-9
        records: list[Record] = []
        done = 0
        while done < len(examples):
            chunk = taken(examples, range(len(examples))[done : done + max(CHUNK, done // 2)])
            found = evaluation.score(task, model, chunk, title="validating")
            records += (x | {"index": done + x["index"]} for x in found)
            done += len(chunk)
            misses = count_misses(records, task.passes, self.options.label_noise)
            if sum(misses.values()) > allowed + MOST_MISSES:
                break
        if not records:
            raise UsageError("no validation example is readable; mend them, and resume")
        verdict = Verdict(
            passed=sum(misses.values()) <= allowed,
            right=len(records) - sum(misses.values()),
            scored=len(records),
            out_of=sum(self.sizes.values()),
            difficulty=max(x["difficulty"] for x in records),
            tie_breaker=statistics.fmean(x.get(task.tie_breaker, 0) for x in records),
            misses=misses,
        )
        scored = mapped(lambda record: (examples[record["index"]], record), records)
        with devices.precision(task.config):
            return task.conclude(evaluation.as_scored(model), verdict, scored, self.train)

    def rank(self, scores: Scores) -> list[float]:
        """Higher is better."""
        return [
            statistics.fmean(summary.get(key, -math.inf) for summary in scores.values())
            for key in (self.task.metric, self.task.tie_breaker)
        ]

    def line(self, scores: Scores) -> str:
        """For the terminal."""
        keys = dict.fromkeys([self.task.metric, self.task.tie_breaker, "mean_steps"])

        def words(summary: Summary) -> str:
            pairs = (f"{k.replace('_', ' ')} {shown(k, summary[k])}" for k in keys if k in summary)
            sampled = f" on {summary['examples']} of {summary.get('out_of')}"
            return ", ".join(pairs) + sampled * ("out_of" in summary)

        return "; ".join(f"{name}: {words(summary)}" for name, summary in scores.items())


def metrics(scores: Scores) -> dict[str, float]:
    """For the log."""
    return {
        validation_key(name, key): value
        for name, summary in scores.items()
        for key, value in summary.items()
    }
