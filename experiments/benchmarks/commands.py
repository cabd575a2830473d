"""Run a command of this tree, or of an older release, as a user would."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import Options

ROOT = Path(__file__).parents[2]


class Finished(NamedTuple):
    printed: str
    megabytes: float


def extract(revision: str, folder: Path) -> Path:
    archive = subprocess.check_output(["git", "archive", "--end-of-options", revision], cwd=ROOT)
    subprocess.run(["tar", "-xC", folder], input=archive, check=True)
    return folder


def trees(options: Options) -> dict[str, Path]:
    return {"ours": ROOT} | ({"release": options.release} if options.release else {})


def adrnn(tree: Path, folder: Path, *arguments: str) -> Finished:
    """In `folder`, which holds the compiled programs too, unless the environment names a place."""
    env = {
        "JAX_COMPILATION_CACHE_DIR": str(folder / "cache"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0.1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # this process holds most of a GPU
        **os.environ,
        "PYTHONPATH": str(tree),
    }
    command = [sys.executable, "-m", "adrnn_jax", *arguments]
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as child:
        printed = child.stdout.read()  # type: ignore[union-attr]
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{tree}: adrnn {' '.join(arguments)} failed")
    return Finished(printed, usage.ru_maxrss / 1024)
