"""From the records of a set's examples to its summary, and from summaries to a table."""

import logging
import math
import statistics
from collections.abc import Mapping, Sequence

from adrnn_jax.base.task import Record, Task

log = logging.getLogger("adrnn")
Summary = dict[str, float]

COUNTS = ("examples", "out_of", "mean_steps", "capped", "skipped")
NOT_SCORES = ("index", "correct", "steps", "halted", "difficulty")  # of a record
MISSING = "–"


class Number(float):
    """A score that is no share, and so is not shown in per cent."""


def _score(key: str, values: Sequence[float]) -> float:
    mean = sum(values) / len(values)
    share = key.endswith("_accuracy") or all(isinstance(value, bool) for value in values)
    return mean if share else Number(mean)


def _own_scores(records: Sequence[Record], task: Task) -> Summary:
    """Each number's mean over the records that have it, and then what the task makes of them."""
    values: dict[str, list[float]] = {}
    for record in records:
        for key, value in record.items():
            if isinstance(value, int | float) and key not in NOT_SCORES and key[:1] != "_":
                values.setdefault(key, []).append(value)
    values |= {key: [float(value)] for key, value in task.summarise(records).items()}
    return {key: _score(key, found) for key, found in values.items()}


def summarise(records: Sequence[Record], task: Task, sampled: int = 0, size: int = 0) -> Summary:
    """The records are of the readable examples among so many `sampled` from a set's `size`."""
    if nan := sum(record.get("reason") == "nan" for record in records):
        log.warning("%d of %d examples ended in a NaN", nan, len(records))
    summary = {
        "examples": len(records),
        **({"out_of": size} if sampled < size else {}),
        "accuracy": statistics.fmean(record["correct"] for record in records),
        "mean_steps": statistics.fmean(record["steps"] for record in records),
        "capped": sum(not record["halted"] for record in records),
    }
    for key, value in _own_scores(records, task).items():
        if math.isfinite(value):
            summary[f"task_{key}" if key in ("accuracy", *COUNTS) else key] = value
        else:  # JSON has no word for it
            log.warning("the score %s is %s, and is left out", key, value)
    return summary | ({"skipped": sampled - len(records)} if sampled > len(records) else {})


def plain_numbers(summaries: Mapping[str, Summary]) -> list[str]:
    """The keys of the scores that are no shares, which JSON cannot tell from the others."""
    scores = (pair for summary in summaries.values() for pair in summary.items())
    return sorted({key for key, value in scores if isinstance(value, Number)})


def shown(key: str, value: float) -> str:
    if key in COUNTS:
        return f"{value:.1f}" if isinstance(value, float) else str(value)
    return f"{value:.4g}" if isinstance(value, Number) else f"{value:.2%}"


def rows_of(summaries: Mapping[str, Summary]) -> list[list[str]]:
    """A heading, and a row for each summary."""
    keys = list(dict.fromkeys(key for summary in summaries.values() for key in summary))
    keys.sort(key=lambda key: key not in COUNTS[:2])  # the sample's size beside the set's
    rows = [["", *(key.replace("_", " ") for key in keys)]]
    return rows + [
        [name, *(shown(key, row[key]) if key in row else MISSING for key in keys)]
        for name, row in summaries.items()
    ]


def table(summaries: Mapping[str, Summary]) -> str:
    """Summaries by name, as aligned text."""
    rows = rows_of(summaries)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    )
