"""Reading users' files, and naming what is in them."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

log = logging.getLogger("adrnn")
MOST_NAMED = 12  # values, in a message
LITTER = (".", "__MACOSX", "__pycache__")  # how the names of files that are no data start


def read_text(path: Path, most_bytes: int | None = None) -> str:
    """A file's text, with plain line ends. It must be UTF-8."""
    if most_bytes and path.stat().st_size > most_bytes:
        raise ValueError(f"has over {most_bytes:,} bytes; give a smaller file")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ValueError("is not UTF-8 text; save it in that encoding")
    return text


def printable(name: str | Path) -> str:
    """A file's name as text, with an escape for each byte that is not UTF-8."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def listed(values: Iterable) -> str:
    """The first few, and how many more there are."""
    words = list(map(str, values))
    more = f", and {len(words) - MOST_NAMED:,} more" if len(words) > MOST_NAMED else ""
    return ", ".join(words[:MOST_NAMED]) + more


def warn_unused(source: Path, names: Iterable[str], cause: str) -> None:
    """Name the parts of a file or folder that are left out, if there are any."""
    if words := listed(names):
        log.warning("%s: left out %s, %s", printable(source), words, cause)


def unused_files(root: Path, used: Iterable[Path]) -> list[str]:
    """What else a folder holds, bar hidden files and workdirs. A folder stands for all in it."""
    files = set(used)
    folders = {
        parent for folder in {x.parent for x in files} for parent in (folder, *folder.parents)
    }

    def others(folder: Path) -> Iterable[Path]:
        for path in sorted(folder.iterdir()):
            if path in folders:
                yield from others(path)
            elif not (path in files or path.name.startswith(LITTER) or is_workdir(path)):
                yield path

    return [printable(x.relative_to(root).as_posix()) + "/" * x.is_dir() for x in others(root)]


def is_workdir(path: Path) -> bool:
    return (path / "config.json").is_file()
