"""The `adrnn` command line. It imports nothing heavy until it has parsed its arguments."""

import atexit
import contextlib
import gc
import io
import logging
import sys
from collections.abc import Sequence

from adrnn_jax.harness import signals
from adrnn_jax.harness.cli.parser import parse
from adrnn_jax.harness.errors import Stopped, UsageError, complain


def main(argv: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="%(levelname)s: %(message)s")
    # Imports and tracing make many objects and little garbage: collecting costs `solve` a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for name in ("absl", "asyncio"):  # Orbax logs the traceback of each error that it also raises
        logging.getLogger(name).setLevel(logging.CRITICAL)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack the letters of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = parse(sys.argv[1:] if argv is None else argv)
        # From the first moment, since a process that died now would leave the others waiting.
        with signals.deferred() if arguments.command == "train" else contextlib.nullcontext():
            from adrnn_jax.harness.cli.commands import run

            return run(arguments)
    except (UsageError, Stopped) as error:
        return complain(error)
    except KeyboardInterrupt:
        return 130
