"""The `.map` files of the MovingAI benchmarks (Sturtevant, 2012). Water counts as a wall."""

import re

import numpy as np

from adrnn_jax.mazes.formats.drawing import Drawing, check_size
from adrnn_jax.mazes.formats.text import characters

GROUND, OBSTACLES = ".GS", "@OTW"


def read(lines: list[str]) -> Drawing | None:
    lines = [line.strip() for line in lines if line]
    if "MAP" not in lines[:10]:
        return None
    header, rows = lines[: lines.index("MAP")], lines[lines.index("MAP") + 1 :]
    sides = dict(re.findall(r"(?m)^(HEIGHT|WIDTH)\s+(\d+)$", "\n".join(header)))
    if len(sides) < 2:
        return None
    check_size(shape := (int(sides["HEIGHT"]), int(sides["WIDTH"])))
    if len(rows) != shape[0] or {len(row) for row in rows} != {shape[1]}:
        raise ValueError(f"does not have its header's {shape[0]} rows of {shape[1]}; copy it again")
    if odd := set("".join(rows)) - set(GROUND + OBSTACLES):
        raise ValueError(f"has {min(odd)!r} in its map; use only {GROUND + OBSTACLES}")
    return Drawing(np.isin(characters(rows), list(GROUND)), own_coordinates=True)
