"""`adrnn solve`: answer each file, and keep the pictures clear of the inputs."""

import itertools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from adrnn_jax.harness.errors import UsageError, complain, user_input
from adrnn_jax.harness.store import buckets
from adrnn_jax.harness.store.files import write_whole

MOST_SHOWN = 12  # entries of a route or a forest in a line for people


def _free_name(out: Path, stem: str, suffix: str, taken: set[Path]) -> Path:
    """A path that is neither an input nor another output of this command, in any letter case."""
    names = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
    paths = (out / f"{name}.{suffix}" for name in names)
    path = next(path for path in paths if _identity(path) not in taken)
    taken.add(_identity(path))
    return path


def _identity(path: Path) -> Path:
    return Path(str(path.resolve()).casefold())


def _brief(value: Any) -> str:
    if isinstance(value, list | dict) and len(value) > MOST_SHOWN:
        return f"({len(value)} entries; --json prints them)"
    return f"{value:.3f}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def solve_files(solve: Callable, files: Sequence[str], out: str, *, as_json: bool) -> int:
    """Returns the exit status. A bad file does not stop the others."""
    taken, status, url = {_identity(Path(file)) for file in files}, 0, buckets.url_of(out)
    for file in files:
        try:
            name = buckets.url_of(file) or Path(file)
            for whole, pictures in solve(buckets.local(file)):
                answer = {key: x for key, x in whole.items() if not isinstance(x, np.ndarray)}
                paths = [_free_name(Path(out), Path(file).stem, end, taken) for end in pictures]
                with user_input(out), buckets.output(out) as folder:
                    folder.mkdir(parents=True, exist_ok=True)
                    for path, content in zip(paths, pictures.values(), strict=True):
                        write_whole(folder / path.name, content)
                if as_json:
                    print(json.dumps({"file": str(name)} | answer), flush=True)
                else:
                    fields = ", ".join(f"{key} {_brief(value)}" for key, value in answer.items())
                    drawn = (f"  {buckets.url_of(path) if url else path}" for path in paths)
                    print(f"{name}: {fields}", *drawn, sep="\n", flush=True)
        except UsageError as error:
            status = complain(error)
    return status
