"""Whether a model passed validation, and how it missed if it did not."""

import collections
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

WRONG, UNCLEAR, RESTLESS = "wrong", "unclear", "never at rest"
FALSE_ALARM = 1e-4  # the chance that noise alone makes a right model fail one test of its labels


class Verdict(NamedTuple):
    """How a trained model fared on validation examples that it was not trained on.

    Attributes:
        passed: whether it met `validation.target`.
        right: how many examples passed.
        scored: how many were scored.
        out_of: how many there are.
        difficulty: the highest among those that were scored.
        tie_breaker: their mean of `Task.tie_breaker`.
        misses: how many of the others were "wrong", "unclear" or "never at rest".
        advice: what the user might do next.
        evidence: what the task keeps, as JSON values, to judge its answers by.
    """

    passed: bool
    right: int = 0
    scored: int = 0
    out_of: int = 0
    difficulty: float = 0
    tie_breaker: float = 0.0
    misses: dict[str, int] | None = None
    advice: str = ""
    evidence: dict[str, Any] | None = None


def label_counts(records: Sequence[dict[str, Any]]) -> np.ndarray:
    """For each example: how many labels it has, and how many of them the answer contradicts."""
    return np.array([x.get("_labels", (1, not x["correct"])) for x in records]).reshape(-1, 2).T


def _right(records: Sequence[dict[str, Any]], label_noise: float) -> np.ndarray:
    """An answer may contradict as many labels as noise explains, by itself and with the others."""
    correct = np.array([x["correct"] for x in records], bool)
    if not label_noise or not records:
        return correct
    labels, differ = label_counts(records)
    within = differ <= scipy.stats.binom.isf(FALSE_ALARM / len(records), labels, label_noise)
    most = scipy.stats.binom.isf(FALSE_ALARM, labels[within].sum(), label_noise)
    return within if differ[within].sum() <= most else correct


def count_misses(
    records: Sequence[dict[str, Any]], passes: Callable[[dict[str, Any]], bool], label_noise: float
) -> dict[str, int]:
    """Each example that does not pass is counted once, under the first kind that fits it."""
    kinds = collections.Counter(
        RESTLESS if not record["halted"] else UNCLEAR if right else WRONG
        for record, right in zip(records, _right(records, label_noise).tolist(), strict=True)
        if not passes(record | {"correct": right})
    )
    return {kind: kinds[kind] for kind in (WRONG, UNCLEAR, RESTLESS)}
