"""What opens stored work of format 1, which the releases before 0.2.0 wrote.

Files are read as today's without being changed. A workdir is converted when it is trained further.
"""

import collections
import functools
import itertools
import json
import math
import random
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from adrnn_jax.base.lazy import sample, taken
from adrnn_jax.base.task import Facts
from adrnn_jax.base.verdict import Verdict
from adrnn_jax.harness.config.schema import resolve, schema
from adrnn_jax.presets import INHERITED, Settings, flatten, merge

Content = dict[str, Any]  # of a JSON file
Split = tuple[Sequence, Sequence]  # the items to train on, and those held out

# What a run did before each of these keys existed.
# fmt: off
BEFORE_ITS_KEY: Settings = {
    "cell.interneuron_kernel_size": None, "dtype": "float32", "masks.channels": 3,
    "masks.exif": "apply", "masks.kind": "semantic", "masks.void": "none", "model.halting": False,
    "name": "Unnamed", "objective.early_negatives": False, "objective.name": "final",
    "objective.ponder_half_life": 0, "objective.schedule_limit": 0.0, "objective.soft_pooling": 0,
    "optimizer.matrices": "all", "precision": "default", "readout.pool": "max",
    "restarts.settings": None, "restarts.times": 0, "state.spacing": 0.0, "state.tolerance": 0.0,
    "stem.pool_size": 2, "train.data_from": 0.0, "train.held_out": 0.0, "train.in_order": False,
    "train.init_part": "all", "train.pairs": False, "validation.examples": 128,
    "validation.keep": "last", "validation.length": None, "validation.target": 0.0,
    "validation.times": 0,
}
# fmt: on
# A run wrote the facts of its data into its config. A user may have set the second kind too.
FOUND = "arrays.", "masks.classes", "lines.tokens", "lines.answers", "lines.several"
FOUND_OR_SET = "images.classes", "images.shape", "images.levels", "masks.rarest", "train.crop"
# These tasks had other recipes, and a stored run keeps its own: the starts of their keys, and the
# number of steps that a run had unless the user chose one.
TRAINING = "optimizer.learning_rate", "optimizer.weight_decay", "train.curriculum"
NETWORK = "cell.", "state.", "stem.", "readout.", "objective."
FIT = "optimizer.", "restarts.", "adapt.", "train.symmetries"
RECIPES = {
    "arrays": ((*TRAINING, *NETWORK, *FIT), 1400),
    "masks": ((*TRAINING, *NETWORK, "halting.initial_bias"), 4000),
    "pathfinder": (TRAINING, 3000),
}


def _settings(old: Content) -> tuple[Content, Facts, list[str]]:
    """The config, the facts that it held, and the keys whose values the user never chose."""
    settings = flatten(old)
    settings.pop("validation.held", None)
    found = {key: x for key, x in settings.items() if key.startswith(FOUND + FOUND_OR_SET)}
    facts = {key.partition(".")[2]: x for key, x in found.items() if x is not None}
    if "sizes" in facts:
        facts["longest"] = facts.pop("sizes")[0]
    if settings["task"] == "masks":  # a palette's classes were its colours
        facts |= {"palette": None, "mode": None}
    settings = {key: x for key, x in settings.items() if not key.startswith(FOUND)}
    before = BEFORE_ITS_KEY | {"train.seed": settings.get("test.seed", 0)}
    added = {key: before[key] for key in (before.keys() & schema(settings)) - settings.keys()}
    # Format 1 kept the options of every cell, rule and objective.
    new = merge(ConfigDict(), settings, added, {INHERITED: tuple(settings.items())})
    config, unchosen = resolve(new).to_dict(), [*added, *(found.keys() & FOUND_OR_SET)]
    recipe, steps = RECIPES.get(settings["task"], ((), None))
    unchosen += [key for key in flatten(config) if key.startswith(recipe)]
    unchosen += ["train.steps"] * (settings["train.steps"] == steps)
    return config, facts, unchosen


def was_found(key: str, stored: Any, asked: Any) -> bool:
    """Whether the run itself made the stored value of the one that was asked for."""
    return key == "train.crop" and stored < asked


def model(old: Content) -> Content:
    """Of `model.json`."""
    settings, facts, _ = _settings(old["config"])
    passed = old["config"].get("validation", {}).get("held")
    _, validated = old["config"].get("arrays", {}).get("sizes") or (0, 0)
    verdict = None if passed is None else Verdict(passed, difficulty=validated)._asdict()
    return {"config": settings, "facts": facts, "verdict": verdict, "split": data(old)["split"]}


def config(old: Content) -> Content:
    """Of `config.json`."""
    settings, _, pinned = _settings(old["config"])
    return {"config": settings, "pinned": sorted({*pinned, *old.get("newer", ())})}


