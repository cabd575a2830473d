"""A text file with one number a line, perhaps under a heading."""

import re

from clrs_stack.named import NamedGraph, from_numbers

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
MEANT_AS_ONE = re.compile(r"[\W\d]*|[-+]?(nan|inf(inity)?)|n/?a|null|none|#\S*[!?]", re.I)
MOST_HEADINGS = 3


def read(text: str) -> NamedGraph:
    values: list[float] = []
    dropped: list[int] = []
    for number, line in enumerate(text.split("\n"), 1):
        word = line.strip().rstrip(",;").strip("\"' \t").replace("−", "-")
        if NUMBER.fullmatch(word):
            values.append(int(word) if word.lstrip("+-").isdecimal() else float(word))
        elif word and not f"{word} ".startswith(("# ", "```")):
            if values or len(dropped) == MOST_HEADINGS or MEANT_AS_ONE.fullmatch(word):
                raise ValueError(
                    f"line {number} is {word[:30]!r}; give one finite number a line, with a "
                    "point for decimals"
                )
            dropped.append(number)
    return from_numbers(values)._replace(dropped=dropped)
