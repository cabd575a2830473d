"""The `adrnn` command line. It imports nothing heavy until it has parsed its arguments."""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from adrnn_jax.harness.errors import Stopped, UsageError

MODEL = "a shipped model's name, a workdir or a model folder"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def _cap(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 2**31 - 1")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="adrnn", description="Networks that decide how long to think.")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    train = command("train", "Train a model, or resume, and test it.")
    train.epilog = "--config.KEY=VALUE sets any key of the config, as in --config.train.steps=100."
    train.add_argument("--config", required=True, metavar="NAME[:PRESET]", help="a name or a path")
    train.add_argument("--workdir", type=Path, help="default: runs/NAME[-PRESET]")

    evaluate = command("evaluate", "Score a model on a data set.")
    evaluate.add_argument("model", metavar="MODEL", help=MODEL)
    evaluate.add_argument("data", metavar="DATA", type=Path, help="a folder, .npz or .jsonl")
    evaluate.add_argument("--max-steps", type=_cap, metavar="N", help="default: the model's cap")
    evaluate.add_argument("--json", action="store_true", help="print JSON and nothing else")
    return parser


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    rest, overrides, words = [], [], iter(argv)
    for word in words:
        if word.startswith("--config.") and argv[0] == "train":
            key, equals, value = word.removeprefix("--config.").partition("=")
            overrides.append((key, value if equals else next(words, "")))
        else:
            rest.append(word)
    return _parser().parse_args(rest, argparse.Namespace(overrides=overrides))


def main(argv: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="%(levelname)s: %(message)s")
    try:
        arguments = _parse(sys.argv[1:] if argv is None else argv)
        from adrnn_jax.harness.commands import COMMANDS

        return COMMANDS[arguments.command](arguments)
    except (UsageError, Stopped) as error:
        print("adrnn:", " ".join(str(error).split()), file=sys.stderr)
        return error.status
    except KeyboardInterrupt:
        return 130
