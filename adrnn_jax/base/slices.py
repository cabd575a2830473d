"""Run a long compiled loop in short slices, to show progress, keep frames and respond to Ctrl-C."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

from tqdm import tqdm

SLICE = 0.25  # seconds

Frame = TypeVar("Frame")


def run_in_slices(
    run: Callable[[int], tuple[int, bool]],
    frame: Callable[[], Frame],
    max_steps: int,
    frames: int,
    *,
    interval: int = 1,
    length: int = 1,
) -> dict[int, Frame]:
    """Run to the end, and return frames by step. They are evenly spaced, but for the last.

    Args:
        run: continues up to the given step, and returns the steps so far and whether it halted.
        frame: captures the present state.
        max_steps: the cap.
        frames: the maximum number of frames. When it is reached, every other one is dropped.
        interval: the number of steps between frames, at first.
        length: the number of steps in the first slice.
    """
    kept: dict[int, Frame] = {}
    steps, quickest, over = 0, math.inf, False
    interval = interval if frames else max_steps
    with tqdm(desc="thinking", unit=" steps", delay=3, mininterval=1, leave=False) as bar:
        while not over:
            if frames and len(kept) == frames:
                interval *= 2
                kept = {step: x for step, x in kept.items() if step % interval == 0}
            until = min(steps + length, (steps // interval + 1) * interval, max_steps)
            began, before = time.perf_counter(), steps
            steps, halted = run(until)
            # On a very large input, starting a slice takes longer than SLICE.
            quickest = min(quickest, seconds := time.perf_counter() - began)
            wanted = max(SLICE, min(8 * quickest, quickest + 1.5))
            length = max(1, min(4 * length, math.ceil((steps - before) * wanted / seconds)))
            bar.update(steps - before)
            over = steps < until or steps == max_steps or halted
            if frames and steps > before and (over or steps % interval == 0):
                kept[steps] = frame()
    return kept
