"""A store's files in S3 or Google Cloud Storage, with the credentials that each node has."""

import errno
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from http import HTTPStatus
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from storage.errors import StoreError
from storage.files import Entry, Files, LocalFiles

_SIDE_BY_SIDE = 16
_LONGEST_PAUSE = 15.0
_URL = re.compile(r"(s3|gs|gcs)://[\w.-]+(/[^?#*\[\]]*)?")

# S3 and Google Cloud Storage ask for these to be repeated, as for errors of their own (5xx).
_TRANSIENT = HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS
# S3 gives these the status 400, although the connection is at fault and not the request.
_TRANSIENT_S3_CODES = "BadDigest", "IncompleteBody", "RequestTimeout"
# gcsfs tells these statuses only by the first word of its message.
_GCS_STATUSES = {"Forbidden": HTTPStatus.FORBIDDEN, "Bad Request": HTTPStatus.BAD_REQUEST}
_DISK_FULL = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


@cache
def _file_system(protocol: str) -> Any:
    try:
        import fsspec

        # s3fs would otherwise ask for each file's size before reading it.
        options = {"max_concurrency": 1} if protocol == "s3" else {}
        return fsspec.filesystem(protocol, use_listings_cache=False, **options)
    except ImportError as error:
        raise StoreError(
            f'{protocol}:// needs gcsfs; in the checkout, run: pip install ".[gcs]"'
        ) from error


def _refusal(error: Exception) -> int | None:
    """The HTTP status with which a server has refused a request for good, or None in an outage."""
    if isinstance(response := getattr(error.__cause__, "response", None), dict):
        if response.get("Error", {}).get("Code") in _TRANSIENT_S3_CODES:
            return None
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    elif isinstance(error, PermissionError):
        status = HTTPStatus.FORBIDDEN
    else:
        status = _GCS_STATUSES.get(str(error).partition(":")[0]) or getattr(error, "code", None)
    if not isinstance(status, int) or status in _TRANSIENT:
        return None
    return status if 300 <= status < 500 or status == HTTPStatus.NOT_IMPLEMENTED else None


@dataclass(frozen=True)
class BucketFiles:
    """`Files` below a URL. In an outage, a request is repeated for `patience` seconds."""

    url: str
    patience: float
    distant = True

    def __post_init__(self) -> None:
        # The URL is recorded with each run, and is left out here in case it holds a secret.
        if not _URL.fullmatch(self.url):
            raise StoreError(
                "a store is a folder, s3://BUCKET/PREFIX or gs://BUCKET/PREFIX. Credentials "
                "belong in the environment or the node's role, never in the URL"
            )

    def _ask(self, method: str, *arguments: Any, **options: Any) -> Any:
        system = _file_system(self.url.partition(":")[0])
        deadline = time.monotonic() + self.patience
        pause = 0.5
        while True:
            try:
                return getattr(system, method)(*arguments, **options)
            except FileNotFoundError, FileExistsError:
                raise
            except Exception as error:
                if isinstance(error, OSError) and error.errno in _DISK_FULL:
                    raise
                match _refusal(error):
                    case HTTPStatus.PRECONDITION_FAILED:
                        # s3fs knows this answer to `create` only in Amazon's own wording.
                        raise FileExistsError(str(error)) from error
                    case HTTPStatus.UNAUTHORIZED | HTTPStatus.FORBIDDEN:
                        raise StoreError(f"no permission to use {self.url}: {error}") from error
                    case int():
                        raise StoreError(f"{self.url} refuses a request: {error}") from error
                if time.monotonic() + pause > deadline:
                    raise StoreError(f"cannot reach {self.url}: {error}") from error
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def impatient(self) -> Files:
        return replace(self, patience=0)

    def location(self, name: str = "") -> str:
        return f"{self.url}/{name}".rstrip("/")

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._ask("cat_file", self.location(name))
        return None

    def replace(self, name: str, content: bytes) -> None:
        self._ask("pipe_file", self.location(name), content)

    def create(self, name: str, content: bytes) -> bool:
        with suppress(FileExistsError):
            self._ask("pipe_file", self.location(name), content, mode="create")
            return True
        return False

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._ask("rm_file", self.location(name))

    def delete_folder(self, folder: str) -> None:
        list(self.map(self.delete, [f"{folder}/{name}" for name in self.listing(folder)]))

    def names(self, folder: str) -> list[str]:
        with suppress(FileNotFoundError):
            paths = self._ask("ls", self.location(folder), detail=False)
            own = self.location(folder).partition("://")[2]
            names = (path.rstrip("/")[len(own) + 1 :] for path in paths)
            return sorted(name for name in names if name and not name.startswith("."))
        return []

    def listing(self, folder: str) -> dict[str, Entry]:
        start = len(self.location(folder).partition("://")[2]) + 1
        found = self._ask("find", self.location(folder), detail=True)
        return {
            path[start:]: Entry(
                about["size"], (about.get("LastModified") or about["mtime"]).timestamp()
            )
            for path, about in found.items()
        }

    def upload(self, path: Path, name: str) -> None:
        self._ask("put_file", os.fspath(path), self.location(name))

    def download(self, name: str, path: Path) -> bool:
        with suppress(FileNotFoundError):
            self._ask("get_file", self.location(name), os.fspath(path))
            return True
        return False

    @contextmanager
    def staging(self, folder: str) -> Iterator[Path]:
        with TemporaryDirectory(prefix="gwsweep-") as temporary:
            yield (root := Path(temporary))
            names = LocalFiles(root).listing("")
            list(self.map(lambda name: self.upload(root / name, f"{folder}/{name}"), names))

    def map[T, U](self, function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
        if len(items := list(items)) < 2:
            yield from map(function, items)
            return
        # Its threads are daemons, so that Ctrl-C does not wait for an outage to end.
        with ThreadPool(min(len(items), _SIDE_BY_SIDE)) as threads:
            yield from threads.imap(function, items)
