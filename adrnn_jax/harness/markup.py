"""HTML for the report and for notebooks, in which a user's text stays text."""

import html
from collections.abc import Iterable, Sequence


def tag(name: str, text: object) -> str:
    return f"<{name}>{html.escape(str(text))}</{name}>"


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["".join(tag("th", text) for text in head)]
    lines += ["".join(tag("td", text) for text in row) for row in rows]
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"
