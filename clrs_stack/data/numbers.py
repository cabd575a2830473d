"""Numbers in a text file: one a line, or all in one row, or in a named column of a table."""

import csv
import itertools
import re
from decimal import Decimal

from clrs_stack.named import MOST_NUMBERS, NamedGraph, from_numbers

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,9})?")
MEANT_AS_ONE = re.compile(r"[\W\d]*|[-+]?(nan|inf(inity)?)|n/?a|null|none|#\S*[!?]", re.I)
ONE_WITH_COMMAS = re.compile(r"[-+]?(\d[\d.]*,\d+|\d{1,3}(,\d{3})+(\.\d+)?)")  # 2,5 or 1,234,567
TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.I)
IN_A_ROW = ";", r",\s", r"\s+", ","  # the first that a row has parts it
SEPARATORS = "\t;,| "  # of a table
MOST_HEADINGS = 3

Line = tuple[int, str]


def _number(word: str) -> int | Decimal | None:
    word = word.strip().rstrip(",;").strip("\"' \t").replace("−", "-")
    if not NUMBER.fullmatch(word):
        return None
    return int(word) if word.lstrip("+-").isdecimal() else Decimal(word)


def _lines(text: str) -> list[Line]:
    """Without blank lines and comments, and only enough to tell that there are too many."""
    lines = ((n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip(",;\"' \t"))
    kept = ((n, line) for n, line in lines if not f"{line.strip()} ".startswith(("# ", "```")))
    return list(itertools.islice(kept, 2 * MOST_NUMBERS))


def _row(line: str) -> list[int | Decimal | None]:
    line = line.strip().strip("[](),;").strip()
    if not (separator := next((x for x in IN_A_ROW if re.search(x, line)), None)):
        return [None]
    fields = re.split(separator, line, maxsplit=MOST_NUMBERS + 1)
    return list(map(_number, fields[: MOST_NUMBERS + 1]))  # enough to tell that there are too many


def _fields(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    return [x.strip() for x in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _refuse_table(lines: list[Line]) -> None:
    """Words above a row with as many fields, not all of which may be numbers."""
    for (_, above), (_, below) in itertools.pairwise(lines[: MOST_HEADINGS + 1]):
        for separator in SEPARATORS:
            names, fields = (list(filter(None, _fields(x, separator))) for x in (above, below))
            numbers = [[_number(x) is not None for x in row] for row in (names, fields)]
            if len(names) == len(fields) > 1 and not any(numbers[0]) and any(numbers[1]):
                raise ValueError(f"is a table; choose from {names!s:.200} with --column")


def _plain(lines: list[Line]) -> NamedGraph:
    values: list = []
    dropped: list[int] = []
    for number, line in lines:
        word = line.strip().rstrip(",;").strip("\"' \t")
        is_row = not values and number == lines[-1][0] and not ONE_WITH_COMMAS.fullmatch(word)
        if (value := _number(line)) is not None:
            values.append(value)
        elif is_row and None not in (row := _row(line)):
            _refuse_table(lines)
            values = row
        elif values or len(dropped) == MOST_HEADINGS or MEANT_AS_ONE.fullmatch(word):
            _refuse_table(lines)
            raise ValueError(
                f"line {number} is {word[:30]!r}; give one finite number a line, or one row with "
                "a comma and a space between them, and a point for decimals"
            )
        else:
            dropped.append(number)
    if not values:
        _refuse_table(lines)
    return from_numbers(values)._replace(dropped=dropped)


def _column(lines: list[Line], name: str) -> NamedGraph:
    for (place, (_, line)), separator in itertools.product(enumerate(lines[:10]), SEPARATORS):
        header = _fields(line, separator)
        alike = [i for i, x in enumerate(header) if x.casefold() == name.strip().casefold()]
        if columns := [i for i in alike if header[i] == name] or alike:
            titles, body = lines[:place], lines[place + 1 :]
            break
    else:
        _refuse_table(lines)
        raise ValueError(f"has no column {name!r}; put a header that names it on top")
    if columns[1:]:
        raise ValueError(f"has {len(columns)} columns named {name!r}; rename all but one")
    values = []
    for number, line in body:
        fields = _fields(line, separator)
        if len(fields) < len(header) - (not header[-1]) or any(fields[len(header) :]):
            raise ValueError(
                f"line {number} has {len(fields)} fields, and the header {len(header)}; give each "
                "column a name and a value, with a point for decimals"
            )
        if (value := _number(field := fields[columns[0]])) is None:
            raise ValueError(
                f"line {number} has {field[:30]!r} under {name}; give a finite number, with a "
                "point for decimals"
            )
        if TOTAL.fullmatch(fields[0]) and number == body[-1][0]:
            raise ValueError(f"line {number} may be a total of the others; remove it, or rename it")
        values.append(value)
    return from_numbers(values)._replace(dropped=[number for number, _ in titles])


def read(text: str, column: str | None = None) -> NamedGraph:
    lines = _lines(text)
    try:
        return _plain(lines) if column is None else _column(lines, column)
    except csv.Error as error:
        raise ValueError(f"has a line that cannot be split ({error}); shorten it") from error
