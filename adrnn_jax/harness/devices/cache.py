"""Keep compiled programs between commands, in the user's cache folder."""

import contextlib
import glob
import re
import warnings
from pathlib import Path
from typing import Any

import jax
import platformdirs

MOST_BYTES = 2**30
UNREADABLE = r"Error reading persistent compilation cache entry for '(.*?)'"  # JAX's warning


def trim(folder: Path, most_bytes: int) -> None:
    """Remove the entries that were used longest ago.

    JAX's own limit fails on any entry without its time stamp, such as one written without a limit.
    """
    entries = [(path.stat(), path) for path in folder.glob("*-cache")]
    for status, path in sorted(entries, key=lambda x: -max(x[0].st_atime, x[0].st_mtime)):
        if (most_bytes := most_bytes - status.st_size) < 0:
            path.unlink(missing_ok=True)


def heal(folder: Path) -> None:
    """JAX warns of an entry that was cut short, but never replaces one, unless it has gone."""
    show = warnings.showwarning

    def remove_or_show(message: Warning | str, *details: Any, **more: Any) -> None:
        if not (program := re.match(UNREADABLE, str(message))):
            return show(message, *details, **more)
        with contextlib.suppress(OSError):
            for path in folder.glob(f"{glob.escape(program[1])}-*-cache"):
                path.unlink(missing_ok=True)

    warnings.filterwarnings("always", UNREADABLE)
    warnings.showwarning = remove_or_show  # type: ignore[assignment]


def cache_programs() -> None:
    """Unless JAX has been told where to keep them, or not to."""
    options = jax.config.values
    if not options["jax_compilation_cache_dir"] and options["jax_enable_compilation_cache"]:
        with contextlib.suppress(OSError):  # a read-only home only makes commands slower
            folder = platformdirs.user_cache_path("adrnn-jax", ensure_exists=True)
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
            heal(folder)
            trim(folder, MOST_BYTES)
