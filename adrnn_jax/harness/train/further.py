"""Which attempt follows one that has failed validation: a refinement, a repeat or a restart."""

import functools
from collections import Counter
from collections.abc import Collection, Iterator

from ml_collections import ConfigDict

from adrnn_jax.harness.data.splits import Splits
from adrnn_jax.harness.task import make_task
from adrnn_jax.harness.train import misses, restarts, validation
from adrnn_jax.harness.train.attempt import Attempt, Trained
from adrnn_jax.harness.train.storage import RunStorage

REPEATS = "It fits its training examples, so the same kind of model is trained again."


def further(
    trained: list[Trained],
    fresh: list[ConfigDict],
    splits: Splits,
    run: RunStorage,
    by_hand: Collection[str],
) -> Iterator[tuple[str, Attempt]]:
    """Until one of `trained` passes: what the misses call for, or else the next of `fresh`.

    Each comes with its reason, in words.
    """

    @functools.cache
    def misses_of(number: int) -> misses.Misses:
        task, model, _ = trained[number]
        return misses.search(make_task(task.config, task.facts), model, splits.train or ())

    made: Counter[str] = Counter()
    begun, before = 0, misses.Misses()  # the last attempt that began afresh
    while True:
        task, model, _ = trained[parent := begun + best(trained[begun:])]  # refining may do harm
        if not (verdict := task.verdict) or not verdict.scored or verdict.passed:
            return
        number, missed = len(trained), misses.Misses()
        may_refine = made["refinements"] < task.config.restarts.refinements
        may_repeat = bool(fresh) and made["repeats"] < task.config.restarts.repeats
        # With wrong labels, the misses would be those.
        if (may_refine or may_repeat) and not task.config.validation.label_noise:
            missed = misses_of(parent)
        if may_refine and missed.promise(before, verdict):
            kind, config = "refinements", restarts.following(task, "refining", by_hand, number)
        elif may_repeat and missed.fits:
            task = trained[begun].task
            kind, config = "repeats", restarts.following(task, "repeating", by_hand, number)
        elif made["restarts"] < len(fresh):
            kind, config = "restarts", fresh[made["restarts"]]
        else:
            return
        made[kind] += 1
        config = restarts.as_begun(config, run.config_of(number))
        new, said = make_task(config, splits.record["facts"]), validation.sentence(verdict)
        if config.restarts.refines:
            said += f" It goes on with the {missed.share:.1%} of training that it misses."
            before = missed._replace(examples=[*before.examples, *missed.examples])
            yield said, Attempt(new, splits._replace(missed=before.examples), model)
        else:
            begun, before, restart = number, misses.Misses(), f"{made['restarts']} of {len(fresh)}"
            said += f" {REPEATS}" if kind == "repeats" else f" Restart {restart}."
            yield said, Attempt(new, splits)


def best(trained: list[Trained]) -> int:
    ranks = [validation.rank(one.task.verdict) for one in trained]
    return ranks.index(max(ranks))
