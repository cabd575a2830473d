"""The one place where a driver is chosen. A driver is the loop that repeats a network's step."""

from collections.abc import Collection

import jax

_SEPARABLE = "examples that share no state, with no dropout, context, segments or sharded axis"

DRIVERS = {  # and what each needs
    "plain": "nothing",
    "gather_tokens": "halting by token, under a cell that declares step_some and has no dropout",
    "gather_patches": "inference, halting by position, and a cell that declares a radius and "
    "step_centres",
    "gather_examples": f"a differentiable call on {_SEPARABLE}",
    "per_example": f"a differentiable call on {_SEPARABLE}",
    "refill": "many inputs, which halt as a whole and share no state",
    "tiles": "solve or evaluate, and a cell that declares a radius, under ACT or Rest",
    "automaton": "solve or evaluate, a maze or symbols, and a Rounded cell that declares a stencil "
    "or pointwise_drive",
    "sparse": "the exact call-stack network, on an algorithm whose nodes have few states",
}


def choose_driver(
    usable: Collection[str],
    driver: str | None = None,
    *,
    differentiable: bool = False,
    forward_mode: bool = False,
    rounded: bool = False,
    rests: bool = False,
    examples: int = 1,
    positions: int = 0,
    values: int = 0,
    weights: int = 0,
    work: int = 0,
) -> str:
    """The name of the driver that a call runs under. All drivers give the same result.

    Every function that takes `driver=` works out which drivers are correct for its network, and
    asks this one which of them is fastest. The benchmark's part `drivers` times each choice.
    An accelerator is fastest on large, regular steps, so it gets only "plain" and, at inference,
    "gather_tokens".

    >>> choose_driver(["tiles"], rounded=True, positions=20 * 20)
    'plain'
    >>> choose_driver(["tiles"], "tiles", rounded=True, positions=20 * 20)
    'tiles'

    Args:
        usable: the drivers that are correct for this call. "plain" always is.
        driver: the caller's own choice, if any. One that is not usable raises a ValueError.
        differentiable: whether the loop needs a reverse mode.
        forward_mode: whether the cell may have a forward mode, which "per_example" would take away.
        rounded: whether the cell is `Rounded`.
        rests: whether it halts at the first step that changes nothing.
        examples: the number of examples that one step takes.
        positions: the number of positions in one example's state.
        values: the number of values in the state of all those examples.
        weights: the number of values that a step reads and all examples share.
        work: on a graph, the expected number of steps times the number of nodes and edges.
    """
    if driver is not None:
        if driver not in DRIVERS:
            raise ValueError(f"there is no driver {driver!r}; use one of {', '.join(DRIVERS)}")
        if driver not in (usable := ["plain", *usable]):
            raise ValueError(
                f"the driver {driver!r} needs {DRIVERS[driver]}; here, use {' or '.join(usable)}"
            )
        return driver
    cpu = jax.default_backend() == "cpu"
    large = cpu and values >= 2**15  # a smaller step is no faster on a part of its batch
    # One example must fill a core, and outweigh reading the weights and adding their gradient.
    each_large = values >= examples * max(2**15, weights / 8)
    pays = {  # the first that is usable wins
        "automaton": cpu and (rests or positions >= 600**2),  # a score for each step takes longer
        "tiles": cpu and rounded and positions >= 40**2,  # other states seldom come to rest exactly
        "refill": cpu and examples <= 16,  # more fit a step only if they are tiny, and soon done
        "gather_tokens": large or not differentiable,
        "gather_patches": large,
        "per_example": large and each_large and not forward_mode,
        "gather_examples": large,
        "sparse": cpu and work >= 2 * 10**7,  # where plain steps cost as much as compiling it
    }
    return next((name for name, faster in pays.items() if faster and name in usable), "plain")
