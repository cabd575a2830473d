"""The paper's Figure 4, halting against each fixed number of steps, for PathFinder models.

python experiments/study_halting.py MODEL... --out steps.png
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from study_pathfinder import LENGTHS, example, scene

from adrnn_jax.harness import devices, evaluation
from adrnn_jax.harness.report.plots import COLOURS, DASHES, MARKERS
from adrnn_jax.harness.store.models import open_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--examples", type=int, default=200, help="of each length")
    parser.add_argument("--lengths", type=int, nargs="+", default=LENGTHS)
    parser.add_argument("--steps", type=int, default=40, help="the most fixed steps")
    parser.add_argument("--out", type=Path, default="steps.png")
    arguments = parser.parse_args()
    devices.keep_freed_memory()
    devices.cache_programs()
    figure = Figure((1.5 + 4.5 * len(arguments.models), 3.6), dpi=110, layout="constrained")
    panels = figure.subplots(1, len(arguments.models), sharey=True, squeeze=False)[0]
    task: Any
    for name, axes in zip(arguments.models, panels, strict=True):
        task, model = open_model(name)
        curves, halting = [], []
        for i, length in enumerate(arguments.lengths):
            examples = [example(scene(length, i)) for i in range(arguments.examples)]
            fixed = task.by_fixed_steps(model, examples, arguments.steps)
            summary = evaluation.summarise(evaluation.score(task, model, examples), task)
            curves.append(100 * np.array(list(fixed.values())))
            halting.append((summary["mean_steps"], 100 * summary["accuracy"]))
            axes.plot(list(fixed), curves[-1], DASHES[i % 4], c=COLOURS[i], lw=1.2)
            label = f"length {length}" if axes is panels[0] else None
            axes.plot(*halting[-1], MARKERS[i], c=COLOURS[i], mec="black", ms=8, label=label)
        axes.set(title=Path(name).name, xlabel="steps", ylim=(40, 101))
        (steps, right), pooled = np.mean(halting, 0), np.mean(curves, 0)
        print(
            f"{name}: halting gets {right:.1f}% in {steps:.1f} steps, so many fixed steps "
            f"{np.interp(steps, list(fixed), pooled):.1f}%, and the best number, "
            f"{list(fixed)[pooled.argmax()]}, {pooled.max():.1f}%",
            flush=True,
        )
    panels[0].set_ylabel("right (%)")
    figure.legend(loc="outside right upper", title="lines: fixed\nmarks: halting", frameon=False)
    figure.savefig(arguments.out)


if __name__ == "__main__":
    main()
