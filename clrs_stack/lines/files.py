"""Files of lines: an answer, a tab, and tokens with spaces between them."""

import logging
import sys
from collections.abc import Collection, Iterator

from clrs_stack.lines.vocabulary import Line, Vocabulary, Words, listed

log = logging.getLogger("adrnn")
MOST_BYTES = 2**28
MOST_TOKENS = 100_000  # in a line
FORM = "write an answer, a tab, and the tokens with spaces between them"


def _rows(text: str, ignored: Collection[str]) -> Iterator[tuple[int, Line]]:
    for number, row in enumerate(text.split("\n"), 1):
        if not row.strip():
            continue
        answer, _, rest = row.rstrip().rpartition("\t")
        if "\t" in answer.strip():
            raise ValueError(f"line {number} has several tabs; {FORM}")
        tokens = tuple(sys.intern(token) for token in rest.split() if token not in ignored)
        if not 0 < len(tokens) <= MOST_TOKENS:
            raise ValueError(f"line {number} has {len(tokens)} tokens; give 1 to {MOST_TOKENS}")
        yield number, Line(tokens, tuple(answer.split()))


def _refuse_unknown(where: str, words: Words, known: set[str]) -> None:
    if odd := next((word for word in words if word not in known), None):
        raise ValueError(
            f"{where} {odd[:40]!r}; the model knows only these, with spaces between them: "
            + listed(sorted(known))
        )


def parse(
    text: str, ignored: Collection[str], known: Vocabulary | None, *, answered: bool
) -> list[Line]:
    """A first line is a title if it shares no word with the other lines, nor with the model.

    Args:
        ignored: tokens to leave out.
        known: a trained model's words. A line with another is refused.
        answered: whether each line must have its answer.
    """
    rows = list(_rows(text, ignored))
    if len(rows) > 1:
        rest, first = known or Vocabulary.of([line for _, line in rows[1:]]), rows[0][1]
        if {*first.answer, *first.tokens}.isdisjoint(rest.tokens + rest.answers):
            log.warning("left out line %d, as a title", rows.pop(0)[0])
    if not rows:
        raise ValueError(f"it has no lines; {FORM}")
    tokens, answers = map(set, (known.tokens, known.answers) if known else ((), ()))
    for number, line in rows:
        if answered and not line.answer:
            raise ValueError(f"line {number} has no answer, or no tokens; {FORM}")
        if known:
            _refuse_unknown(f"line {number} has the token", line.tokens, tokens)
        if known and answered:
            _refuse_unknown(f"line {number} has the answer", line.answer, answers)
    return [line for _, line in rows]
