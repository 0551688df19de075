"""A store's files, by their names below its root. Each appears whole or not at all."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from uuid import uuid4

# An NFS client remembers that a name was absent for up to `acdirmax`, by default 60 s (nfs(5)).
_NFS_CACHE_SECONDS = 65.0
_POLL_SECONDS = 0.25


class Entry(NamedTuple):
    """A file's `size` in bytes, and when it was `written`, in seconds since 1970."""

    size: int
    written: float


class Files(Protocol):
    """What a store needs of a folder or a bucket."""

    @property
    def distant(self) -> bool:
        """Whether each request takes a round trip."""

    def impatient(self) -> Files:
        """The same files, with requests that fail at once in an outage."""

    def location(self, name: str = "") -> Any:
        """A path or a URL."""

    def read(self, name: str) -> bytes | None:
        """A file's content, or None if it is absent."""

    def replace(self, name: str, content: bytes) -> None:
        """Write a file, replacing any that is there."""

    def create(self, name: str, content: bytes) -> bool:
        """Write a file unless it exists. Of any number of racing writers, one at most gets True."""

    def delete(self, name: str) -> None:
        """Remove a file, if it is there."""

    def delete_folder(self, folder: str) -> None:
        """Remove all below a folder."""

    def names(self, folder: str) -> list[str]:
        """What a folder holds, without hidden files."""

    def listing(self, folder: str) -> dict[str, Entry]:
        """Every file below a folder."""

    def upload(self, path: Path, name: str) -> None:
        """Copy a file of any size in."""

    def download(self, name: str, path: Path) -> bool:
        """Copy a file of any size out, if it is there."""

    def staging(self, folder: str) -> AbstractContextManager[Path]:
        """A local folder, whose files are in `folder` once the block has ended."""

    def map[T, U](self, function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
        """Many requests, side by side where that is quicker."""


@dataclass(frozen=True)
class LocalFiles:
    """`Files` in a folder, on a file system with hard links."""

    root: Path
    distant = False

    def impatient(self) -> Files:
        return self

    def location(self, name: str = "") -> Path:
        return self.root / name

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return self.location(name).read_bytes()
        with suppress(FileNotFoundError, NotADirectoryError):
            self._refresh(name)
            return self.location(name).read_bytes()
        return None

    def _refresh(self, name: str) -> None:
        """Open the folders above a file, which makes an NFS client ask its server about them."""
        for folder in reversed(Path(name).parents):
            os.close(os.open(self.root / folder, os.O_RDONLY))

    @contextmanager
    def _partial(self, name: str) -> Iterator[Path]:
        (folder := self.location(name).parent).mkdir(parents=True, exist_ok=True)
        partial = folder / f".{uuid4().hex}.partial"
        try:
            yield partial
        finally:
            partial.unlink(missing_ok=True)

    def replace(self, name: str, content: bytes) -> None:
        with self._partial(name) as partial:
            partial.write_bytes(content)
            partial.replace(self.location(name))

    def create(self, name: str, content: bytes) -> bool:
        with self._partial(name) as partial, suppress(FileExistsError):
            partial.write_bytes(content)
            os.link(partial, self.location(name))
            return True
        return False

    def delete(self, name: str) -> None:
        self.location(name).unlink(missing_ok=True)

    def delete_folder(self, folder: str) -> None:
        shutil.rmtree(self.location(folder), ignore_errors=True)

    def names(self, folder: str) -> list[str]:
        return sorted(path.name for path in self.location(folder).glob("[!.]*"))

    def listing(self, folder: str) -> dict[str, Entry]:
        found = {}
        waiting = [top := str(self.location(folder))]
        while waiting:
            with suppress(FileNotFoundError), os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    if entry.is_dir():
                        waiting.append(entry.path)
                        continue
                    # Another process may remove a temporary file at any moment.
                    with suppress(FileNotFoundError):
                        stat = entry.stat()
                        found[entry.path[len(top) + 1 :]] = Entry(stat.st_size, stat.st_mtime)
        return found

    def upload(self, path: Path, name: str) -> None:
        with self._partial(name) as partial:
            shutil.copyfile(path, partial).replace(self.location(name))

    def download(self, name: str, path: Path) -> bool:
        with suppress(FileNotFoundError):
            self._refresh(name)
            shutil.copyfile(self.location(name), path)
            return True
        return False

    @contextmanager
    def staging(self, folder: str) -> Iterator[Path]:
        self.location(folder).mkdir(parents=True, exist_ok=True)
        yield self.location(folder)

    def map[T, U](self, function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
        return map(function, items)


def read_expected(files: Files, name: str) -> bytes | None:
    """Read a file that another node has written, waiting as long as a shared folder may hide it."""
    # S3 and Google Cloud Storage show every write at once.
    deadline = time.monotonic() + (0 if files.distant else _NFS_CACHE_SECONDS)
    while (content := files.read(name)) is None and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return content


def encode(record: dict[str, Any]) -> bytes:
    """A record as JSON."""
    return json.dumps(record).encode()


def decode(content: bytes | None) -> dict[str, Any] | None:
    """A JSON record, or None if it is absent or a power cut has left it incomplete."""
    try:
        record = json.loads(content or b"")
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


def records_in(files: Files, folder: str) -> Iterator[dict[str, Any]]:
    """The whole records in a folder."""
    names = (f"{folder}/{name}" for name in files.names(folder))
    return filter(None, map(decode, files.map(files.read, names)))


def sha256(path: Path) -> str:
    """The hash of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
