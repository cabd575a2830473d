"""The second paper's Figure 2, from the runs of `python experiments/sweep.py ablations`.

python experiments/study_ablations.py [FOLDER] [--figure FILE]
"""

import argparse
import json
from pathlib import Path

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adrnn_jax.harness.report.plots import COLOURS
from adrnn_jax.harness.store.logs import validation_key

VARIANTS = {"graph": "with the stack", "hint_only": "its operation as a hint", "none": "neither"}
TRAININGS = {"": "trained as in the paper", "aided_": "with our aids"}  # by the start of a name
KEY = validation_key("n = 32", "node_accuracy")


def curve(run: Path) -> Float[np.ndarray, "2 validations"]:
    """The updates at which the run was validated, and the per cent of nodes that were right."""
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return np.transpose([(line["step"], 100 * line[KEY]) for line in lines if KEY in line])


def draw(axes: Axes, folder: Path, prefix: str) -> None:
    """The mean and the deviation over seeds. It also prints each run's figures."""
    for (variant, label), colour in zip(VARIANTS.items(), COLOURS, strict=False):
        runs = sorted(folder.glob(f"{prefix}{variant}-?"))
        (steps, *_), shares = np.stack([curve(run) for run in runs], 1)
        for run, own in zip(runs, shares, strict=True):
            (test,) = json.loads((run / "results.json").read_text())["tests"].values()
            late = own[len(own) // 2 :]
            print(
                f"{run.name}: the best checkpoint gets {test['node_accuracy']:.1%} of nodes and "
                f"{test['accuracy']:.1%} of graphs, and no backtracking "
                f"{test['no_backtracking_accuracy']:.1%} of nodes. Validation in the second half: "
                f"mean {late.mean():.1f}, from {late.min():.1f} to {late.max():.1f}"
            )
        mean, spread = shares.mean(0), shares.std(0)
        axes.plot(steps, mean, c=colour, label=label)
        axes.fill_between(steps, mean - spread, mean + spread, color=colour, alpha=0.2, lw=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("runs/ablations"))
    parser.add_argument("--figure", type=Path, help="where to draw it")
    arguments = parser.parse_args()
    panels = (figure := Figure((8, 3.4), dpi=110, layout="constrained")).subplots(1, 2, sharey=True)
    for axes, (prefix, title) in zip(panels, TRAININGS.items(), strict=True):
        draw(axes, arguments.folder, prefix)
        axes.set(xlabel="updates", title=title, ylim=(0, 100))
    panels[0].set_ylabel("nodes right on validation graphs (%)")
    panels[0].legend(frameon=False)
    if arguments.figure:
        figure.savefig(arguments.figure)


if __name__ == "__main__":
    main()
