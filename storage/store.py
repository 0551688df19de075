"""A store: committed task results, failures and checkpoints. docs/storage.md gives the layout."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

import xarray as xr

from storage.appended import Appended
from storage.buckets import BucketFiles
from storage.commits import Commit
from storage.errors import DamagedResultError, NoStoreError, StoreError
from storage.files import Files, LocalFiles, decode, encode, read_expected, records_in, sha256
from storage.sweep import Sweep
from storage.trees import open_tree, scalars_of, write_tree
from storage.verified import VerifiedResult, write_bundle

FORMAT_VERSION = 1
_VERSION_ATTRIBUTE = "gwsweep_format"
#: How long an outage of a bucket is waited out, in seconds.
PATIENCE = 600.0

Output = xr.DataArray | xr.Dataset | xr.DataTree | Appended | Sweep


def now() -> str:
    """The time in UTC, as text that sorts."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


@dataclass(frozen=True)
class Failure:
    """Why a task last failed.

    Attributes
    ----------
    key, task
        Its key, and the name of its type.
    error_type, message, traceback
        The exception.
    failed
        When it was raised.
    """

    key: str
    task: str
    error_type: str
    message: str
    traceback: str
    failed: str


@dataclass(frozen=True)
class Checkpoint:
    """The saved state of one unfinished task, under a `name` among the store's `files`."""

    files: Files
    name: str

    def load(self) -> bytes | None:
        """The last state saved, if any."""
        return self.files.read(self.name)

    def save(self, state: bytes) -> None:
        """Replace the state."""
        self.files.replace(self.name, state)

    @property
    def _progress_name(self) -> str:
        return "progress/" + self.name.rpartition("/")[2]

    def report(self, text: str | None) -> None:
        """Leave a line on how far the task has come, or with None remove it."""
        if text is None:
            self.files.delete(self._progress_name)
        else:
            self.files.replace(self._progress_name, text.encode())

    def last_report(self) -> str | None:
        """Read that line, if there is one."""
        content = self.files.read(self._progress_name)
        return content.decode(errors="replace") if content else None


