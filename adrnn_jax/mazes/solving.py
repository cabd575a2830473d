"""Answer a user's maze with a network that fills dead ends."""

import argparse
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from adrnn_jax.base.animation import gif
from adrnn_jax.base.task import RUNNING, Options, Solved
from adrnn_jax.mazes import generator, pictures
from adrnn_jax.mazes.distances import in_order, nan_fault, report
from adrnn_jax.mazes.formats import read_maze
from adrnn_jax.mazes.formats.drawing import as_read, check_size, pose
from adrnn_jax.mazes.problem import Block, paint
from adrnn_jax.supervised import inference
from adrnn_jax.supervised.network import Network
from adrnn_jax.vision.pictures import Source, png

LONGEST_SIDE = 503  # in blocks: its state never rests, so its time grows with the area squared


def block(text: str) -> Block:
    if not (found := re.fullmatch(r"[\s(\[]*(-?\d+)[\s,]+(-?\d+)[\s)\]]*", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not ROW,COL")
    return int(found[1]), int(found[2])


_BLOCK = {"type": block, "metavar": "ROW,COL"}
OPTIONS: Options = {
    **RUNNING,
    "start": _BLOCK | {"help": "the start, in the coordinates of the route"},
    "end": _BLOCK | {"action": "append", "help": "the end; repeat it for several"},
    "pixels": {"action": "store_true", "help": "take each pixel of a picture for one block"},
}


def blocks(one_or_more: Block | Sequence[Block]) -> list[Block]:
    return [(y, x) for y, x in np.reshape(one_or_more, (-1, 2)).tolist()]


def solve(
    task: Any,
    model: Network,
    source: Source,
    max_steps: int | None,
    start: Block | None = None,
    end: Block | Sequence[Block] = (),
    pixels: bool = False,
    **options: Any,
) -> Solved:
    problem = pose(drawing := read_maze(source, pixels), start, blocks(end))
    check_size(problem.grid.shape, LONGEST_SIDE)
    if len(problem.goals) > 1:
        count, name = len(problem.goals), drawing.names[1]
        raise ValueError(f"has {count} {name} markers; mark exactly one, or use locrnn-routes")
    # The network needs a closed outer wall, so one is added around a maze with gaps or none.
    pad = int(problem.grid[1:-1, 1:-1].sum() < problem.grid.sum())
    inner = tuple(slice(pad, pad + side) for side in problem.grid.shape)
    image = generator.to_pixels(np.pad(paint(problem), [(pad, pad), (pad, pad), (0, 0)]))
    answer, search = task.watch(model, image, max_steps, **options)
    marked = task.by_block(answer.output) > 0
    y, x = problem.start
    route = [(v - pad, u - pad) for v, u in in_order(marked, (y + pad, x + pad))]
    line = inference.stop_record(answer) | as_read(drawing, problem)
    line |= report(route, problem, drawing.origin)
    if not route:  # this network has no way of saying that there is none
        line |= {"valid": False, "fault": "the network marked no block"}
    line |= nan_fault(line)
    canvas = pictures.Canvas.of(drawing, problem)
    small, zoom = canvas.for_frames()
    frames = [small.tinted(task.by_block(x)[inner]).picture for x in search.values()]
    solved = canvas.tinted(marked[inner]).picture
    return [(line, {"route.png": png(solved), "search.gif": gif(frames, zoom)})]
