"""The figures on the card of a PathFinder model: `python experiments/study_pathfinder.py`."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.distance import cdist
from scipy.stats import binomtest

from adrnn_jax.base.lazy import Lazy
from adrnn_jax.harness import devices, evaluation
from adrnn_jax.harness.store.models import open_model
from adrnn_jax.pathfinder import generator, tracing
from adrnn_jax.supervised.examples import TEST, Example
from adrnn_jax.supervised.inference import after_steps

LENGTHS, LONGER = (9, 14, 18, 21, 24), (30, 36)
TOUCHING = 9  # pixels between the centres of two paths' paddles: nearer than a path's own


def scene(length: int, index: int) -> generator.Scene:
    return generator.sample((2, TEST, length), index, length, generator.canvas_for(length))


def example(scene: generator.Scene) -> Example:
    return Example(generator.draw(scene)[..., None], scene.connected, scene.paths.shape[1])


def paths_touch(scene: generator.Scene) -> bool:
    length = scene.paths.shape[1]
    centres = tracing.labels(scene, 2 * length + len(scene.distractors))["centres"]
    return cdist(centres[:length], centres[length : 2 * length]).min() < TOUCHING


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """Expected calibration error, over 15 equal bins."""
    bins = np.digitize(confidence, np.linspace(0.5, 1, 16)[1:-1])
    return abs(np.bincount(bins, confidence - correct)).sum() / len(bins)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="locrnn-pathfinder")
    parser.add_argument("--examples", type=int, default=1000, help="of each length")
    parser.add_argument("--longer", type=int, default=500, help="of lengths 30 and 36")
    parser.add_argument("--sheet", type=Path, help="a picture of some images that it gets wrong")
    arguments = parser.parse_args()
    devices.keep_freed_memory()
    devices.cache_programs()
    devices.split_cpu(8)
    task: Any
    task, model = open_model(arguments.model)

    def run(scenes: Any, change: Any = lambda example: example) -> dict[str, np.ndarray]:
        records = evaluation.score(
            task, model, Lazy(len(scenes), lambda i: change(example(scenes[i])))
        )
        return {key: np.array([record[key] for record in records]) for key in records[0]}

    mistakes = []
    for length in LENGTHS + LONGER:
        count = arguments.longer if length in LONGER else arguments.examples
        scenes = [scene(length, i) for i in range(count)]
        got, touch = run(scenes), np.array(list(map(paths_touch, scenes)))
        right = got["correct"]
        low, high = binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
        print(
            f"length {length}: {right.mean():.2%} of {len(right)} ({low:.2%} to {high:.2%}), "
            f"{got['steps'].mean():.1f} steps, {(~got['halted']).mean():.2%} capped, calibration "
            f"error {calibration_error(got['_confidence'], right):.2%}, paths touch in "
            f"{touch.mean():.1%} of images and {touch[~right].sum()} of {(~right).sum()} errors",
            flush=True,
        )
        mistakes += [
            generator.draw(scenes[i]) for i in np.flatnonzero(~right)[:4] if length in LENGTHS
        ]
    if arguments.sheet:
        tiles = [
            np.pad(x, 1, constant_values=128)
            for x in mistakes + [0 * mistakes[0]] * (-len(mistakes) % 4)
        ]
        Image.fromarray(np.block([tiles[i : i + 4] for i in range(0, len(tiles), 4)])).save(
            arguments.sheet
        )

    scenes = [
        scene(length, i) for length in LENGTHS for i in range(min(arguments.examples // 10, 200))
    ]
    plain = run(scenes)
    moved = run([s._replace(connected=not s.connected) for s in scenes])["correct"]
    print(
        f"{len(scenes)} images: {plain['correct'].mean():.2%} in {plain['steps'].mean():.1f} steps"
    )
    both = moved & plain["correct"]
    print(f"disc moved: {moved.mean():.2%}; right before and after: {both.mean():.2%}")
    for name, turn in [("flipped", np.fliplr), ("rotated", np.rot90)]:
        turned = run(scenes, lambda one, turn=turn: one._replace(x=turn(one.x)))
        print(f"{name}: {turned['correct'].mean():.2%}", flush=True)
    steps = np.arange(2, 49, 2)
    logits = (after_steps(model, example(s).x[None], steps)[:, 0] for s in scenes)
    fixed = np.mean([(x > 0) == s.connected for x, s in zip(logits, scenes, strict=True)], axis=0)
    print(f"best fixed number of steps: {steps[fixed.argmax()]}, with {fixed.max():.2%}")


if __name__ == "__main__":
    main()
