"""What to tell the user after validation: how far answers can be sure, or what to try next."""

from collections.abc import Sequence

import scipy
from ml_collections import ConfigDict

from adrnn_jax.arrays.evidence import Evidence
from adrnn_jax.base.task import Record
from adrnn_jax.base.verdict import RESTLESS, WRONG, Verdict, count_misses, label_counts

LEARNED = 0.9  # of the training examples are right
FEW_EXAMPLES = 1000  # in training
MOST_NOISE = 0.15  # a larger share of contradicted labels looks like a model that has not learned
FAR = 16  # times the trained size


def after_passing(evidence: Evidence, axes: int) -> str:
    far, largest = FAR * evidence.trained, evidence.largest(axes)
    if largest >= far:
        return f"Its answers can be sure up to size {largest:,}."
    if largest:
        reach = f"Its answers can be sure only up to size {largest:,}. Validate on"
    else:
        near = f"{evidence.wanted([evidence.trained] * axes)} to be sure at that size"
        reach = f"Too little was validated for any answer to be sure. Validate on {near}, or on"
    return f"{reach} {evidence.wanted([far] * axes)} to be sure up to size {far:,}."


def _wrong(records: Sequence[Record], label_noise: float) -> int:
    """Whether or not they came to rest, or are clear."""
    at_rest = [x | {"halted": True} for x in records]
    return count_misses(at_rest, lambda x: x["correct"], label_noise)[WRONG]


def _noise(trained: Sequence[Record], validated: Sequence[Record]) -> float:
    """A `label_noise` that would explain the misses, if they are few, and alike at both sizes."""
    (labels, differ), both = label_counts(trained).sum(1), [*trained, *validated]
    total, contradicted = label_counts(both).sum(1)
    share, most = contradicted / total, (contradicted + 3 * contradicted**0.5) / total
    alike = differ > scipy.stats.binom.ppf(0.01, labels, share / 1.5)
    likely = alike and share <= MOST_NOISE and all(x["_clear"] for x in trained)
    return most if likely and not _wrong(both, most) else 0.0


def after_failing(
    verdict: Verdict,
    config: ConfigDict,
    validated: Sequence[Record],
    trained: Sequence[Record],
    examples: int,
) -> str:
    """`trained` are the records of some of the training `examples`."""
    misses, size = verdict.misses or {}, max(x["difficulty"] for x in trained)
    accuracy = 1 - _wrong(trained, config.validation.label_noise) / len(trained)
    commonest = max(misses, key=misses.__getitem__)
    longer = f"train.steps={3 * config.train.steps}"
    if config.restarts.refines:  # its steps are those of a refinement
        longer = f"restarts.refinements={2 * config.restarts.refinements}"
    noise = _noise(trained, validated)
    found = f"It is right on {accuracy:.0%} of {len(trained)} training examples, of size {size}"
    if commonest == WRONG and noise > config.validation.label_noise:
        return (
            f"{found}, and its errors are scattered as wrong labels would be. If some may be, set "
            f"validation.label_noise={noise:.2g}; otherwise try {longer}."
        )
    if accuracy < LEARNED:
        return f"{found}, so it did not learn the rule. Try {longer}."
    unfinished = not any(x["correct"] for x in validated if not x["halted"])
    if examples < FEW_EXAMPLES:
        remedy = f"Train on more examples, such as {max(10 * examples, FEW_EXAMPLES):,}"
    elif commonest == WRONG:
        remedy = f"Train on larger examples too, such as of size {size * 3 // 2}"
    elif commonest == RESTLESS and unfinished:
        remedy = f"Try halting.steps_per_side={4 * config.halting.steps_per_side:g}"
    else:
        remedy = f"Try {longer}"
    return f"{found}, but that did not carry over. {remedy}."
