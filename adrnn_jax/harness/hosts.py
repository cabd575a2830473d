"""Several processes running one command: joining them, and agreeing among them."""

import json
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from adrnn_jax.harness.errors import Stopped, UsageError


def join(coordinator: str | None, processes: int | None, process: int | None, detect: bool) -> None:
    """Detection may ask a cloud's metadata server, so it runs only on request."""
    given = [value is not None for value in (coordinator, processes, process)]
    if detect:
        jax.distributed.initialize(coordinator, processes, process)
    elif coordinator and processes and process is not None and 0 <= process < processes:
        jax.distributed.initialize(
            coordinator,
            processes,
            process,
            coordinator_bind_address=coordinator,
            cluster_detection_method="deactivate",
        )
    elif any(given):
        raise UsageError(
            "--coordinator: give it with --processes N and a --process from 0 to N - 1"
        )


def leads() -> bool:
    return jax.process_index() == 0


def gather(value: Any) -> list[Any]:
    """Every process's `value`, which is plain JSON."""
    if jax.process_count() == 1:
        return [value]
    text = json.dumps(value).encode()
    # Rounded up, so that few shapes are compiled.
    longest = 1 << int(process_allgather(np.int32(len(text))).max()).bit_length()
    rows = process_allgather(np.frombuffer(text.ljust(longest), np.uint8))
    return [json.loads(row.tobytes()) for row in rows]


def anywhere(*flags: int) -> list[int]:
    """The largest of each number over the processes."""
    if jax.process_count() == 1:
        return list(flags)
    return process_allgather(np.array(flags, np.int32)).max(0).tolist()


def by_leader(action: Callable[[], object]) -> None:
    """The first process acts, and all wait for it and share its refusal."""
    refusal = None
    try:
        if leads():
            action()
    except (UsageError, Stopped) as error:
        refusal = str(error), error.status
    if refusal := gather(refusal)[0]:
        raise UsageError(refusal[0]) if refusal[1] == UsageError.status else Stopped(*refusal)
