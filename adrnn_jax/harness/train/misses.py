"""The training examples that a model still misses, on which a refinement goes on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from adrnn_jax.base.lazy import sample
from adrnn_jax.base.task import Task
from adrnn_jax.base.verdict import Verdict
from adrnn_jax.harness import evaluation

CHUNK = 256  # examples, between two looks at the count
ENOUGH = 96  # examples to refine on
MOST_SCORED = 8192
UNLEARNED = 0.6  # the share of misses from which a model is not worth refining
FITTED = 0.01  # the share of misses under which training has little more to teach
MOSTLY = 0.8  # of validation: a model that fits training and passes less has learned another rule
GAIN = 0.8  # a refinement must bring the share of misses down to this much of what it was
NEARLY = 0.98  # of validation: a model that passes so much is refined whatever it gained


class Misses(NamedTuple):
    """The `share` that a model misses, and those `examples`, with any that it nearly does.

    An answer that is right, but unclear or not at rest, counts as half a miss.
    """

    examples: Sequence = ()
    share: float = UNLEARNED / GAIN  # before a first search

    @property
    def fits(self) -> bool:
        return self.share < FITTED

    def promise(self, before: "Misses", verdict: Verdict) -> bool:
        """Whether there is something to learn from them, and the last attempt learned."""
        if self.fits and verdict.right < MOSTLY * verdict.scored:
            return False
        gained = 0 < self.share <= GAIN * before.share
        return bool(self.examples) and (gained or verdict.right >= NEARLY * verdict.scored)


def search(task: Task, model: Any, train: Sequence) -> Misses:
    examples, scored, missed = sample(train, MOST_SCORED, seed := task.config.seed), 0, 0.0
    found: list = []
    while scored < len(examples) and len(found) < ENOUGH:
        places = range(len(examples))[scored : scored + CHUNK]
        chunk = [task.varied(examples[i], (seed, i)) for i in places]
        records = evaluation.score(task, model, chunk, title="seeking misses")
        found += (chunk[x["index"]] for x in records if x.get("_barely") or not task.passes(x))
        missed += sum(1 - (task.passes(x) + bool(x["correct"])) / 2 for x in records)
        scored += len(chunk)
    return Misses(found, missed / max(scored, 1))
