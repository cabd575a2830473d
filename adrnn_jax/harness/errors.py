"""A user's mistake is one line and exit status 2. Anything else keeps its traceback."""

import contextlib
import sys
from collections.abc import Iterator


class UsageError(Exception):
    """A mistake in a file, a flag or a config. It names the place, the cause and the remedy."""

    status = 2


@contextlib.contextmanager
def user_input(source: object = "") -> Iterator[None]:
    """Where a task reads what a user gave, its ValueError or OSError is the user's to mend."""
    try:
        yield
    except (ValueError, OSError) as error:
        named = str(source) in str(error)
        raise UsageError(str(error) if named else f"{source}: {error}") from error


class Stopped(Exception):
    """A run ended before its last step, and what it had stored is whole."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


def complain(error: UsageError | Stopped) -> int:
    """Print the one line, and return the exit status."""
    print("adrnn:", " ".join(str(error).split()), file=sys.stderr)
    return error.status