def data(old: Content, folder: Path | None = None) -> Content:
    """What `data.json` would hold, from `config.json` and the workdir's newest checkpoint."""
    settings, facts, _ = _settings(old["config"])
    notes = folder.glob("checkpoints/*/notes/metadata") if folder else ()
    newest = max(notes, key=lambda file: (len(str(file)), file), default=None)
    try:
        files = newest and json.loads(newest.read_bytes()).get("data")
    except ValueError:  # a damaged checkpoint is passed over
        files = None
    test = settings["test"]
    split = {"format": 1, "share": settings["train"]["held_out"], "seed": test["seed"]}
    split["most"] = test.get("examples")
    return {"digests": {"files": files} if files else {}, "facts": facts, "split": split}


def results(old: Content, settings: Content) -> Content:
    """Of `results.json`. Its config is the workdir's, unless the run has gone on since."""
    then = settings | {"train": settings["train"] | {"steps": old["steps"]}}
    studies = old["studies"].items()  # of the first examples of each set
    indexed = {name: x | {"index": list(range(len(x["correct"])))} for name, x in studies}
    return old | {"config": then, "studies": indexed}


def attempt_folder(folder: Path, number: int) -> Path:
    return folder / "restarts" / str(number) if number else folder


def workdir(folder: Path, kept: int, commit: Callable[[], None]) -> None:
    """Copy each attempt to its place, `commit`, and only then remove the old files."""
    restarts = [int(path.name) for path in folder.glob("restarts/[0-9]*")]
    shutil.rmtree(folder / "attempts", ignore_errors=True)  # of a conversion that was cut off
    for number in (0, *restarts):
        source = attempt_folder(folder, number)
        (target := folder / "attempts" / str(number)).mkdir(parents=True)
        names = ["checkpoints", "best", "metrics.jsonl", "events.*"]
        names += ["config.json"] * bool(number) + ["model"] * bool(number or not kept)
        for path in (path for name in names for path in source.glob(name)):
            (shutil.copytree if path.is_dir() else shutil.copy)(path, target / path.name)
    commit()
    for name in ("checkpoints", "restarts"):
        shutil.rmtree(folder / name, ignore_errors=True)
    for path in folder.glob("events.*"):
        path.unlink()


# Each task had its own way to hold examples out, and a stored run keeps it.


def _at_random(items: Sequence, split: Content, _: ConfigDict) -> Split:
    count = min(math.ceil(split["share"] * len(items)), len(items) - 1)
    order = np.random.default_rng(0).permutation(len(items))
    return taken(items, np.sort(order[count:])), taken(items, np.sort(order[:count]))


def _by_class(items: Sequence, split: Content, _: ConfigDict) -> Split:
    counts = collections.Counter(item.label for item in items)
    wanted = {label: min(math.ceil(split["share"] * n), n - 1) for label, n in counts.items()}
    train: list = []
    held: list = []
    for item in sample(items, len(items)) if split["share"] else items:
        wanted[item.label] -= 1
        (train if wanted[item.label] < 0 else held).append(item)
    return sample(train, len(train)), held


def _distinct_lines(items: Sequence, split: Content, _: ConfigDict) -> Split:
    distinct = list(dict.fromkeys(items))
    count = min(round(split["share"] * len(distinct)), split["most"])
    held = random.Random(split["seed"]).sample(distinct, count)
    unseen = {line.tokens for line in held}
    return [line for line in items if line.tokens not in unseen], held


def _end_of_text(items: Sequence, split: Content, settings: ConfigDict) -> Split:
    text, length = items[0].text[:1] + b"".join(x.text[1:] for x in items), settings.train.length
    end = len(text) - (max(round(split["share"] * len(text)), length + 1) if split["share"] else 0)
    starts = range(end, len(text) - length, length)
    held = [items[0]._replace(start=i, text=text[i : i + length + 1]) for i in starts]
    return [items[0]._replace(text=text[:end])], held


def _scattered(items: Sequence, split: Content, _: ConfigDict) -> Split:
    if not split["share"] or (size := len(items)) < 2:
        return items, ()
    strides = itertools.count(round(size / ((1 + 5**0.5) / 2)))
    order = next(n for n in strides if math.gcd(n, size) == 1) * np.arange(size) % size
    count = min(max(1, round(split["share"] * size)), size - 1)
    return taken(items, order[count:]), taken(items, order[:count])


_HOLD_OUT = {
    "arrays": _at_random,
    "masks": _at_random,
    "images": _by_class,
    "lines": _distinct_lines,
    "text": _end_of_text,
}


def hold_out(items: Sequence, others: Sequence[str], split: Content, settings: ConfigDict) -> Split:
    """`others` names the sets that the data has beside its training set."""
    spared = bool(others) if settings.task == "images" else {"val", "validation"} & {*others}
    own = split | {"share": 0} if spared else split
    return _HOLD_OUT.get(settings.task, _scattered)(items, own, settings)


@functools.lru_cache(4)
def shuffle(seed: int, epoch: int, size: int) -> np.ndarray:
    """The order of an epoch was a stride."""
    rng = np.random.default_rng([seed, epoch])
    while math.gcd(stride := int(rng.integers(1, size + 1)), size) != 1:
        pass
    return (stride * np.arange(size) + int(rng.integers(size))) % size
