"""The CSV of Maze-Hard (Wang et al., 2025): square grids, each as one string, row by row."""

import csv
import math
from pathlib import Path

import numpy as np

from adrnn_jax.base.files import read_text
from adrnn_jax.mazes.carving import Open
from adrnn_jax.mazes.formats.drawing import where
from adrnn_jax.mazes.problem import Problem

COLUMNS = "question", "answer"


def _labelled(question: str, answer: str) -> tuple[Problem, Open]:
    side = math.isqrt(len(question))
    if not len(question) == len(answer) == side**2:
        raise ValueError("is not a square grid; spaces at the ends of a field are cells")
    if odd := set(question) - set("# SG") or set(answer) - set("# SGO"):
        raise ValueError(f"has {min(odd)!r}; use only #, space, S and G, and o in the answer")
    if question.count("S") != 1 or "G" not in question:
        raise ValueError("needs one S and a G")
    blocks, solved = (np.array(list(text)).reshape(side, side) for text in (question, answer))
    problem = Problem(blocks != "#", where(blocks == "S")[0], tuple(where(blocks == "G")))
    return problem, np.isin(solved, list("SGO"))


def read_set(path: Path) -> list[tuple[Problem, Open]]:
    """Each problem, with the blocks of its route."""
    lines = read_text(path).splitlines()
    heads = (
        i for i, line in enumerate(lines[:20]) if all(name in line.lower() for name in COLUMNS)
    )
    if (first := next(heads, None)) is None:
        raise ValueError("has no columns named question and answer; give Maze-Hard's CSV")
    reader = csv.reader(lines[first:], delimiter=max(",;\t|", key=lines[first].count))
    header, found = [name.strip().lower() for name in next(reader)], []
    try:
        for row in reader:
            if "".join(row).strip(" `"):
                row += [""] * len(header)
                found.append(_labelled(*(row[header.index(name)].upper() for name in COLUMNS)))
    except (ValueError, IndexError, csv.Error) as error:
        raise ValueError(f"line {first + reader.line_num}: {error}") from error
    if not found:
        raise ValueError("has no grids; give one a line under the header")
    return found
