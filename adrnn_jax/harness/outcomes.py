"""What the functions of the library return, and how a notebook shows each."""

import base64
import dataclasses
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Bool, Int, Shaped

from adrnn_jax.harness import markup
from adrnn_jax.harness.evaluation.summaries import rows_of
from adrnn_jax.harness.markup import tag


class _Keyed:
    """The keys of one field are attributes too, and complete with Tab."""

    _keyed: ClassVar[str]

    def __getattr__(self, name: str) -> Any:
        if name not in (values := vars(self).get(self._keyed, {})):
            raise AttributeError(f"this {type(self).__name__} has no {name!r}")
        return values[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *vars(self)[self._keyed]]


@dataclasses.dataclass(frozen=True)
class Solution(_Keyed):
    """One answer. Each key of `answer` is an attribute too, as in `solution.route`.

    Attributes:
        steps: how many the network took.
        halted: whether it stopped by itself.
        reason: why it stopped: "halted", "cap", "nan" or "overflow".
        valid: whether the answer passed an independent check, or None if there is none.
        answer: the other keys that `adrnn solve --json` prints for this model, and any arrays.
        pictures: the files that it would write, by the end of their names.
    """

    steps: int
    halted: bool
    reason: str
    valid: bool | None
    answer: dict[str, Any]
    pictures: dict[str, bytes] = dataclasses.field(repr=False)

    _keyed = "answer"

    def _repr_html_(self) -> str:
        """Its plain values, and its still picture or else its animation."""
        fields = {"steps": self.steps, "reason": self.reason, "valid": self.valid} | self.answer
        plain = {k: x for k, x in fields.items() if isinstance(x, int | float | str) and x != ""}
        drawn = [(end, x) for end in ("png", "gif") for x in self.pictures if x.endswith(end)]
        pictures = (
            f'<img alt="the answer" src="data:image/{end};base64,'
            f'{base64.b64encode(self.pictures[name]).decode()}">'
            for end, name in drawn[:1]
        )
        return tag("p", ", ".join(f"{key}: {x}" for key, x in plain.items())) + "".join(pictures)


@dataclasses.dataclass(frozen=True)
class Prediction:
    """The answers to many inputs. Each field has an entry for each input.

    Attributes:
        y: the answers: an array for a batch or for one label each, and otherwise a list.
        sure: whether each can be trusted.
        steps: how many the network took.
        why_not_sure: the reason, or "" for an answer that is sure.
        doubt: like `y`, with True at the positions that are in doubt.
    """

    y: Any
    sure: Bool[np.ndarray, " examples"]
    steps: Int[np.ndarray, " examples"]
    why_not_sure: Shaped[np.ndarray, " examples"]
    doubt: Any


@dataclasses.dataclass(frozen=True)
class Evaluation(_Keyed):
    """A model's score on a set of examples. Each key of `others` is an attribute too.

    Attributes:
        set: the name of the set that was scored.
        examples: how many were scored. If they are a sample, `others` has the set's size as
            `out_of`.
        accuracy: the share that are wholly right.
        mean_steps: the mean halting step.
        capped: how many did not halt by themselves.
        others: whatever else `adrnn evaluate --json` prints for this model.
    """

    set: str
    examples: int
    accuracy: float
    mean_steps: float
    capped: int
    others: dict[str, float]

    _keyed = "others"

    def _repr_html_(self) -> str:
        return _table([self])


def _table(tests: list[Evaluation]) -> str:
    own = "examples", "accuracy", "mean_steps", "capped"
    head, *rows = rows_of({x.set: {key: getattr(x, key) for key in own} | x.others for x in tests})
    return markup.table(head, rows)


@dataclasses.dataclass(frozen=True)
class Run:
    """A finished run.

    Attributes:
        workdir: where it is stored.
        model: the trained network: the last, or with `validation.keep="best"` the best.
        tests: an `Evaluation` for each of its test sets, by name.
        held: whether the model met `validation.target`, or None if that is 0.
        verdict: the same in words, with what to do next.
    """

    workdir: Path | str
    model: Any = dataclasses.field(repr=False)
    tests: dict[str, Evaluation]
    held: bool | None = None
    verdict: str = ""

    def _repr_html_(self) -> str:
        stored = tag("p", f"The model and report.html are in {self.workdir}.")
        return tag("p", self.verdict) + _table(list(self.tests.values())) + stored
