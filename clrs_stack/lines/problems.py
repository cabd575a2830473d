"""Problems on sequences of tokens. Each makes a line of at most so many tokens, with its answer."""

import itertools
import random
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from clrs_stack.lines.vocabulary import Line, Vocabulary, Words

DIGITS, MODULUS = tuple("0123456789"), 5
LETTERS = tuple("abcde")
CLOSER = {"(": ")", "[": "]", "{": "}"}
BRACKETS = *CLOSER, *CLOSER.values()
ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": int.__add__,
    "-": int.__sub__,
    "*": int.__mul__,
}
LIST_OPERATORS: dict[str, Callable[[list[int]], int]] = {
    "[MIN": min,
    "[MAX": max,
    "[MED": lambda values: int(statistics.median(values)),
    "[SM": lambda values: sum(values) % 10,
}
ARGUMENTS = 2, 5  # the fewest and the most that a list has
# A wide median is the hardest to learn, and only a sum passes on every mistake in its arguments.
WIDE_ARGUMENTS = (2, 3), (2, 5), (2, 10), (2, 10), (6, 10), (6, 10)
WIDE_OPERATORS = {"[MIN": 1, "[MAX": 1, "[MED": 4, "[SM": 3}  # how often each is drawn
REPETITIVE = 0.3  # the share of wide lists that draw from a few digits only
DEEP, DEEP_FROM = 0.15, 61  # the share that are chains, of lines with room for a depth of 20
ARENA_ARGUMENTS, ARENA_DEPTH, ARENA_LISTS, ARENA_TOKENS = (2, 10), 10, 0.25, (500, 2000)


def reverse(rng: random.Random, length: int) -> Line:
    tokens = tuple(rng.choices(LETTERS, k=length))
    return Line(tokens, tokens[::-1])


def _expression(rng: random.Random, length: int) -> tuple[list[str], int]:
    if length < 5:
        value, negative = rng.randrange(MODULUS), length % 2 == 0
        tokens = ["-"] * negative + [DIGITS[value]]
        return ["(", *tokens, ")"] if length > 2 else tokens, -value if negative else value
    first, sign = rng.randint(1, length - 4), rng.choice(tuple(ARITHMETIC))
    (left, a), (right, b) = _expression(rng, first), _expression(rng, length - 3 - first)
    return ["(", *left, sign, *right, ")"], ARITHMETIC[sign](a, b) % MODULUS


def arithmetic(rng: random.Random, length: int) -> Line:
    """In the grammar of Delétang et al. (2023), where every binary operation has its brackets."""
    tokens, value = _expression(rng, length)
    return Line(tuple(tokens), (DIGITS[value % MODULUS],))


def well_nested(tokens: Sequence[str]) -> bool:
    awaited: list[str] = []
    for token in tokens:
        if token in CLOSER:
            awaited.append(CLOSER[token])
        elif not awaited or awaited.pop() != token:
            return False
    return not awaited


def _nested(rng: random.Random, pairs: int) -> list[str]:
    """It first goes to a depth of up to all its pairs, and then wanders."""
    tokens: list[str] = []
    awaited: list[str] = []
    depth = rng.randint(0, pairs)
    while pairs or awaited:
        if pairs and (len(tokens) < depth or not awaited or rng.random() < 0.5):
            tokens.append(opener := rng.choice(tuple(CLOSER)))
            awaited.append(CLOSER[opener])
            pairs -= 1
        else:
            tokens.append(awaited.pop())
    return tokens


