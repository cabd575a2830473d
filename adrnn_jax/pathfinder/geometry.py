"""Where the paddles of a PathFinder image lie, after Linsley et al. (2018).

A paddle is a row (head y, head x, heading). A path grows by moving a pivot along its heading and
drawing the next head from a circle around it. `gaps` holds, for each pixel, the distance to the
nearest paddle that has been settled; a path's newest paddle is not, so two paths can cross.
"""

import functools

import numpy as np
from jaxtyping import Float

from adrnn_jax.compiled import Compiled

Paddle = Float[np.ndarray, "3"]
Paddles = Float[np.ndarray, "paddles 3"]
Gaps = Float[np.ndarray, "canvas canvas"]

PADDLE = 5  # its length
PITCH = 11  # from pivot to pivot
REACH = 8  # from the pivot to the head
HALO = 4  # half a paddle's thickness, plus the 3 by which it is widened
HEAD_GAP = HALO + 2.5
PADDLE_GAP = 2 * HALO - 1.5  # the original lets two halos share their blurred edge
CONTINUITY = 1.8
START_APART = 27
START_INSET = 32  # beyond the border
PADDLE_TRIES = 3
DISTRACTOR_TRIES = 5
IMAGE_TRIES = 10_000

# The circle is sampled once a pixel of arc, and rounded down to whole pixels.
_ARC = np.arange(0, 2 * np.pi, 1 / REACH)
_RING = np.unique(np.floor(REACH * np.stack([np.sin(_ARC), np.cos(_ARC)], 1)).astype(int), axis=0)
_RING_HEADINGS = np.arctan2(_RING[:, 0], _RING[:, 1])


@Compiled
def move(y: float, x: float, heading: float, distance: float) -> tuple[int, int]:
    """The original rounds every move up."""
    return (
        int(np.ceil(y + distance * np.sin(heading))),
        int(np.ceil(x + distance * np.cos(heading))),
    )


@functools.cache
def empty_gaps(canvas: int, border: int) -> Gaps:
    """The gaps of a blank canvas, whose border counts as occupied."""
    side = np.arange(canvas, dtype=np.float32)
    inward = np.minimum(side, side[::-1]) + 1 - border + HALO
    return np.minimum.outer(inward, inward)


@Compiled
def _gap(gaps: Gaps, y: float, x: float) -> float:
    row, column = round(y), round(x)
    return gaps[row, column] if 0 <= row < len(gaps) and 0 <= column < len(gaps) else 0.0


@Compiled
def _settle(gaps: Gaps, paddle: Paddle) -> None:
    dy, dx = np.sin(paddle[2]), np.cos(paddle[2])
    middle_y, middle_x = paddle[0] - dy * PADDLE / 2, paddle[1] - dx * PADDLE / 2
    left, right = max(0, int(middle_x) - 11), max(0, int(middle_x) + 13)
    for y in range(max(0, int(middle_y) - 11), min(len(gaps), int(middle_y) + 13)):
        row = gaps[y, left:right]
        for i in range(len(row)):  # from 0, or Numba would not vectorise it
            x = left + i
            along = max(abs((y - middle_y) * dy + (x - middle_x) * dx) - PADDLE / 2, 0.0)
            across = (y - middle_y) * dx - (x - middle_x) * dy
            row[i] = min(row[i], np.sqrt(along * along + across * across))


@Compiled
def _fits(gaps: Gaps, paddle: Paddle) -> bool:
    dy, dx = np.sin(paddle[2]), np.cos(paddle[2])
    for back in (0.0, PADDLE / 2, float(PADDLE)):
        if _gap(gaps, paddle[0] - back * dy, paddle[1] - back * dx) < PADDLE_GAP:
            return False
    return True


