"""All that the trainer and the commands know about a task."""

import abc
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, UInt8
from ml_collections import ConfigDict

from adrnn_jax.base.drivers import DRIVERS
from adrnn_jax.base.keys import Key
from adrnn_jax.base.verdict import Verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Facts = dict[str, Any]  # what was found in the training data, as JSON values
Options = Mapping[str, Mapping[str, Any]]  # by name: the arguments of argparse's `add_argument`
Record = dict[str, Any]  # how one example was answered; see `Task.score`
Requirements = Iterator[tuple[str, bool, str]]
Sets = dict[str, Sequence]  # examples, by the name of their set
Solved = list[tuple[dict[str, Any], dict[str, bytes]]]  # see `Task.solve`
Rgb = UInt8[np.ndarray, "height width 3"]

UNNAMED = ""  # the set of a file or folder that names none
EMPTY: Any = MappingProxyType({})
THRESHOLD: dict[str, Any] = {
    "threshold": {"type": float, "help": "at which to halt; default: the model's own"}
}
RUNNING = THRESHOLD | {"driver": {"choices": DRIVERS, "help": "default: the fastest"}}


class Task(abc.ABC):
    """A problem to train on: a subclass gives `build`, `batch`, `loss` and `score`.

    Every other member has a default, and overriding one adds a command or a part of the report. A
    task reports a user's bad input as a ValueError, which the command line prints as one line.

    Attributes:
        config: what the user asked for.
        facts: what `survey` found in the training data. They are stored with the model, and are
            empty until the data has been read.
        verdict: the stored model's, if it was validated against `validation.target`.
        config_keys: the task's own config keys, as `{"dotted.key": Key(...)}`.
        score_options: the keywords that `score` takes, each with the arguments of argparse's
            `add_argument`. They are flags of `adrnn evaluate`.
        solve_options: the same for `solve`.
        held_out_name: the name of the set that is held out of the training data.
        validates_on_all: whether the verdict scores each validation set whole, and not a sample.
        difficulty: what a record's `difficulty` measures.
        metric: the score by which the best model is chosen. Higher is better.
        tie_breaker: a second score, for models that tie on the first.
        columns: those of a paper's table, each a score and the test sets to average it over.
        published: that table's rows, in per cent, by `label`.
    """

    facts: Facts = EMPTY
    verdict: Verdict | None = None

    config_keys: Mapping[str, Key] = EMPTY
    score_options: Options = EMPTY
    solve_options: Options = EMPTY
    held_out_name = "held out"
    validates_on_all = False
    difficulty = "difficulty"
    metric = "accuracy"
    tie_breaker = "position_accuracy"
    columns: Mapping[str, tuple[str, list[str]]] = EMPTY
    published: Mapping[str, tuple[float | None, ...]] = EMPTY

    def __init__(self, config: ConfigDict) -> None:
        self.config = config

    @classmethod
    def for_facts(cls, facts: Facts) -> type["Task"]:
        """The class that serves data with these facts, if a subclass is for some kind of it."""
        return cls

    def _lacks(self, method: str) -> ValueError:
        return ValueError(f"the task {self.config.task!r} has no {method} method; add one")

    # Training

    def requirements(self) -> Requirements:
        """(key, whether its value is usable, what it must be), where keys depend on each other.

        Checking ends at the first False.
        """
        return iter(())

    @abc.abstractmethod
    def build(self, rngs: nnx.Rngs) -> Any:
        """A fresh model: an NNX module that holds parameters, and perhaps random streams."""

    @abc.abstractmethod
    def batch(self, step: int, rows: range, examples: Sequence | None) -> Any:
        """These rows of this step's batch, as NumPy arrays: a pure function of the seed.

        With a data set, row i is made from `examples[i]` and not generated.
        """

    @abc.abstractmethod
    def loss(
        self, model: Any, batch: Any, step: Int[Array, ""]
    ) -> tuple[Float[Array, ""], dict[str, Float[Array, ""]]]:
        """The loss and the metrics. Each is a mean over examples, so that a batch can be split."""

    def varied(self, example: Any, seed: Sequence[int]) -> Any:
        """A stored example as training draws it: itself, or another that follows from it."""
        return example

    def projected(self, model: Any) -> Any:
        """The model after an update, with its weights brought back to those that are allowed."""
        return model

    def finished(self, model: Any, train: Sequence) -> Any:
        """The model after its last update, with any last work done on the training examples."""
        return model

    @property
    def attempts(self) -> Sequence[str]:
        """What each attempt changes, the first too, as `restarts.settings` gives it."""
        restarts = self.config.restarts
        return ["", *itertools.islice(itertools.cycle(restarts.settings or [""]), restarts.times)]

    def check_training(self, examples: Sequence | None) -> None:  # noqa: B027
        """Raise a ValueError if a new run could not learn. `examples` are those of a data set."""

    def remedies(self, fault: str) -> Sequence[str]:
        """What to change if halting has "collapsed", or is "capped" or "capped in training".

        The trainer warns of a fault that has a remedy, when the metrics `steps` and `capped` or
        the tests show it.
        """
        return ()

    # Data

    def read(self, path: Path) -> Sequence | Sets:
        """The items in a user's file or folder, or its sets of them by name.

        "train" is trained on, "val" or "validation" validates, and any other set is a test. Items
        under the empty name belong to no set, and a share of them is held out.
        """
        raise self._lacks("read")

    def own_data(self) -> Sets | None:
        """The same without `train.data`, if the task makes a whole data set at the start."""
        return None

    def pack(self, x: Any, y: Any, val: Any) -> dict[str, np.ndarray]:
        """The arguments of `fit`, as the arrays of an `.npz` that `read` takes."""
        raise self._lacks("pack")

    def unpack(self, data: Any) -> Sequence:
        """The items of what `evaluate` was given in place of a path: a pair, or a function."""
        raise ValueError(f"the task {self.config.task!r} takes no arrays; give a path")

    def identity(self, item: Any) -> tuple[Any, Any]:
        """An item's input and its answer, each a pytree of arrays, numbers or strings.

        Items with equal inputs are held out together.
        """
        return item, None

    def set_aside(self, item: Any) -> str | None:
        """The name of a test set, for an item of the training data that is unfit to train on."""
        return None

    def survey(self, train: Sequence, sets: Sets) -> Facts:
        """The `facts` of the training items, none held out yet. It may refuse any of the sets."""
        return {}

    def survey_trained(self, model: Any, train: Sequence | None) -> Facts:
        """Further `facts`, which need the trained model. `train` is as `batch` draws from it."""
        return {}

    def examples(self, items: Sequence, training: bool) -> Sequence:
        """Items as `batch` takes them, or as `score` does, once the `facts` are known."""
        return items

    def describe(self, train: Sequence, sets: Sets) -> str:
        """What a run says of the items as it starts, beside the size of each set."""
        return ""

    def data_set(self) -> Any:
        """The module that stores examples for TFDS; `store/data_sets.py` says what it holds."""
        raise self._lacks("data_set")

    # Testing

    def test_sets(self) -> Mapping[str, Sequence]:
        """Generated examples by name, for the table that ends a run."""
        return {}

    def validation_sets(self) -> Mapping[str, Sequence]:
        """Generated examples to validate on, if the data has none. They are in no test set."""
        return {}

    @abc.abstractmethod
    def score(self, model: Any, examples: Sequence, max_steps: int | None) -> list[Record]:
        """For each example: `correct`, `steps`, `halted`, `difficulty`, and any other values.

        The summary has the mean of each other number, unless its key starts with "_". That of a
        truth value, or under a key that ends in `_accuracy`, is a share, and is shown in per cent.
        Of examples that took equally long, the report shows those of the lowest `_confidence`.
        An example with several labels gives `_labels`: their number, and how many are contradicted.
        """

    def summarise(self, records: Sequence[Record]) -> dict[str, float]:
        """The scores of a set that are no means over its records."""
        return {}

    def passes(self, record: Record) -> bool:
        """Whether an answer counts towards `validation.target`."""
        return record["correct"] and record["halted"]

    def conclude(
        self, model: Any, verdict: Verdict, scored: Sequence[tuple[Any, Record]], train: Sequence
    ) -> Verdict:
        """The verdict with its `advice` and its `evidence`, from the examples that were scored."""
        return verdict

    # Using a model

    def solve(self, model: Any, source: Any, max_steps: int | None) -> Solved:
        """For each problem in a file or a Python value: its answer, and files to write.

        An answer has `steps`, `halted`, other JSON values, and NumPy arrays, which only Python
        callers get. The files are keyed by the end of their names.
        """
        raise self._lacks("solve")

    def predict(self, model: Any, x: Any, max_steps: int | None) -> dict[str, Any]:
        """The fields of a `Prediction`, for inputs as `fit` takes them."""
        raise ValueError(f"the task {self.config.task!r} takes no arrays; use solve or evaluate")

    def plot_answer(self, model: Any, x: Any, max_steps: int | None) -> "Figure":
        """One input, with its answer."""
        raise self._lacks("plot_answer")

    def plot_states(self, model: Any, x: Any, max_steps: int | None) -> "Figure":
        """The hidden channels on one input, step by step."""
        raise self._lacks("plot_states")

    def program(self, model: Any) -> tuple[Callable[..., dict[str, Array]], tuple]:
        """For `export`: inference as a function of arrays, and its arguments' symbolic shapes."""
        raise self._lacks("program")

    @property
    def hardenings(self) -> Sequence[str]:
        """For `extract`: what each further training changes, if the model has no rule as it is."""
        raise ValueError("only a model of fit has a rule; use the model itself")

    def extracted(self, model: Any, train: Sequence) -> Facts:
        """For `extract`: the further facts with which this task builds the model's rule."""
        raise self._lacks("extracted")

    def source(self, model: Any, suffix: str) -> str | None:
        """For `export`: the text of a file with this ending, or None to use `program`."""
        return None

    # The report

    @property
    def label(self) -> str:
        """The model's name in tables."""
        return self.config.task

    @property
    def thresholds(self) -> Sequence[float]:
        """The halting thresholds of the report's curve, which `score` takes as `threshold`."""
        return ()

    def thumbnail(self, example: Any) -> tuple[str, Rgb] | None:
        """A caption and a small picture, with which the report shows what took longest."""
        return None

    def comparison(self, model: Any, examples: Sequence) -> "Figure | None":
        """The inputs, the truths and the answers of a few examples."""
        return None

    def film(self, model: Any, example: Any) -> list[tuple[str, Rgb]]:
        """Captioned pictures of the network at work."""
        return []

    def by_fixed_steps(self, model: Any, examples: Sequence, steps: int) -> dict[int, float]:
        """The accuracy after fixed numbers of steps, up to about `steps`, or none if too dear."""
        return {}
