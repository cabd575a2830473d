"""Run models by tasks by seeds at one budget, then compare them in one report.

    python experiments/sweep.py vision
    python experiments/sweep.py labels
    python experiments/sweep.py stack
    python experiments/sweep.py ablations
    python experiments/sweep.py parity

Run it again to resume: finished runs are skipped, and a broken one goes on from its checkpoint.
Any --config.KEY=VALUE goes to every run. `adrnn sweep` does the same for a grid over one config.
"""

import argparse
import itertools
import sys
from collections.abc import Iterator
from typing import NamedTuple

from adrnn_jax.harness.cli.parser import split_overrides
from adrnn_jax.harness.cli.sweeping import Flags, Trial, sweep
from adrnn_jax.harness.errors import Stopped, UsageError, complain
from adrnn_jax.pathfinder.presets import PRESETS

RIVALS = ("hconvgru", "hconvgru_stable", "contractive", "rresnet", "resnet", "recall")
SHARED = "train.curriculum", "optimizer.learning_rate", "optimizer.weight_decay"
BUDGET = (
    *(f"{key}={PRESETS['default'][key]}" for key in SHARED),  # LocRNN's own are tuned for it
    *("train.steps=1500", "test.examples=100", "halting.max_steps=50"),
    "objective.early_negatives=False",
)
NO_INTERNEURONS = "cell.interneurons=False", "cell.features=48"  # with as many parameters
PONDERNET_WEIGHTS = 0.01, 0.1  # its paper's β, and one at which it halts in so short a run
ABLATIONS = {  # of the recipe that learns to halt from labels
    "no_warm_up": ("objective.halting_warm_up=0",),
    "final": ("objective.name=final",),
    "final_no_warm_up": ("objective.name=final", "objective.halting_warm_up=0"),
    "small_ponder_weight": ("objective.ponder_weight=0.01",),
    "hard_pooling": ("objective.soft_pooling=0",),
}
TUNED = {  # what tune_stack.py chose
    "graph": ("model.position_gain=30",),
    "hint_only": ("model.rounding=False",),
    "none": ("model.teacher_forcing=0.5", "model.rounding=False"),
    "node": ("model.teacher_forcing=0.5",),
}
AIDED = (  # trained as the graph-level stack learns best, and tested as in the paper
    *("model.teacher_forcing=1", "model.rounding=True", "model.position_gain=30"),
    *("train.sizes=(8,12,12,32)", "train.in_order=True", "train.steps=1600", "validation.times=10"),
)


class Run(NamedTuple):
    name: str
    config: str
    overrides: tuple[str, ...]
    seed: int = 0

    def trial(self, shared: Flags) -> Trial:
        own = [setting.partition("=")[::2] for setting in (*self.overrides, f"seed={self.seed}")]
        return Trial(f"{self.name}-{self.seed}", self.config, [*own, *shared])


def vision() -> Iterator[Run]:
    named = (*BUDGET, *NO_INTERNEURONS, "name=LocRNN without interneurons")
    for seed in range(3):
        yield Run("locrnn_pf", "locrnn_pf", BUDGET, seed)
        yield Run("no_interneurons_pf", "locrnn_pf", named, seed)
        yield Run("convgru_pf", "convgru_pf", BUDGET, seed)
    yield from (Run(f"{model}_pf", f"{model}_pf", BUDGET) for model in RIVALS)


def labels() -> Iterator[Run]:
    for seed in range(3):
        yield Run("locrnn_act", "locrnn_pf:labels_only_short", (), seed)
        yield Run("convgru_act", "convgru_pf:labels_only_short", (), seed)
        for beta in PONDERNET_WEIGHTS:
            name = f"pondernet_{beta}"
            settings = "halting.rule=pondernet", f"objective.ponder_weight={beta}", f"name={name}"
            yield Run(name, "locrnn_pf:labels_only_short", settings, seed)
    for name, changes in ABLATIONS.items():
        yield Run(name, "locrnn_pf:labels_only_short", (*changes, f"name={name}"))


def stack() -> Iterator[Run]:
    for (variant, settings), seed in itertools.product(TUNED.items(), range(3)):
        yield Run(variant, "dfs_stack", (f"model.stack={variant}", *settings), seed)


def ablations() -> Iterator[Run]:
    for seed, variant in itertools.product(range(3), ("graph", "hint_only", "none")):
        yield Run(variant, "dfs_stack:ablation", (f"model.stack={variant}",), seed)
        yield Run(
            f"aided_{variant}", "dfs_stack:ablation", (f"model.stack={variant}", *AIDED), seed
        )


def parity() -> Iterator[Run]:
    fewer = "train.bits=8", "train.steps=10000", "objective.halting_warm_up=2500"
    for seed, rule in itertools.product(range(3), ("act", "pondernet", "fixed")):
        yield Run(f"{rule}_16", "parity", (f"halting.rule={rule}",), seed)
        yield Run(f"{rule}_8", "parity", (f"halting.rule={rule}", *fewer), seed)


SWEEPS = {runs.__name__: runs for runs in (vision, labels, stack, ablations, parity)}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sweep", choices=SWEEPS)
    parser.add_argument("--out", help="default: runs/SWEEP")
    parser.add_argument("--only", default="", help="runs whose folder's name holds this text")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    words, shared = split_overrides(sys.argv[1:])
    arguments = parser.parse_args(words)
    trials = [run.trial(shared) for run in SWEEPS[arguments.sweep]()]
    chosen = [trial for trial in trials if arguments.only in trial.name]
    try:
        return sweep(chosen, arguments.out or f"runs/{arguments.sweep}", max(arguments.jobs, 1))
    except (UsageError, Stopped) as error:
        return complain(error)


if __name__ == "__main__":
    sys.exit(main())
