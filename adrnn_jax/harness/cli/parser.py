"""The commands and their flags."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from adrnn_jax.harness.errors import UsageError

MODEL = "a shipped model's name, a workdir or a model folder"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 2**31 - 1")
    return int(text)


def _block(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"[\s(\[]*(-?\d+)[\s,]+(-?\d+)[\s)\]]*", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not ROW,COL")
    return int(found[1]), int(found[2])


_BLOCK = {"type": _block, "metavar": "ROW,COL"}
_SWITCH = {"action": "store_true"}
# By the argument of a task's `solve` that takes each: its flag, its form and its meaning.
SOLVE_OPTIONS: dict[str, tuple[str, dict[str, Any], str]] = {
    "threshold": ("--threshold", {"type": float}, "at which to halt; default: the model's own"),
    "start": ("--start", _BLOCK, "a maze's start, in the coordinates of its route"),
    "ends": ("--end", _BLOCK | {"action": "append"}, "its end; repeat it for several"),
    "pixels": ("--pixels", _SWITCH, "take each pixel of a maze's picture for one block"),
    "undirected": ("--undirected", _SWITCH, "follow a graph's edges both ways"),
    "column": ("--column", {"metavar": "NAME"}, "of a table, the one to sort"),
    "tokens": ("--tokens", {"type": _count, "metavar": "N"}, "how many to generate"),
}


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="adrnn", description="Networks that decide how long to think.")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    train = command("train", "Train a model, or resume, and test it.")
    sweep = command("sweep", "Train a config at each combination of values, and compare the runs.")
    for trainer in (train, sweep):
        trainer.epilog = "--config.KEY=VALUE sets any key, as in --config.train.steps=100."
        trainer.add_argument(
            "--config", required=True, metavar="NAME[:PRESET]", help="a name or a path"
        )
    train.add_argument(
        "--workdir", help="a folder, or a gs:// or s3:// URL; default: runs/NAME[-PRESET]"
    )
    train.add_argument(
        "--print-config", action="store_true", help="print the resolved config as JSON, and exit"
    )
    hosts = train.add_argument_group("several processes")
    hosts.add_argument("--cluster", action="store_true", help="detect Slurm or a Cloud TPU pod")
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="the address of process 0")
    hosts.add_argument("--processes", type=_count, metavar="N", help="how many there are")
    hosts.add_argument("--process", type=int, metavar="I", help="which this one is")
    hosts.add_argument(
        "--heartbeat",
        type=_count,
        default=30,
        metavar="SECONDS",
        help="of silence, after which one counts as dead; default: 30",
    )

    sweep.add_argument(
        "--over", action="append", required=True, metavar="KEY=A,B", help="repeat it for each key"
    )
    sweep.add_argument("--out", metavar="DIR", help="default: runs/NAME-sweep")
    sweep.add_argument("--jobs", type=_count, default=1, metavar="N", help="runs at a time")

    evaluate = command("evaluate", "Score a model on a data set.")
    solve = command(
        "solve", "Answer your own mazes, pictures, graphs or numbers, and draw the search."
    )
    export = command("export", "Write a model's inference as a jax.export artifact.")
    for reader in (evaluate, solve, export):
        reader.add_argument("model", metavar="MODEL", help=MODEL)
    evaluate.add_argument("data", metavar="DATA", help="a folder, .npz, .csv or .jsonl")
    solve.add_argument("files", metavar="FILE", nargs="+")
    solve.add_argument("--out", default="solved", metavar="DIR", help="default: solved")
    own = solve.add_argument_group("options of some tasks")
    for name, (flag, form, meaning) in SOLVE_OPTIONS.items():
        own.add_argument(flag, dest=name, help=meaning, **form)
    flag, form, meaning = SOLVE_OPTIONS["threshold"]
    evaluate.add_argument(flag, help=meaning, **form)
    export.add_argument("file", metavar="FILE")
    for thinker in (evaluate, solve):
        thinker.add_argument(
            "--max-steps", type=_count, metavar="N", help="default: the model's cap"
        )
        thinker.add_argument("--json", action="store_true", help="print JSON and nothing else")

    report = command("report", "Compare finished runs on one web page.")
    report.add_argument("workdirs", metavar="WORKDIR", nargs="+")
    report.add_argument("--out", default="report.html", metavar="FILE")
    for reader in (evaluate, solve, export, report):
        reader.add_argument(
            "--load",
            type=Path,
            action="append",
            metavar="CONFIG",
            help="run a file that adds your cell, rule, objective, task or algorithm",
        )

    generate = command(
        "generate", "Write a data set, for TensorFlow Datasets or in the original layout."
    )
    generate.add_argument("name", metavar="SET/DIFFICULTY", help="such as pathfinder/length_14")
    generate.add_argument("--out", default="data", metavar="DIR", help="default: data")
    generate.add_argument(
        "--examples", type=_count, metavar="N", help="only the first N of each split"
    )
    generate.add_argument(
        "--original", choices=["train", "test"], help="this split, without TFDS's layout"
    )
    return parser


def split_overrides(argv: Sequence[str]) -> tuple[list[str], list[tuple[str, str]]]:
    """The other words, and the key and the text of each `--config.KEY=VALUE`."""
    rest, overrides, words = [], [], iter(argv)
    for word in words:
        if word.startswith("--config."):
            key, equals, value = word.removeprefix("--config.").partition("=")
            overrides.append((key, value if equals else next(words, "")))
        else:
            rest.append(word)
    return rest, overrides


def parse(argv: Sequence[str]) -> argparse.Namespace:
    trains = argv and argv[0] in ("train", "sweep")
    rest, overrides = split_overrides(argv) if trains else (list(argv), [])
    words = iter(rest)  # joined, or argparse would take -1,0 for a flag
    rest = [f"{x}={next(words, '')}" if x in ("--start", "--end") else x for x in words]
    return _parser().parse_args(rest, argparse.Namespace(overrides=overrides, load=None))
