"""The commands and their flags."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from adrnn_jax.harness.errors import UsageError

MODEL = "a shipped model's name, a workdir or a model folder"
WITH_OPTIONS = "evaluate", "solve"  # the commands to which a model's task adds flags


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 2**31 - 1")
    return int(text)


def _shared_flags(command: str) -> _Parser:
    """Those of a command that reads stored work, whatever its task."""
    parser = _Parser(prog=f"adrnn {command}", add_help=False, allow_abbrev=False)
    parser.add_argument(
        "--load",
        type=Path,
        action="append",
        metavar="CONFIG",
        help="run a file that adds your cell, rule, objective, task or algorithm",
    )
    if command in WITH_OPTIONS:
        parser.add_argument("--max-steps", type=count, metavar="N", help="default: the model's cap")
        parser.add_argument("--json", action="store_true", help="print JSON and nothing else")
    if command == "solve":
        parser.add_argument("--out", default="solved", metavar="DIR", help="default: solved")
    if command == "evaluate":
        parser.add_argument("--set", metavar="NAME", help="default: one that was not trained on")
    return parser


def _parser(options: Mapping[str, Any]) -> argparse.ArgumentParser:
    parser = _Parser(prog="adrnn", description="Networks that decide how long to think.")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        parents = (
            [_shared_flags(name)] if name in (*WITH_OPTIONS, "extract", "export", "report") else []
        )
        return commands.add_parser(
            name, help=purpose, description=purpose, allow_abbrev=False, parents=parents
        )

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
    hosts.add_argument("--processes", type=count, metavar="N", help="how many there are")
    hosts.add_argument("--process", type=int, metavar="I", help="which this one is")
    hosts.add_argument(
        "--heartbeat",
        type=count,
        default=30,
        metavar="SECONDS",
        help="of silence, after which one counts as dead; default: 30",
    )

    sweep.add_argument(
        "--over", action="append", required=True, metavar="KEY=A,B", help="repeat it for each key"
    )
    sweep.add_argument("--out", metavar="DIR", help="default: runs/NAME-sweep")
    sweep.add_argument("--jobs", type=count, default=1, metavar="N", help="runs at a time")

    evaluate = command("evaluate", "Score a model on a data set.")
    solve = command(
        "solve", "Answer your own mazes, pictures, graphs or numbers, and draw the search."
    )
    extract = command("extract", "Print and store the rule that a model of fit has learned.")
    extract.add_argument("workdir", metavar="WORKDIR")
    export = command(
        "export", "Write a model as a jax.export artifact, or its rule as .py, .c or .html."
    )
    for reader in (evaluate, solve, export):
        reader.add_argument("model", metavar="MODEL", help=MODEL)
    evaluate.add_argument("data", metavar="DATA", help="a folder, .npz, .csv or .jsonl")
    solve.add_argument("files", metavar="FILE", nargs="+")
    export.add_argument("file", metavar="FILE")
    for name, thinker in zip(WITH_OPTIONS, (evaluate, solve), strict=True):
        thinker.epilog = f"A model's task adds options. `adrnn {name} MODEL --help` lists them."
        own = thinker.add_argument_group("options of this model's task")
        for option, form in options.items():
            own.add_argument(f"--{option}", dest=option, **form)

    report = command("report", "Compare finished runs on one web page.")
    report.add_argument("workdirs", metavar="WORKDIR", nargs="+")
    report.add_argument("--out", default="report.html", metavar="FILE")

    generate = command(
        "generate", "Write a data set, for TensorFlow Datasets or in the original layout."
    )
    generate.add_argument("name", metavar="SET/DIFFICULTY", help="such as pathfinder/length_14")
    generate.add_argument("--out", default="data", metavar="DIR", help="default: data")
    generate.add_argument(
        "--examples", type=count, metavar="N", help="only the first N of each split"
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


def parse(argv: Sequence[str], options: Mapping[str, Any] | None = None) -> argparse.Namespace:
    """Until the task's `options` are known, such a command has only its shared flags.

    Its other `words` then hold the model's name, and `argv` is there to be parsed again.
    """
    if options is None and argv and argv[0] in WITH_OPTIONS:
        shared, rest = _shared_flags(argv[0]).parse_known_args(argv[1:])
        if words := [word for word in rest if not word.startswith("-")]:
            return argparse.Namespace(command=argv[0], load=shared.load, words=words, argv=argv)
    trains = argv and argv[0] in ("train", "sweep")
    rest, overrides = split_overrides(argv) if trains else (list(argv), [])
    valued = [f"--{x}" for x, form in (options or {}).items() if form.get("action") != "store_true"]
    others = iter(rest)  # joined, or argparse would take -1,0 for a flag
    rest = [f"{x}={next(others, '')}" if x in valued else x for x in others]
    namespace = argparse.Namespace(overrides=overrides, load=None)
    arguments, unknown = _parser(options or {}).parse_known_args(rest, namespace)
    if unknown:
        model = " MODEL" * (arguments.command in WITH_OPTIONS)
        raise UsageError(
            f"unrecognized arguments: {' '.join(unknown)}; "
            f"see adrnn {arguments.command}{model} --help"
        )
    return arguments
