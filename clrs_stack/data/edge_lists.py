"""An edge list as people write it: any separator, a header, comments, names or numbers."""

import csv
import re
import unicodedata

SOURCES = {"source", "from", "src", "start", "tail", "parent", "origin", "node1", "u"}
TARGETS = {"target", "to", "dst", "dest", "destination", "end", "head", "child", "node2", "v"}
COMMENT = re.compile(r"^\s*(#|%|//|```|sep=.\s*$).*|\s+#\s.*")
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")

Row = tuple[int, list[str]]  # a line's number and its fields


def _rows(text: str) -> list[Row]:
    lines = [(n, COMMENT.sub("", line)) for n, line in enumerate(text.splitlines(), 1)]
    lines = [(n, line) for n, line in lines if line.strip()]
    # The separator is the one that most lines have, so a title does not choose it.
    sample = [re.sub(r'"[^"]*"|\{.*\}', "", line).strip() for _, line in lines[:1000]]
    counts = {mark: sum(mark in line for line in sample) for mark in "\t;, "}
    likely = (mark for mark in counts if 2 * counts[mark] > max(counts.values()))
    separator = next(likely, ",")
    spaced = separator in "\t " and counts[" "] and counts["\t"] < len(sample) - 1
    cleaned = (" ".join(line.split()) if spaced or separator == " " else line for _, line in lines)
    reader = csv.reader(
        cleaned, delimiter=" " if spaced else separator, skipinitialspace=True, strict=True
    )
    try:
        rows = [(lines[reader.line_num - 1][0], [field.strip() for field in row]) for row in reader]
    except csv.Error as error:
        raise ValueError(
            f"line {lines[reader.line_num - 1][0]} is badly quoted ({error})"
        ) from error
    return [(n, fields) for n, fields in rows if any(fields)]


def _header(rows: list[Row]) -> tuple[int, int, int] | None:
    """The row, and the two columns, of a header that is known by its words."""
    for place, (_, fields) in enumerate(rows[:10]):
        words = [re.sub(r"[\W_]|_?(node)?_?id$|(?<=.)node$", "", field.lower()) for field in fields]
        columns = [
            next((i for i, w in enumerate(words) if w in kind), -1) for kind in (SOURCES, TARGETS)
        ]
        if min(columns) >= 0:
            names = {fields[column] for column in columns}
            others = (row for _, row in rows if row != fields)
            return None if any(names.intersection(row) for row in others) else (place, *columns)  # type: ignore[return-value]
    return None


def _without_heading(rows: list[Row]) -> list[Row]:
    """Words above a list of numbers are a heading. In a list of names, nothing can be told."""
    numeric = [all(map(NUMBER.fullmatch, filter(None, fields[:2]))) for _, fields in rows]
    first = numeric.index(True) if any(numeric) else 0
    return rows[first:] if all(numeric[first:]) else rows


def parse_edge_list(text: str) -> list[tuple[str, ...]]:
    """(from, to) for each edge, and (name,) for each node that has a line to itself."""
    if "\0" in text:
        raise ValueError("is not UTF-8 text; give an edge list, GraphML or .jsonl")
    rows = _rows(unicodedata.normalize("NFC", text))
    if header := _header(rows):
        place, *columns = header
        body = (
            fields + [""] * max(columns)
            for _, fields in rows[place + 1 :]
            if fields != rows[place][1]
        )
        return [tuple(fields[column] for column in columns if fields[column]) for fields in body]
    rows = [(n, list(filter(None, fields))) for n, fields in _without_heading(rows)]
    width = next((len(fields) for _, fields in reversed(rows) if len(fields) > 1), 2)
    for number, fields in rows:
        weighted = len(fields) == width == 3 and NUMBER.fullmatch(fields[2])
        if len(fields) > 2 and not weighted and not fields[2].startswith("{"):
            raise ValueError(
                f"line {number} has {len(fields)} fields; give one edge a line, "
                "with a header such as source,target if there are other columns or a title"
            )
    if len(rows) > 1 and len(rows[0][1]) == 1 and " " in rows[0][1][0]:
        raise ValueError(
            f"line {rows[0][0]} may be a title or a node; put a header such as source,target"
        )
    return [tuple(fields[:2]) for _, fields in rows]
