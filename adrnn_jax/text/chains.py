"""Chains of look-ups, such as `a=3; b=a; c=b; c?3`, whose answer is two hops from its question.

Several chains are shuffled together, so the answer is neither the only digit nor the nearest.
"""

import string

import numpy as np

NAMES = string.ascii_lowercase
MOST_HOPS = len(NAMES) // 2 - 1  # of two chains side by side
LATEST_QUESTION = 1.5  # on a clock by which the variables are set from 0 to 1
TEST_VARIABLES, TEST_CHAINS = 18, (2, 4)  # a test has about so many, in the fewest to the most

Timed = list[tuple[float, str]]


def _chain(rng: np.random.Generator, names: list[str], value: int) -> Timed:
    times = np.sort(rng.random(len(names)))
    return [(t, f"{a}={b}") for t, a, b in zip(times, names, [value, *names], strict=False)]


def _text(statements: Timed) -> bytes:
    return "; ".join(statement for _, statement in sorted(statements)).encode()


def program(rng: np.random.Generator, variables: int, most_hops: int) -> bytes:
    """For training: chains of up to `most_hops`, and half of their variables asked and answered."""
    names, statements, questions, weights = (
        list(rng.permutation(list(NAMES))[:variables]),
        [],
        [],
        [],
    )
    while names:
        size, value = 1 + rng.integers(most_hops + 1), int(rng.integers(10))
        own, names = names[:size], names[size:]
        statements += (chain := _chain(rng, own, value))
        for hops, (name, (set_at, _)) in enumerate(zip(own, chain, strict=True)):
            questions.append((rng.uniform(set_at, LATEST_QUESTION), f"{name}?{value}"))
            weights.append(1 + hops)  # or the far end of a long chain would seldom be asked
    asked = rng.choice(variables, variables // 2, replace=False, p=np.divide(weights, sum(weights)))
    return _text(statements + [questions[i] for i in asked])


def question(rng: np.random.Generator, hops: int) -> bytes:
    """For testing: chains of equal length with different values, and one question and its answer.

    Nothing tells the chain that is asked from the others, so only following it beats a guess.
    """
    count = np.clip(TEST_VARIABLES // (hops + 1), *TEST_CHAINS)
    chains = rng.permutation(list(NAMES))[: count * (hops + 1)].reshape(count, -1).tolist()
    values = rng.permutation(10)[:count].tolist()
    statements = [
        x for own, value in zip(chains, values, strict=True) for x in _chain(rng, own, value)
    ]
    return _text([*statements, (LATEST_QUESTION, f"{chains[0][-1]}?{values[0]}")])
