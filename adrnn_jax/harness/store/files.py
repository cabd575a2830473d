"""Files that outlive a run: written whole or not at all, and marked with their format."""

import json
import os
from pathlib import Path
from typing import Any

from adrnn_jax.harness.errors import UsageError

FORMAT = 2


def write_whole(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_whole(path, json.dumps({"format": FORMAT} | content, indent=1).encode() + b"\n")


def read_json(path: Path, key: str, kind: type = dict) -> dict[str, Any]:
    """The content of a file from `write_json`, which must have a `kind` under `key`."""
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise UsageError(f"{path}: format {content['format']} is newer; upgrade adrnn-jax")
        if not isinstance(content[key], kind):
            raise TypeError(key)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path}: not readable ({error!r}); restore it or train again") from error
    return content
