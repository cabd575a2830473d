"""SIGTERM and Ctrl-C, put off until a run can end cleanly on every process."""

import contextlib
import signal
import threading
from collections.abc import Iterator

caught: list[int] = []


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Note each signal in `caught`, in place of acting on it. Uses may nest."""

    def note(number: int, _: object) -> None:
        caught.append(number)

    with contextlib.ExitStack() as restore:
        restore.callback(caught.clear)
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                restore.callback(
                    signal.signal, number, signal.signal(number, note) or signal.SIG_DFL
                )
        yield
