"""An automaton as a program in Python, in C or in a web page. Only numbers enter a template."""

import html
import json
from collections.abc import Callable
from importlib import resources
from string import Template

from adrnn_jax.arrays import pictures
from adrnn_jax.arrays.automata.formulas import Formula, Syntax, Variable, clauses
from adrnn_jax.arrays.automata.rule import Automaton
from adrnn_jax.arrays.layout import Layout
from adrnn_jax.supervised.network import StepLimit


def _syntax(negation: str, *words: str) -> Syntax:
    """Every template defines `bit`, `is_symbol` and `is_odd`, of an offset and a number."""

    def literal(variable: Variable, value: bool) -> str:
        (down, right), kind, number = variable
        call = f"{'is_' * (kind != 'bit')}{kind}({down}, {right}, {number})"
        return call if value else negation + call

    return Syntax(literal, *words)


NUMPY = _syntax("~", " & ", " | ", "TRUE", "~TRUE")
BRACES = _syntax("!", " && ", " || ", "1", "0")  # for C and for JavaScript


def _filled(name: str, automaton: Automaton, cap: StepLimit, syntax: Syntax, **more: str) -> str:
    def listed(formulas: tuple[Formula, ...]) -> str:
        sums = (
            f"\n        {syntax.either}".join(f"({x})" for x in clauses(f, syntax))
            for f in formulas
        )
        return "".join(f"\n        {x}," for x in sums)

    text = (resources.files(__package__) / "templates" / name).read_text("utf-8")
    return Template(text).substitute(
        rule=automaton.text(),
        symbols=", ".join(map(str, automaton.symbols)),
        classes=", ".join(map(str, automaton.classes)),
        start=", ".join(map(str, automaton.start)),
        count=automaton.bits,
        sweeps=len(automaton.sweeps),
        one_label=int(automaton.one_label),
        axes=automaton.axes,
        per_side=float(cap.per_side),
        per_position=float(cap.per_position),
        bits=listed(sum(automaton.sweeps, ())),
        answers=listed(automaton.answers),
        **more,
    )


def _page(automaton: Automaton, cap: StepLimit) -> str:
    layout = Layout(symbols=automaton.symbols, classes=automaton.classes)
    colours = {x: pictures.coloured(layout, x).tolist() for x in layout.symbols + layout.classes}  # type: ignore[operator, arg-type]
    shown = {"colours": json.dumps(colours), "formulas": html.escape(automaton.text())}
    return _filled("rule.html", automaton, cap, BRACES, **shown)


WRITERS: dict[str, Callable[[Automaton, StepLimit], str]] = {
    ".py": lambda automaton, cap: _filled("rule.py.in", automaton, cap, NUMPY),
    ".c": lambda automaton, cap: _filled("rule.c", automaton, cap, BRACES),
    ".html": _page,
}
