"""What a run trains, validates and tests on, and what `evaluate` scores."""

import collections
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from adrnn_jax.base.files import listed
from adrnn_jax.base.lazy import joined, taken
from adrnn_jax.base.task import Sets
from adrnn_jax.harness.data.sets import (
    TRAIN,
    UNREADABLE,
    Data,
    Hashes,
    hashes,
    is_validation,
)
from adrnn_jax.harness.errors import UsageError
from adrnn_jax.harness.store import migrations
from adrnn_jax.harness.task import make_task

log = logging.getLogger("adrnn")
ALL = "all"  # what `evaluate` calls a set that has no name


class Splits(NamedTuple):
    """A run's data.

    Attributes:
        record: what `data.json` holds: the sets' digests, the facts, and how they were split.
        train: the examples to train on.
        tests: every other set, whole.
        validation: of each set that may validate, the examples that do not repeat training.
        trained: the hashes of the training inputs.
        description: for the user.
        missed: any training examples from which every second row of a batch is drawn.
    """

    record: dict[str, Any]
    train: Sequence | None
    tests: Sets
    validation: Sets
    trained: bytes = b""
    description: str = ""
    missed: Sequence = ()


NO_DATA = Splits({"digests": {}, "facts": {}, "split": {}}, None, {}, {})  # batches are generated


def is_held_out(inputs: Hashes, share: float) -> np.ndarray:
    """By each input's own hash, so that no other example moves it.

    Only a set so small that one side would be empty gives that side the nearest input.
    """
    distinct = np.unique(inputs[inputs != UNREADABLE])
    if not share or len(distinct) < 2:
        return np.zeros(len(inputs), bool)
    count = np.clip(np.searchsorted(distinct / 2**64, share), 1, len(distinct) - 1)
    return inputs < distinct[count]


def _share(data: Data) -> float:
    """Sets that the user made stay whole, unless a verdict is asked for and none can give it."""
    config = data.task.config
    spared = any(map(is_validation, data.sets)) or (data.named and not config.validation.target)
    return 0.0 if spared else config.train.held_out


def check_unchanged(data: Data, record: dict[str, Any], only: Sequence[str] = ()) -> None:
    """Refuse data that is not what a stored run began with, in any set or `only` in these."""
    if not (then := record["digests"]) or not data.path:
        return
    now = data.file_digests if "files" in then else data.digests()
    names = [f"set {name}" for name in only] or sorted(then.keys() | now.keys())
    if changed := [name for name in names if then.get(name) != now.get(name)]:
        raise ValueError(
            f"the data changed since the run began (its {listed(changed)}); restore it, or "
            "choose another workdir"
        )


def _split(data: Data, split: dict[str, Any]) -> tuple[Sequence, Hashes, Sets]:
    """The training items, their inputs' hashes, and the sets that are taken from among them."""
    task, pool, inputs = data.task, data.sets[TRAIN], data.hashes[TRAIN][0]
    places = collections.defaultdict(list)
    for index, readable in enumerate(inputs != UNREADABLE):
        places[(readable and task.set_aside(pool[index])) or TRAIN].append(index)
    if not (usable := np.array(places.pop(TRAIN, ()), int)).size:
        raise ValueError(f"has nothing to train on; all of it is in the set {listed(places)}")
    if split.get("format") == 1:
        others = [name for name in data.sets if name != TRAIN]
        train, held = migrations.hold_out(taken(pool, usable), others, split, task.config)
        trained = hashes(task, train)[0]
    else:
        out = is_held_out(inputs[usable], split["share"])
        train, held = taken(pool, usable[~out]), taken(pool, usable[out])
        trained = inputs[usable[~out]]
    taken_out: Sets = {task.held_out_name: held} if len(held) else {}
    return train, np.unique(trained), taken_out | {x: taken(pool, places[x]) for x in places}


def make_splits(data: Data | None, record: dict[str, Any] | None = None) -> Splits:
    """A stored run's `record` has the facts and the split that it began with, and they stand."""
    if data is None:
        return NO_DATA
    if TRAIN not in data.sets:
        raise ValueError(f"has only {listed(data.sets)}; add a set to train on")
    others = {name: items for name, items in data.sets.items() if name != TRAIN}
    split = record["split"] if record else {"share": _share(data)}
    if data.from_tfds:
        record = {"digests": data.digests(), "facts": {}, "split": split}
        return Splits(record, data.sets[TRAIN], others, {}, description=_sizes(data.sets))

    known = record["facts"] if record else {}
    facts = make_task(data.task.config, known).survey(data.sets[TRAIN], others) | known
    task = make_task(data.task.config, facts)
    train, trained, taken_out = _split(data, split)
    sets = {x: items for x, items in taken_out.items() if x not in others} | others
    sets = dict(sorted(sets.items(), key=lambda pair: not is_validation(pair[0])))
    validation, lines = {}, [_sizes({TRAIN: train} | sets), task.describe(train, sets)]
    for name in [x for x in sets if is_validation(x)] or sets.keys() & {task.held_out_name}:
        inputs = (data.hashes[name] if name in others else hashes(task, sets[name]))[0]
        new = np.flatnonzero(~np.isin(inputs, trained) | (inputs == UNREADABLE))
        validation[name] = task.examples(taken(sets[name], new), training=False)
        if repeats := len(inputs) - len(new):
            lines.append(f"{name}: {repeats:,} repeat a training input, and do not validate")
    return Splits(
        {"digests": data.digests(), "facts": facts, "split": split},
        task.examples(train, training=True),
        {name: task.examples(items, training=False) for name, items in sets.items()},
        validation,
        trained.tobytes(),
        "\n".join(filter(None, lines)),
    )


def _sizes(sets: Sets) -> str:
    return "Examples: " + ", ".join(f"{len(x):,} in {name}" for name, x in sets.items())


def _with_training_apart(data: Data, trained: Hashes) -> Sets:
    """A file's sets, with those examples of its training set that a model has not seen apart."""
    sets, task = dict(data.sets), data.task
    if TRAIN not in sets or data.from_tfds:
        return sets
    pool = sets.pop(TRAIN)
    if trained.size and (seen := np.isin(hashes(task, pool)[0], trained)).any():
        if not seen.all():
            sets.setdefault(task.held_out_name, taken(pool, np.flatnonzero(~seen)))
        return sets | {TRAIN: taken(pool, np.flatnonzero(seen)), ALL: pool}
    return sets | {TRAIN if data.named else ALL: pool}


def set_to_score(data: Data, trained: Hashes, name: str | None) -> tuple[str, Sequence]:
    """The set of this name, or else the test sets, or else what was validated on or held out."""
    others = data.sets.keys() - {TRAIN}
    if name in others or (name is None and others):
        trained = trained[:0]  # the training set is not scored, so it need not be read
    sets, held = _with_training_apart(data, trained), data.task.held_out_name
    if name is not None and name not in sets:
        raise UsageError(f"--set: {data.path} has no set {name!r}; use one of {listed(sets)}")
    unseen = [x for x in sets if x not in (TRAIN, ALL)]
    tests = [x for x in unseen if not is_validation(x) and x != held]
    if not (names := [name] if name else tests or unseen[:1] or [ALL] * (TRAIN not in sets)):
        raise UsageError(
            f"{data.path}: the model was trained on all of it; give other data, or --set={TRAIN}"
        )
    if not name and names == [held] and held not in data.sets:
        log.warning("%s: left out %d examples that were trained on", data.path, len(sets[TRAIN]))
    items = joined([sets[x] for x in names])
    return ", ".join(names), items if data.from_tfds else data.task.examples(items, training=False)
