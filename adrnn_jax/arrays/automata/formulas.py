"""Boolean formulas over a neighbourhood, in disjunctive normal form, and their text."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

Offset = tuple[int, int]  # down and right; a row has a height of 1

HERE: Offset = 0, 0
PLACES: dict[Offset, str] = {
    HERE: "",
    (-1, 0): "up",
    (1, 0): "down",
    (0, -1): "left",
    (0, 1): "right",
    (-1, -1): "up_left",
    (-1, 1): "up_right",
    (1, -1): "down_left",
    (1, 1): "down_right",
}


class Variable(NamedTuple):
    """Whether the position at an offset has a "bit" on, has a "symbol", or is "odd" along an axis.

    A symbol is numbered by its place among all. The one after the last is that beyond the edge.
    """

    offset: Offset
    kind: str
    number: int


Term = tuple[tuple[Variable, bool], ...]  # true if each variable has its value
Sum = tuple[Term, ...]  # true if any term is
Formula = tuple[Sum, ...]  # by the position's own symbol
Sweep = tuple[Formula, ...]  # of each bit's next value


class Syntax(NamedTuple):
    """How a language writes a formula."""

    literal: Callable[[Variable, bool], str]
    both: str = " and "
    either: str = " or "
    true: str = "True"
    false: str = "False"


def variables(sums: Iterable[Sum]) -> list[Variable]:
    return sorted({variable for terms in sums for term in terms for variable, _ in term})


def given(terms: Sum, variable: Variable, value: bool) -> Sum:
    """What is left of a sum once a variable is known."""
    possible = (term for term in terms if (variable, not value) not in term)
    return tuple(dict.fromkeys(tuple(x for x in term if x[0] != variable) for term in possible))


def _product(terms: Sum, syntax: Syntax) -> list[str]:
    """Its factors. What all terms share comes first."""
    shared = [x for x in terms[0] if all(x in term for term in terms)]
    others = [[syntax.literal(*x) for x in term if x not in shared] for term in terms]
    rest = syntax.either.join(map(syntax.both.join, others))
    return [syntax.literal(*x) for x in shared] + [f"({rest})"] * all(others)


def clauses(formula: Formula, syntax: Syntax) -> list[str]:
    """The formula is true if any of these is. Symbols that act alike share one."""
    found = []
    for terms in filter(None, dict.fromkeys(formula)):
        symbols = [Variable(HERE, "symbol", i) for i, own in enumerate(formula) if own == terms]
        tests = [syntax.literal(symbol, True) for symbol in symbols]
        guard = tests if len(tests) == 1 else [f"({syntax.either.join(tests)})"]
        factors = guard * (len(symbols) < len(formula)) + _product(terms, syntax)
        alone = len(factors) == 1 and factors[0][0] == "("  # then it needs no brackets
        found.append(factors[0][1:-1] if alone else syntax.both.join(factors) or syntax.true)
    return found or [syntax.false]


def plain(symbols: Sequence[int]) -> Syntax:
    """For a person: `x == 2`, `not up.b0`, `left.outside`, `odd_row`."""

    def literal(variable: Variable, value: bool) -> str:
        (offset, kind, number), negation = variable, "not " * (not value)
        place = f"{PLACES[offset]}." * (offset != HERE)
        if kind == "bit":
            return f"{negation}{place}b{number}"
        if kind == "odd":
            return f"{negation}odd_{('row', 'column')[number]}"
        if number == len(symbols):
            return f"{negation}{place}outside"
        return f"{place}x {'==' if value else '!='} {symbols[number]}"

    return Syntax(literal)