class Store:
    """Results in a folder or a bucket, which any number of processes may use at once.

    Finding and opening a result never change the store, even if the result is damaged.
    """

    def __init__(
        self, location: str | Path, create: bool = False, patience: float = PATIENCE
    ) -> None:
        self.files: Files
        if "://" in str(location):
            # A mistyped name is answered at once; only later is a failure taken for an outage.
            self.files = impatient = BucketFiles(str(location).rstrip("/"), 0)
            self.check(create)
            self.files = replace(impatient, patience=patience)
        else:
            self.files = LocalFiles(Path(location).expanduser().resolve())
            self.check(create)

    @property
    def root(self) -> Any:
        """The store's path or URL."""
        return self.files.location()

    def check(self, create: bool = False) -> None:
        """Make sure that this process finds a store that it can read."""
        files = self.files
        is_file = isinstance(self.root, Path) and self.root.is_file()
        try:
            header = files.read("zarr.json")
            if header is None and not is_file and files.names("") in ([], ["zarr.json"]):
                if not create:
                    raise NoStoreError(f"there is no store at {self.root}")
                attributes = {_VERSION_ATTRIBUTE: FORMAT_VERSION}
                group = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
                files.create("zarr.json", encode(group))
            record = decode(header or files.read("zarr.json"))
        except OSError as error:
            raise StoreError(f"cannot use {self.root} as a store: {error}") from error
        version = (record or {}).get("attributes", {}).get(_VERSION_ATTRIBUTE)
        if version is None:
            raise StoreError(f"{self.root} is not a gwsweep store; name a store or a new folder")
        if version != FORMAT_VERSION:
            raise StoreError(
                f"{self.root} has format version {version}, but this release reads version "
                f"{FORMAT_VERSION}; upgrade gwsweep"
            )

    def check_writable(self) -> None:
        """Make sure that results can be committed and listed, before any is computed."""
        for folder in ("tasks", "done", "checkpoints", "runs"):
            probe = f"{folder}/.{uuid4().hex}.probe"
            try:
                self.files.create(probe, b"")
                self.files.delete(probe)
            except (OSError, StoreError) as error:
                cause = getattr(error, "strerror", None) or error
                needs = "" if self.files.distant else ", on a file system with hard links"
                raise StoreError(
                    f"cannot write to {self.root}: {cause}. This needs a writable store{needs}; "
                    "copy it to one, or name a new one"
                ) from error

    def path(self, commit: Commit) -> Any:
        """The path or URL of a committed result's Zarr group."""
        return self.files.location(commit.folder)

    def commit(
        self, key: str, output: Output, about: dict[str, Any], started: float | None = None
    ) -> Commit:
        """Store a task's output.

        Parameters
        ----------
        key
            The task's key.
        output
            Its result.
        about
            Its provenance.
        started
            The process's CPU time when the task began, from which its cost is recorded.

        Returns
        -------
        Commit
            The commit that counts, which is the first intact one.
        """
        commit = Commit(key, uuid4().hex[:12], type(output).__name__, {}, {}, about, "")
        try:
            with self.files.staging(commit.folder) as folder:
                scalars = _write(output, folder)
                if self.files.distant:
                    write_bundle(folder)
                entries = sorted(LocalFiles(folder).listing("").items())
                files = {name: (entry.size, sha256(folder / name)) for name, entry in entries}
        except BaseException:
            if not self.files.distant:
                self.files.delete_folder(commit.folder)
            raise
        if started is not None:
            about = about | {"seconds": time.process_time() - started}
        commit = replace(commit, files=files, scalars=scalars, about=about, finished=now())
        if winner := self._mark_done(commit):
            self.files.delete_folder(commit.folder)
            return winner
        self.files.delete(f"failed/{key}")
        self.files.delete(self.checkpoint(key).name)
        return commit

    def _mark_done(self, commit: Commit) -> Commit | None:
        """Write a commit's marker, or return the other attempt that has won."""
        name = f"done/{commit.key}"
        while not self.files.create(name, commit.encoded()):
            if (marker := read_expected(self.files, name)) is None:
                continue
            other = Commit.decoded(commit.key, marker)
            # A request whose answer was lost is repeated, and then loses to itself.
            if other and other.attempt == commit.attempt:
                break
            if other and self.is_intact(other):
                return other
            # In one step, so that the store never forgets what this result was made from.
            self.files.replace(name, commit.encoded())
            break
        return None

    def read_commit(self, key: str) -> Commit | None:
        """The marker of a key as it stands, whatever the state of its files."""
        return Commit.decoded(key, self.files.read(f"done/{key}"))

    def read_commits(self, keys: Iterable[str]) -> Iterator[Commit]:
        """The markers of tasks that were done a moment ago, perhaps on another node."""

        def read(key: str) -> Commit:
            if commit := Commit.decoded(key, read_expected(self.files, f"done/{key}")):
                return commit
            raise DamagedResultError(
                f"{self.files.location(f'done/{key}')} is missing or damaged; run the command again"
            )

        return self.files.map(read, keys)

    def find(self, key: str) -> Commit | None:
        """The commit of a key, unless a file of it is missing or truncated."""
        commit = self.read_commit(key)
        return commit if commit and self.is_whole(commit) else None

    def find_intact(self, key: str) -> Commit | None:
        """The commit of a key, unless a file of it is altered. This reads the whole result."""
        commit = self.read_commit(key)
        return commit if commit and self.is_intact(commit) else None

    def is_intact(self, commit: Commit) -> bool:
        """Whether each file of a commit has its checksum."""
        return VerifiedResult(self.files, commit).is_intact()

    def is_whole(self, commit: Commit) -> bool:
        """Whether each file of a commit is there, at its size."""
        sizes = {name: entry.size for name, entry in self.files.listing(commit.folder).items()}
        return all(sizes.get(name) == size for name, (size, _) in commit.files.items())

    def open(self, commit: Commit, cache: bool = False) -> Any:
        """Open a result lazily, as the type that its task returned. Reads verify checksums."""
        tree = open_tree(VerifiedResult(self.files, commit), cache)
        if commit.kind == "DataArray":
            return next(iter(tree.to_dataset().values()))
        return tree.to_dataset() if commit.kind == "Dataset" else tree

    def commits(self) -> Iterator[Commit]:
        """Every finished task."""
        return filter(None, self.files.map(self.read_commit, self.files.names("done")))

    def record_failure(self, failure: Failure) -> None:
        """Keep a failure until its task succeeds."""
        self.files.replace(f"failed/{failure.key}", encode(asdict(failure)))

    def failures(self) -> list[Failure]:
        """The tasks that have failed and not succeeded since, oldest first."""
        records = records_in(self.files, "failed")
        failures = (Failure(**r) for r in records if not self.find_intact(r["key"]))
        return sorted(failures, key=lambda failure: failure.failed)

    def checkpoint(self, key: str) -> Checkpoint:
        """Where a task keeps its state until it commits."""
        return Checkpoint(self.files, f"checkpoints/{key}")

    def checkpointed_keys(self) -> list[str]:
        """The unfinished tasks that can continue from a checkpoint."""
        return self.files.names("checkpoints")


def _write(output: Output, folder: Path) -> dict[str, Any]:
    """Write a result, and return its scalars."""
    if isinstance(output, Sweep | Appended):
        output.write(folder)
        return scalars_of(output.head) if isinstance(output, Appended) else {}
    write_tree(output, folder)
    return scalars_of(output)
