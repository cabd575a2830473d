"""Agreeing among the processes that run one command."""

import json
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import broadcast_one_to_all, process_allgather

from adrnn_jax.harness import signals
from adrnn_jax.harness.errors import Stopped, UsageError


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


def stop_if_signalled(outcome: str) -> None:
    (number,) = anywhere(max(signals.caught, default=0))
    if number:
        raise Stopped(outcome, 128 + number)


def from_leader(arrays: Any) -> Any:
    return arrays if jax.process_count() == 1 else broadcast_one_to_all(arrays)


def by_leader(action: Callable[[], Any]) -> Any:
    """The first process acts, and all wait for it and share its result, as JSON, or its refusal."""
    result = refusal = None
    try:
        if leads():
            result = action()
    except (UsageError, Stopped) as error:
        refusal = str(error), error.status
    result, refusal = gather([result, refusal])[0]
    if refusal:
        raise UsageError(refusal[0]) if refusal[1] == UsageError.status else Stopped(*refusal)
    return result
