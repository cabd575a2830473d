"""Compare our PathFinder images with the original generator's, measuring both from pixels.

    python experiments/compare_pathfinder.py FOLDER... [--sheet FILE.png]

Each folder holds one path length, in the original layout.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage, spatial

from adrnn_jax.pathfinder import files, generator

DISC_AREA = 60


def measure(image: np.ndarray) -> dict[str, float]:
    marks, _ = ndimage.label(image > 90, np.ones((3, 3)))
    pixels = [np.stack(where, 1) for where in ndimage.value_indices(marks, ignore_value=0).values()]
    discs = [mark.mean(0) for mark in pixels if len(mark) > DISC_AREA]
    paddles = [mark for mark in pixels if 6 < len(mark) < 22]
    centres = np.array([mark.mean(0) for mark in paddles])
    axes = np.array(
        [np.linalg.eigh(np.cov(mark.T, aweights=image[*mark.T]))[1][:, 1] for mark in paddles]
    )
    # Neighbours on a path are close, and each points at the other.
    i, j = spatial.KDTree(centres).query_pairs(14, output_type="ndarray").T
    link = (centres[j] - centres[i]) / np.linalg.norm(
        centres[j] - centres[i], axis=1, keepdims=True
    )
    in_line = np.minimum(abs((link * axes[i]).sum(1)), abs((link * axes[j]).sum(1))) > 0.8
    turns = np.degrees(np.arccos(abs((axes[i] * axes[j]).sum(1)).clip(0, 1)))[in_line]
    return {
        "ink (%)": image.mean() / 2.55,
        "disc distance": float(np.linalg.norm(discs[0] - discs[1])) if len(discs) == 2 else np.nan,
        "turn (degrees)": turns.mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--sheet", type=Path, help="a row a length: three of theirs, three of ours")
    arguments, sheet = parser.parse_args(), []
    for folder in arguments.folders:
        examples = files.read_folder(folder)
        length, theirs = examples[0].difficulty, [example.x[..., 0] for example in examples]
        ours = [generator.draw(generator.sample(0, i, length)) for i in range(400)]
        sheet.append(np.hstack([np.pad(x, 1, constant_values=128) for x in theirs[:3] + ours[:3]]))
        for name, images in [("original", theirs), ("ours", ours)]:
            rows = list(map(measure, images))
            columns = {key: np.array([row[key] for row in rows]) for key in rows[0]}
            cells = (
                f"{k} {np.nanmean(x):.3g} ± {np.nanstd(x) / len(x) ** 0.5:.2g}"
                for k, x in columns.items()
            )
            print(f"length {length}, {len(images)} {name}", *cells, sep=" | ")
    if arguments.sheet:
        Image.fromarray(np.vstack(sheet)).save(arguments.sheet)


if __name__ == "__main__":
    main()