def brackets(rng: random.Random, length: int) -> Line:
    """Half are near misses: one bracket is changed or left out, or two change places."""
    tokens = _nested(rng, max(length // 2, 1))
    if rng.random() < 0.5:
        while well_nested(tokens):
            i, j, fault = rng.randrange(len(tokens)), rng.randrange(len(tokens)), rng.randrange(4)
            if fault == 0:
                del tokens[i]
            elif fault == 1:
                tokens[i] = rng.choice(BRACKETS)
            else:
                j = j if fault == 2 else i - 1
                tokens[i], tokens[j] = tokens[j], tokens[i]
    return Line(tuple(tokens), ("yes" if well_nested(tokens) else "no",))


def list_value(tokens: Sequence[str]) -> int:
    open_lists: list[tuple[str, list[int]]] = [("[MIN", [])]
    for token in tokens:
        if token in LIST_OPERATORS:
            open_lists.append((token, []))
        elif token == "]":
            name, values = open_lists.pop()
            open_lists[-1][1].append(LIST_OPERATORS[name](values))
        else:
            open_lists[-1][1].append(int(token))
    return open_lists[0][1][0]


def _grown(
    rng: random.Random, length: int, make_list: Callable[[int], Words], chain: bool = False
) -> Line:
    """Turn digits into lists: any digit, or in a `chain` one of the newest list.

    `make_list` is told for how many arguments there is room.
    """
    tokens, places = [rng.choice(DIGITS)], range(1)
    while (room := length - len(tokens) - 1) >= 2:
        while tokens[place := rng.randrange(places.start, places.stop)] not in DIGITS:
            pass
        tokens[place : place + 1] = new = make_list(room)
        places = range(place, place + len(new)) if chain else range(len(tokens))
    return Line(tuple(tokens), (DIGITS[list_value(tokens)],))


def listops(rng: random.Random, length: int) -> Line:
    """Nangia and Bowman's (2018), grown to a length."""

    def make_list(room: int) -> Words:
        arguments = rng.choices(DIGITS, k=rng.randint(ARGUMENTS[0], min(ARGUMENTS[1], room)))
        return rng.choice(tuple(LIST_OPERATORS)), *arguments, "]"

    return _grown(rng, length, make_list)


def wide_listops(rng: random.Random, length: int) -> Line:
    """With up to 10 arguments, as in the Long Range Arena, and more of what is hard to learn."""
    arguments = rng.choice(WIDE_ARGUMENTS)

    def make_list(room: int) -> Words:
        few = rng.random() < REPETITIVE
        digits = rng.choices(DIGITS, k=rng.randint(1, 4)) if few else DIGITS
        operator = rng.choices(tuple(WIDE_OPERATORS), tuple(WIDE_OPERATORS.values()))
        return *operator, *rng.choices(digits, k=min(rng.randint(*arguments), room)), "]"

    return _grown(rng, length, make_list, length >= DEEP_FROM and rng.random() < DEEP)


def arena(rng: random.Random, lengths: tuple[int, int] = ARENA_TOKENS) -> Line:
    """As Tay et al. (2021) draw ListOps: random trees, until one is between these lengths."""

    def tree(depth: int) -> Iterator[str]:
        if depth == ARENA_DEPTH or rng.random() >= ARENA_LISTS:
            yield rng.choice(DIGITS)
            return
        yield rng.choice(tuple(LIST_OPERATORS))
        for _ in range(rng.randint(*ARENA_ARGUMENTS)):
            yield from tree(depth + 1)
        yield "]"

    while not lengths[0] < len(tokens := tuple(itertools.islice(tree(1), lengths[1]))) < lengths[1]:
        pass
    return Line(tokens, (DIGITS[list_value(tokens)],))


class Problem(NamedTuple):
    """`benchmarks` names other authors' generators of the same problem, which give test sets."""

    make: Callable[[random.Random, int], Line]
    vocabulary: Vocabulary
    benchmarks: tuple[tuple[str, Callable[[random.Random], Line]], ...] = ()


RESIDUES = DIGITS[:MODULUS]
LISTS = Vocabulary((*DIGITS, *LIST_OPERATORS, "]"), DIGITS)
PROBLEMS = {
    "reverse": Problem(reverse, Vocabulary(LETTERS, LETTERS, several=True)),
    "arithmetic": Problem(arithmetic, Vocabulary((*RESIDUES, *ARITHMETIC, "(", ")"), RESIDUES)),
    "brackets": Problem(brackets, Vocabulary(BRACKETS, ("no", "yes"))),
    "listops": Problem(listops, LISTS),
    "wide_listops": Problem(wide_listops, LISTS, (("Long Range Arena", arena),)),
}
