"""A rule: the formulas of an automaton's bits, and of its answer."""

import json
from typing import Any, NamedTuple, Self

from flax import nnx

from adrnn_jax.arrays.automata.formulas import Formula, Sweep, Syntax, Variable, clauses, plain

WIDTH = 100  # of a printed line


def _wrapped(clause: str, width: int) -> list[str]:
    """Broken at an "or", which is left out there."""
    lines: list[str] = []
    for term in clause.split(" or "):
        if lines and len(longer := f"{lines[-1]} or {term}") <= width:
            lines[-1] = longer
        else:
            lines.append(term)
    return lines


def _tuples(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    is_variable = len(value) == 3 and isinstance(value[1], str)
    return Variable(*map(_tuples, value)) if is_variable else tuple(map(_tuples, value))


class Automaton(NamedTuple):
    """All positions step at once, until a step changes nothing.

    Attributes:
        symbols: the values of an input.
        classes: the values of an answer, in the order in which `answers` tries them.
        axes: 1 for rows, and 2 for grids.
        one_label: whether the answer is the first class that any position has.
        start: for each symbol, the first state, as a number.
        sweeps: what a step does, in turn. Unless things move, there is one.
        answers: that of each class but the last, which is the answer if none holds.
        known: for each symbol, the states that training examples came to rest in, as numbers.
    """

    symbols: tuple[int, ...]
    classes: tuple[int, ...]
    axes: int
    one_label: bool
    start: tuple[int, ...]
    sweeps: tuple[Sweep, ...]
    answers: tuple[Formula, ...] = ()
    known: tuple[tuple[int, ...], ...] = ()

    @property
    def bits(self) -> int:
        return len(self.sweeps[0])

    def to_json(self) -> dict[str, Any]:
        return json.loads(json.dumps(self._asdict()))

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        return cls(**{name: _tuples(value) for name, value in content.items()})

    def text(self) -> str:
        syntax: Syntax = plain(self.symbols)

        def line(start: str, formula: Formula) -> str:
            found = clauses(formula, syntax)
            if len(start + " or ".join(found)) > WIDTH:  # a line for each clause, or several
                found = [x for clause in found for x in _wrapped(clause, WIDTH - len(start))]
                return start + f"\n{'or ':>{len(start)}}".join(found)
            return start + " or ".join(found)

        first: Sweep = tuple(
            tuple(((),) * (x >> i & 1) for x in self.start) for i in range(self.bits)
        )
        parts = {"at first": first} if any(self.start) else {}
        parts |= {f"sweep {i + 1}": sweep for i, sweep in enumerate(self.sweeps)}
        lines = []
        for title, sweep in parts.items():
            lines += [f"# {title}"] * (len(parts) > 1)
            lines += (line(f"b{i} = ", formula) for i, formula in enumerate(sweep))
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
        self.automaton, self.bits = nnx.static(automaton), automaton.bits

    def __str__(self) -> str:
        return self.automaton.text()

    __repr__ = __str__  # type: ignore[assignment]