@Compiled
def _start(rng: np.random.Generator, y: int, x: int, path: Paddles) -> tuple[int, int]:
    """Lay a first paddle with its tail at (y, x), and return its pivot."""
    heading = rng.uniform(-np.pi, np.pi)
    path[0, 0], path[0, 1] = move(y, x, heading, PADDLE)
    path[0, 2] = heading
    return move(path[0, 0], path[0, 1], heading, -REACH)


@Compiled
def _extend(rng: np.random.Generator, gaps: Gaps, path: Paddles, i: int, pivot: np.ndarray) -> bool:
    """Lay paddle `i` and move `pivot` to it. False if the path is stuck."""
    heading = path[i - 1, 2]
    y, x = move(pivot[0], pivot[1], heading, PITCH)
    weights = np.zeros(len(_RING))
    for k in range(len(_RING)):
        turn = abs(_RING_HEADINGS[k] - heading)
        turn = CONTINUITY * min(turn, 2 * np.pi - turn)
        if turn < np.pi / 2 and _gap(gaps, y + _RING[k, 0], x + _RING[k, 1]) > HEAD_GAP:
            weights[k] = np.cos(turn) ** 2
    cumulative = np.cumsum(weights)
    if cumulative[-1] == 0:
        return False
    for _ in range(PADDLE_TRIES):
        k = np.searchsorted(cumulative, rng.random() * cumulative[-1], side="right")
        path[i, 0], path[i, 1], path[i, 2] = y + _RING[k, 0], x + _RING[k, 1], _RING_HEADINGS[k]
        if _fits(gaps, path[i]):
            pivot[0], pivot[1] = y, x
            return True
    return False


@Compiled
def _place(rng: np.random.Generator, gaps: Gaps, inset: int) -> tuple[int, int]:
    return int(rng.integers(inset, len(gaps) - inset)), int(rng.integers(inset, len(gaps) - inset))


@Compiled
def _grow_targets(rng: np.random.Generator, gaps: Gaps, paths: np.ndarray, inset: int) -> bool:
    y, x = _place(rng, gaps, inset)
    other_y, other_x = move(y, x, rng.uniform(-np.pi, np.pi), START_APART)
    pivots = np.array([_start(rng, y, x, paths[0]), _start(rng, other_y, other_x, paths[1])])
    for i in range(1, paths.shape[1]):
        for k in range(2):
            if not _extend(rng, gaps, paths[k], i, pivots[k]):
                return False
            _settle(gaps, paths[k, i - 1])
    _settle(gaps, paths[0, -1])
    _settle(gaps, paths[1, -1])
    return True


@Compiled
def _grow_distractor(rng: np.random.Generator, gaps: Gaps, path: Paddles) -> bool:
    """Settle one more path in `gaps`, which is left as it was if there is no room."""
    for _ in range(100):
        y, x = _place(rng, gaps, 0)
        pivot: np.ndarray = np.array(_start(rng, y, x, path))
        if _fits(gaps, path[0]):
            break
    else:
        return False
    for i in range(1, len(path)):  # too short to curl back on itself
        if not _extend(rng, gaps, path, i, pivot):
            return False
    for paddle in path:
        _settle(gaps, paddle)
    return True


@Compiled
def lay_out(
    rng: np.random.Generator, length: int, empty: Gaps, border: int, clutter: int
) -> tuple[Float[np.ndarray, "2 length 3"], Paddles]:
    """Two target paths of `length` paddles, and distractors of up to `clutter` paddles in all."""
    targets = np.empty((2, length, 3))
    for _ in range(IMAGE_TRIES):
        gaps = empty.copy()
        if _grow_targets(rng, gaps, targets, border + START_INSET):
            break
    else:
        raise ValueError("two paths of this length do not fit the canvas; make it larger")
    size = max(length // 3, 1)
    distractors = np.empty((clutter // size, size, 3))
    count = 0
    for _ in range(len(distractors)):
        for _ in range(DISTRACTOR_TRIES):
            if _grow_distractor(rng, gaps, distractors[count]):
                count += 1
                break
    return targets, distractors[:count].copy().reshape(-1, 3)
