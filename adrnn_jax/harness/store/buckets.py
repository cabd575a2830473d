"""Object storage, by way of a local copy: all other code sees only folders.

A bucket has no lock, rename or append, but it writes each object whole or not at all. So files are
sent in an order in which every prefix is a state that can be resumed.
"""

import atexit
import contextlib
import dataclasses
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from adrnn_jax.harness.errors import Stopped, UsageError

Location = str | os.PathLike

EXTRAS = {"gs": "gcs", "gcs": "gcs", "s3": "s3", "memory": "gcs"}  # that bring each scheme's client
OWNER = ".owner"
# Orbax's file, which here marks a checkpoint as whole: it is sent last and removed first.
COMMIT = "_CHECKPOINT_METADATA"


def url_of(location: Location) -> str | None:
    """None for a local path. `pathlib` turns gs://bucket into gs:/bucket, which counts too."""
    if not (found := re.match(r"([A-Za-z][\w+]+):/+(.*)", os.fspath(location))):
        return None
    if (scheme := found[1].lower()) not in EXTRAS:
        raise UsageError(f"{location}: {scheme}:// is not supported; use a path, gs:// or s3://")
    if not found[2]:
        raise UsageError(f"{location}: names no bucket; write {scheme}://BUCKET/FOLDER")
    return f"{scheme}://{found[2].rstrip('/')}"


def _order(name: str) -> tuple:
    """What a checkpoint needs comes before it, and what is made from it after."""
    late = ["checkpoints", "best", "model", "results.json", "report.html"]
    stage = max((late.index(part) for part in name.split("/") if part in late), default=-1)
    last = name.endswith((COMMIT, "model.json", "dataset_info.json"))
    return name != "config.json", stage, not name.startswith("attempts/"), last, name


@dataclasses.dataclass
class Mirror:
    """A folder or a file in a bucket, and its copy at `path`, which ends with the process."""

    url: str

    def __post_init__(self) -> None:
        scheme = self.url.partition(":")[0]
        with self._reaching():
            try:
                import fsspec

                self.fs, self.root = fsspec.url_to_fs(self.url, use_listings_cache=False)
            except ImportError as error:
                message = (
                    f"{self.url}: needs a client; install the extra adrnn-jax[{EXTRAS[scheme]}]"
                )
                raise UsageError(message) from error
        scratch = tempfile.mkdtemp(prefix="adrnn-")
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        self.path = Path(scratch, self.url.rpartition("/")[2])
        self.sent: dict[str, Any] = {}  # each object, with the version of the file that it equals
        self.token = b""

    @contextlib.contextmanager
    def _reaching(self, failure: type[Exception] = UsageError) -> Iterator[None]:
        try:
            yield
        except (UsageError, Stopped):
            raise
        except Exception as error:  # each client has its own kinds
            raise failure(
                f"{self.url}: {error!r}; check the bucket and your credentials"
            ) from error

    def _object(self, name: str) -> str:
        return f"{self.root}/{name}".rstrip("/")

    def _versions(self) -> dict[str, Any]:
        files = (path for path in [self.path, *self.path.rglob("*")] if path.is_file())
        return {
            "/".join(path.relative_to(self.path).parts): (
                path.stat().st_mtime_ns,
                path.stat().st_size,
            )
            for path in files
            if not path.name.startswith(".") or path == self.path
        }

    def names(self) -> list[str]:
        """Of the objects there, within the folder. A single object's name is empty."""
        with self._reaching():
            found = self.fs.find(self.root)
        inside = (x for x in found if f"{x}/".startswith(f"{self.root}/") and not x.endswith("/"))
        names = [name[len(self.root) + 1 :] for name in inside]
        return [
            name for name in names if ".." not in name.split("/") and name[:1] not in ("/", ".")
        ]

    def pull(self, wanted: Callable[[str], bool] = lambda _: True) -> Path:
        """Copy the wanted objects here, less any checkpoint whose upload was cut off."""
        names = set(self.names())

        def whole(name: str) -> bool:
            step = re.match(r"(.*/)?checkpoints/\d+/", name)
            return not step or step[0] + COMMIT in names

        if chosen := [name for name in sorted(names) if wanted(name) and whole(name)]:
            with self._reaching():
                self.fs.get(list(map(self._object, chosen)), [str(self.path / x) for x in chosen])
        self.sent = dict.fromkeys(names) | self._versions()
        return self.path

    def claim(self) -> None:
        """In place of a lock: the newest run owns the folder, and an older one stops."""
        self.token = uuid.uuid4().hex.encode()
        with self._reaching():
            self.fs.pipe_file(self._object(OWNER), self.token)

    def push(self) -> None:
        """Send what has changed, and then remove what is gone here."""
        versions = self._versions()
        with self._reaching(OSError):
            if self.token and self.fs.cat_file(self._object(OWNER)) != self.token:
                raise Stopped(f"{self.url}: a newer run has taken it over, so this one stops")
            for name in sorted(versions, key=_order):
                if versions[name] != self.sent.get(name):
                    self.fs.put_file(str(self.path / name), self._object(name))
                    self.sent[name] = versions[name]
            for name in sorted(self.sent.keys() - versions.keys(), key=_order, reverse=True):
                if not (self.path / name).exists():
                    self.fs.rm_file(self._object(name))
                    del self.sent[name]


def local(location: Location, wanted: Callable[[str], bool] = lambda _: True) -> Path:
    """A path to read: the location itself, or a copy of its wanted objects."""
    return Mirror(url).pull(wanted) if (url := url_of(location)) else Path(location)


def occupied(location: Location) -> bool:
    if url := url_of(location):
        return bool(Mirror(url).names())
    return Path(location).is_file() or any(Path(location).glob("[!.]*"))


@contextlib.contextmanager
def output(location: Location) -> Iterator[Path]:
    """A path to write, which then becomes the location."""
    mirror = Mirror(url) if (url := url_of(location)) else None
    yield mirror.path if mirror else Path(location)
    if mirror:
        mirror.push()
