"""Files of lines: a column of tokens, and perhaps one of answers."""

import csv
import logging
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from adrnn_jax.base import files
from clrs_stack.lines.vocabulary import Line, Vocabulary, Words, listed

log = logging.getLogger("adrnn")
MOST_BYTES = 2**28
MOST_TOKENS = 100_000  # in a line
FORM = (
    "write an answer, a tab, and the tokens with spaces between them, or name the columns "
    "'input' and 'answer' in a header"
)
SEPARATORS = "\t,;"  # without a header, only the first
INPUT = re.compile(r"(input|source|src|token|text|sequence|expression|question)s?", re.IGNORECASE)
ANSWER = re.compile(r"(answer|target|tgt|output|label|class|result)s?", re.IGNORECASE)
BLANK = re.compile(r'\s*(""(\s+|$))*')

Cells = Iterator[tuple[int, str, str]]  # each line's number, answer and tokens


class Row(NamedTuple):
    number: int
    text: str

    def cells(self, separator: str = "\t") -> list[str]:
        """A row is read alone, so that a stray quote cannot swallow those that follow it."""
        quote = None if f'{separator}" ' in separator + self.text else '"'  # alone, it is a token
        reader = csv.reader([self.text], delimiter=separator, quotechar=quote, strict=True)
        try:
            return [cell.strip() for cell in next(reader)]
        except csv.Error:
            raise ValueError(
                f"line {self.number} has a quote that does not enclose a whole cell; keep a cell "
                "on one line, and if it holds quotes, double them and put it in quotes"
            ) from None


class Header(NamedTuple):
    separator: str
    names: list[str]
    answer: int | None
    tokens: int


def _header(row: Row) -> Header | None:
    """One that names its column of tokens, or that of the answers and has only one other."""
    if (separator := next((x for x in SEPARATORS if x in row.text), "\t")) != "\t":
        names = [name.strip(' "') for name in row.text.split(separator)]  # it may be no table
    else:
        names = row.cells()
    inputs, answers = (
        [i for i, name in enumerate(names) if kind.fullmatch(name)] for kind in (INPUT, ANSWER)
    )
    inputs = inputs or [i for i, name in enumerate(names) if answers and name and i != answers[0]]
    if len(inputs) != 1 or len(answers) > 1:
        return None
    return Header(separator, names, answers[0] if answers else None, inputs[0])


def _words(row: Row) -> list[str]:
    return row.text.replace('"', " ").split()


def _take_header(rows: list[Row], known: Vocabulary | None) -> Header | None:
    """Remove it from the rows, with any title above it."""

    def is_foreign() -> bool:
        """Whether the first row shares no word with the model, or else with the other rows."""
        others = [known.tokens, known.answers] if known else map(_words, rows[1:])
        return len(rows) > 1 and all(map(set(_words(rows[0])).isdisjoint, others))

    if not _header(rows[0]) and len([*filter(None, rows[0].cells())]) == 1 and is_foreign():
        log.warning("left out line %d, as a title", rows.pop(0).number)
    header = _header(rows[0])
    # A line of data can hold one of the names, but hardly both.
    names_both = header and header.answer is not None and any(map(INPUT.fullmatch, header.names))
    if header and (names_both or is_foreign()):
        del rows[0]
        used = header.tokens, header.answer
        if unused := [repr(x) for i, x in enumerate(header.names) if x and i not in used]:
            log.warning("left out the columns %s", files.listed(unused))
        return header
    if is_foreign() and len([*filter(None, rows[0].cells())]) > 1:
        raise ValueError(
            f"line {rows[0].number} looks like a header, but does not say which column is the "
            "answer; start the file with one that names one column 'input' and one 'answer'"
        )
    return None


def _named_cells(rows: Sequence[Row], header: Header) -> Cells:
    for row in rows:
        cells = row.cells(header.separator)
        if any(cells[len(header.names) :]):
            raise ValueError(
                f"line {row.number} has more cells than the header; put spaces between tokens, "
                f"and quotes around a cell that holds {header.separator!r}"
            )
        if any(cells := cells + [""] * len(header.names)):
            answer = "" if header.answer is None else cells[header.answer]
            yield row.number, answer, cells[header.tokens]


def _plain_cells(rows: Sequence[Row]) -> Cells:
    table = [row.cells() for row in rows]
    has_answers = any(cells[0] and any(cells[1:]) for cells in table)
    for row, cells in zip(rows, table, strict=True):
        if len(filled := [*filter(None, cells)]) > 2:
            raise ValueError(f"line {row.number} has several tabs; {FORM}")
        lacks_tokens = has_answers and len(cells) > 1 and not any(cells[1:])
        answer, tokens = ["", "", *filled, *[""] * lacks_tokens][-2:]
        yield row.number, answer, tokens


def _refuse_unknown(where: str, words: Words, known: Collection[str]) -> None:
    if odd := next((word for word in words if word not in known), None):
        raise ValueError(
            f"{where} {odd[:40]!r}; the model knows only these, with spaces between them: "
            + listed(sorted(known))
        )


def tokens_in(text: str, where: str, ignored: Collection[str], known: Vocabulary | None) -> Words:
    """`where` names the text in a refusal."""
    tokens = tuple(sys.intern(token) for token in text.split() if token not in ignored)
    if not 0 < len(tokens) <= MOST_TOKENS:
        raise ValueError(f"{where} has {len(tokens)} tokens; give 1 to {MOST_TOKENS}")
    if known:
        _refuse_unknown(f"{where} has the token", tokens, known.numbers[0])
    return tokens


def parse(
    text: str, ignored: Collection[str], known: Vocabulary | None, *, answered: bool
) -> dict[int, Line]:
    """The lines, by their number in the file.

    Args:
        ignored: tokens to leave out.
        known: a trained model's words. A line with another is refused.
        answered: whether each line must have its answer.
    """
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    rows = [Row(n, x) for n, x in enumerate(text.split("\n"), 1) if not BLANK.fullmatch(x)]
    header = _take_header(rows, known) if rows else None
    if answered and header and header.answer is None:
        raise ValueError("its header names no column of answers; name one 'answer'")
    lines, cells = {}, _named_cells(rows, header) if header else _plain_cells(rows)
    for number, answer, tokens in cells:
        where, words = f"line {number}", tuple(answer.split())
        if answered and not words:
            raise ValueError(f"{where} has no answer; {'fill it in' if header else FORM}")
        if known and not (header or known.several) and len(words) > len(tokens.split()) == 1:
            raise ValueError(f"{where} seems to have its answer last; {FORM}")
        lines[number] = Line(tokens_in(tokens, where, ignored, known), words)
        if known and answered:
            _refuse_unknown(f"{where} has the answer", words, known.numbers[1])
    if not lines:
        raise ValueError(f"it has no lines; {FORM}")
    return lines
