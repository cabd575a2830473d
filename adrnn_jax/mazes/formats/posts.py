"""Mazes drawn with posts and walls, as for Micromouse: `o---o` or `+--+`, and `|`."""

import re
import textwrap

import numpy as np

from adrnn_jax.mazes.formats.drawing import Drawing, check_size, where

POST_ROW = re.compile(r"\s*[O+.][-O+. SAEGBF]*[O+.]")
STARTS, GOALS = "SA", "EGBF"
WALL, POST, START, GOAL = 1, 2, 4, 8  # one bit for each thing that a block may hold
KINDS = {"-|": WALL, "O+.": POST, STARTS: START, GOALS: GOAL, " ": 0}
BITS = str.maketrans({mark: kind for marks, kind in KINDS.items() for mark in marks})


def _by_block(bits: np.ndarray, posts: np.ndarray) -> np.ndarray:
    """Along the first axis, what each post's block holds, and each block between two posts."""
    edges = np.stack([posts, posts + 1], 1).ravel().clip(max=len(bits))
    padded = np.concatenate([bits, np.zeros((1, *bits.shape[1:]), bits.dtype)])
    held = np.bitwise_or.reduceat(padded, edges)[:-1]
    held[np.diff(edges) == 0] = 0
    return held


def read(lines: list[str]) -> Drawing | None:
    ruled = [i for i, line in enumerate(lines) if "-" in line and POST_ROW.fullmatch(line)]
    if len(ruled) < 2 or not any("|" in line for line in lines[ruled[0] : ruled[-1]]):
        return None
    lines = textwrap.dedent("\n".join(lines[ruled[0] : ruled[-1] + 1])).split("\n")
    if odd := set("".join(lines)) - set("".join(KINDS)):
        raise ValueError(f"has {min(odd)!r} among its posts and walls; mark only S and G")
    bits = [np.frombuffer(line.translate(BITS).encode(), np.uint8) for line in lines]
    rows = np.flatnonzero([bool(POST_ROW.fullmatch(line)) for line in lines])
    columns = np.unique(np.concatenate([np.flatnonzero(bits[i] == POST) for i in rows]))
    check_size((2 * len(rows) - 1, 2 * len(columns) - 1))
    for line in lines:
        if line.count("|") > sum(line[x : x + 1] == "|" for x in columns.tolist()):
            raise ValueError("has a | that is not in line with its posts; use a fixed-width layout")
    held = _by_block(np.stack([_by_block(line, columns) for line in bits]), rows)
    grid = held & WALL == 0
    grid[::2, ::2] &= held[::2, ::2] & POST == 0
    return Drawing(grid, where(held & START > 0), where(held & GOAL > 0), ("S (start)", "G (goal)"))
