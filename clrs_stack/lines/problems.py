"""Problems on sequences of tokens. Each makes a line of at most so many tokens, with its answer."""

import random
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

from clrs_stack.lines.vocabulary import Line, Vocabulary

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


def listops(rng: random.Random, length: int) -> Line:
    """Nangia and Bowman's (2018), grown to a length by turning digits into lists."""
    tokens, (fewest, most) = [rng.choice(DIGITS)], ARGUMENTS
    while (room := length - len(tokens) - 1) >= fewest:
        while tokens[place := rng.randrange(len(tokens))] not in DIGITS:
            pass
        arguments = rng.choices(DIGITS, k=rng.randint(fewest, min(most, room)))
        tokens[place : place + 1] = rng.choice(tuple(LIST_OPERATORS)), *arguments, "]"
    return Line(tuple(tokens), (DIGITS[list_value(tokens)],))


class Problem(NamedTuple):
    make: Callable[[random.Random, int], Line]
    vocabulary: Vocabulary


RESIDUES = DIGITS[:MODULUS]
PROBLEMS = {
    "reverse": Problem(reverse, Vocabulary(LETTERS, LETTERS, several=True)),
    "arithmetic": Problem(arithmetic, Vocabulary((*RESIDUES, *ARITHMETIC, "(", ")"), RESIDUES)),
    "brackets": Problem(brackets, Vocabulary(BRACKETS, ("no", "yes"))),
    "listops": Problem(listops, Vocabulary((*DIGITS, *LIST_OPERATORS, "]"), DIGITS)),
}
