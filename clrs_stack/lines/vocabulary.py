"""Lines of tokens and their answers, as the numbers that a network reads and writes."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

Words = tuple[str, ...]
UNGRADED = -1
MOST_LISTED = 20  # words in a message


class Line(NamedTuple):
    tokens: Words
    answer: Words


def listed(words: Sequence[str]) -> str:
    return " ".join(word[:20] for word in words[:MOST_LISTED]) + " …" * (len(words) > MOST_LISTED)


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """An answer's first word is read from the state after the last token.

    Attributes:
        tokens: the words that a line may hold.
        answers: the words that an answer may hold.
        several: whether an answer may have several. The network is then given a token of its
            own, `more`, for each further word, until it writes the class `end`.
    """

    tokens: Words
    answers: Words
    several: bool = False

    @classmethod
    def of(cls, lines: Sequence[Line]) -> "Vocabulary":
        def kinds(parts: Iterable[Words]) -> Words:
            return tuple(sorted(set().union(*parts)))

        several = any(len(line.answer) > 1 for line in lines)
        return cls(kinds(x.tokens for x in lines), kinds(x.answer for x in lines), several)

    @property
    def more(self) -> int:
        return len(self.tokens)

    @property
    def end(self) -> int:
        return len(self.answers)

    @functools.cached_property
    def numbers(self) -> tuple[dict[str, int], ...]:
        """Of the tokens, and of the answers' words."""
        return tuple({x: i for i, x in enumerate(words)} for words in (self.tokens, self.answers))

    def encode(self, lines: Sequence[Words], width: int) -> Int[np.ndarray, "lines width"]:
        """Padded with `more`."""
        rows, numbers = np.full((len(lines), width), self.more, np.int32), self.numbers[0]
        for row, tokens in zip(rows, lines, strict=True):
            row[: len(tokens)] = [numbers[token] for token in tokens]
        return rows

    def steps(self, line: Line) -> int:
        """How many tokens are read by the time that the answer is complete."""
        return len(line.tokens) + self.several * len(line.answer)

    def targets(self, lines: Sequence[Line], width: int) -> Int[np.ndarray, "lines width"]:
        rows, numbers = np.full((len(lines), width), UNGRADED, np.int32), self.numbers[1]
        for row, line in zip(rows, lines, strict=True):
            classes = [numbers[word] for word in line.answer] + [self.end] * self.several
            row[len(line.tokens) - 1 : self.steps(line)] = classes
        return rows

    def decode(self, classes: Sequence[int]) -> tuple[Words, bool]:
        """The answer in the classes from the last token on, and whether it is complete."""
        if not self.several:
            return (self.answers[classes[0]],), True
        count = next((i for i, x in enumerate(classes) if x == self.end), len(classes))
        return tuple(self.answers[x] for x in classes[:count]), count < len(classes)
