"""What the training lines covered. Beyond it, the network's confidence means nothing.

The network sees one frame at a time, so a line is measured by its calls, and not by its length.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from clrs_stack.lines.vocabulary import Words
from clrs_stack.stack import POP, PUSH

MOST_PAIRS = 1024  # with more, they are too many to store, and a new one is nothing unusual
EDGE = ""  # stands before and after a line
MEASURES = {
    "unmatched_pops": "pops of an empty stack",
    "unmatched_pushes": "pushes that are never popped",
    "outer_items": "items outside any call",
    "inner_items": "items in one call",
    "depth": "calls open at once",
}


def _measured(tokens: Words, operations: Mapping[str, int]) -> Iterator[tuple[str, int]]:
    """An item is a token that leaves the stack alone, or a whole call."""
    items, depth, unmatched = [0], 0, 0
    for operation in map(operations.__getitem__, tokens):
        if operation != POP:
            items[-1] += 1
        if operation == PUSH:
            items.append(0)
            depth = max(depth, len(items) - 1)
        elif operation == POP and len(items) > 1:
            yield "inner_items", items.pop()
        elif operation == POP:
            unmatched += 1
    yield from [("unmatched_pops", unmatched), ("unmatched_pushes", len(items) - 1)]
    yield from [("outer_items", items[0]), *(("inner_items", n) for n in items[1:])]
    yield "depth", depth


def _pairs(tokens: Words) -> Iterator[str]:
    return map(" ".join, itertools.pairwise((EDGE, *tokens, EDGE)))


class Coverage(NamedTuple):
    """As JSON values.

    Attributes:
        ranges: the least and the most of each of the `MEASURES`.
        pairs: the tokens that stood side by side, or None if there were over `MOST_PAIRS`.
    """

    ranges: dict[str, list[int]]
    pairs: list[str] | None

    @classmethod
    def of(cls, lines: Iterable[Words], operations: Mapping[str, int]) -> "Coverage":
        found: set[tuple[str, int]] = set()
        pairs: set[str] = set()
        for tokens in lines:
            found.update(_measured(tokens, operations))
            if len(pairs) <= MOST_PAIRS:
                pairs.update(_pairs(tokens))
        counts = {name: sorted(n for other, n in found if other == name) for name in MEASURES}
        ranges = {name: [x[0], x[-1]] if x else [0, 0] for name, x in counts.items()}
        return cls(ranges, sorted(pairs) if len(pairs) <= MOST_PAIRS else None)

    def novelty(self, tokens: Words, operations: Mapping[str, int]) -> str:
        """How a line is unlike all of those, or "" if it is not."""
        for name, count in _measured(tokens, operations):
            least, most = self.ranges[name]
            if not least <= count <= most:
                seen = f"{least:,} to {most:,}" if least < most else f"{most:,}"
                return f"{MEASURES[name]}: {count:,} in this line, and {seen} in training"
        known = set(self.pairs or ())
        if known and (new := next((x for x in _pairs(tokens) if x not in known), None)):
            verb = "starts with" if new[0] == " " else "ends with" if new[-1] == " " else "has"
            return f"no training line {verb} {new.strip()!r}"
        return ""
