"""A rule: the formulas of an automaton's bits, and of its answer."""

import json
from typing import Any, NamedTuple, Self

from flax import nnx

from adrnn_jax.arrays.automata.formulas import Formula, Syntax, Variable, clauses, plain


def _tuples(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    is_variable = len(value) == 3 and isinstance(value[1], str)
    return Variable(*map(_tuples, value)) if is_variable else tuple(map(_tuples, value))


class Automaton(NamedTuple):
    """Every bit starts off. All positions step at once, until a step changes nothing.

    Attributes:
        symbols: the values of an input.
        classes: the values of an answer, in the order in which `answers` tries them.
        axes: 1 for rows, and 2 for grids.
        one_label: whether the answer is the first class that any position has.
        bits: the formula of each bit's next value.
        answers: that of each class but the last, which is the answer if none holds.
        known: for each symbol, the states that training examples came to rest in, as numbers.
    """

    symbols: tuple[int, ...]
    classes: tuple[int, ...]
    axes: int
    one_label: bool
    bits: tuple[Formula, ...]
    answers: tuple[Formula, ...] = ()
    known: tuple[tuple[int, ...], ...] = ()

    def to_json(self) -> dict[str, Any]:
        return json.loads(json.dumps(self._asdict()))

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        return cls(**{name: _tuples(value) for name, value in content.items()})

    def text(self) -> str:
        syntax: Syntax = plain(self.symbols)

        def line(start: str, formula: Formula) -> str:
            first, *others = clauses(formula, syntax)
            if len(whole := " or ".join([start + first, *others])) <= 100:
                return whole
            return f"\n{'or ':>{len(start)}}".join([start + first, *others])

        lines = [line(f"b{i} = ", formula) for i, formula in enumerate(self.bits)]
        for label, formula in zip(self.classes, self.answers, strict=False):
            lines.append(line(f"y = {label} if {'anywhere ' * self.one_label}", formula))
        return "\n".join([*lines, f"y = {self.classes[-1]} otherwise"])


class Rule(nnx.Module):
    """What `extract` returns. Printing it gives its formulas.

    `predict`, `evaluate`, `solve`, `plot_states` and `save_model` take it as they take a model.

    Attributes:
        bits: how many bits a position has.
    """

    def __init__(self, automaton: Automaton) -> None:
        self.automaton, self.bits = nnx.static(automaton), len(automaton.bits)

    def __str__(self) -> str:
        return self.automaton.text()

    __repr__ = __str__  # type: ignore[assignment]
