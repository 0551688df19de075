"""A store: committed task results, failures and checkpoints. docs/storage.md gives the layout."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

import xarray as xr

from storage.appended import Appended
from storage.files import create_file, encode, finished_files, read_record, replace_file, sha256
from storage.sweep import Sweep
from storage.trees import open_tree, scalars_of, write_tree

FORMAT_VERSION = 1
_VERSION_ATTRIBUTE = "gwsweep_format"

Output = xr.DataArray | xr.Dataset | xr.DataTree | Appended | Sweep


class StoreError(Exception):
    """A store cannot be used as asked. The message says why."""


def now() -> str:
    """The time in UTC, as text that sorts."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


@dataclass(frozen=True)
class Commit:
    """The marker of a finished task: which attempt won, and what it wrote."""

    key: str
    attempt: str
    kind: str
    files: dict[str, tuple[int, str]]
    scalars: dict[str, Any]
    about: dict[str, Any]
    finished: str


@dataclass(frozen=True)
class Failure:
    """Why a task last failed."""

    key: str
    task: str
    error_type: str
    message: str
    traceback: str
    failed: str


@dataclass(frozen=True)
class Checkpoint:
    """The saved state of one unfinished task."""

    path: Path

    def load(self) -> bytes | None:
        """The last state saved, if any."""
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None

    def save(self, state: bytes) -> None:
        """Replace the state."""
        replace_file(self.path, state)


class Store:
    """A folder of results that any number of processes may use at once."""

    def __init__(self, location: str | Path, create: bool = False) -> None:
        if "://" in str(location):
            raise StoreError("a store must be a folder; URLs are not supported")
        self.root = Path(location).expanduser().resolve()
        header = self.root / "zarr.json"
        try:
            if create and not self.root.is_file() and not finished_files(self.root):
                attributes = {_VERSION_ATTRIBUTE: FORMAT_VERSION}
                group = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
                create_file(header, encode(group))
            if not self.root.exists():
                raise StoreError(f"there is no store at {self.root}")
            record = read_record(header) if self.root.is_dir() else None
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

    def path(self, commit: Commit) -> Path:
        """The Zarr group of a committed result."""
        return self.root / "tasks" / commit.key / commit.attempt

    def commit(self, key: str, output: Output, about: dict[str, Any]) -> Commit:
        """Store a task's output, and return the commit that counts: the first for this key."""
        folder = self.root / "tasks" / key / uuid4().hex[:12]
        try:
            if isinstance(output, Sweep):
                output.write(folder)
                scalars = {}
            elif isinstance(output, Appended):
                output.write(folder)
                scalars = scalars_of(output.head)
            else:
                write_tree(output, folder)
                scalars = scalars_of(output)
            files = {
                path.relative_to(folder).as_posix(): (path.stat().st_size, sha256(path))
                for path in sorted(folder.rglob("*"))
                if path.is_file()
            }
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        commit = Commit(key, folder.name, type(output).__name__, files, scalars, about, now())
        while not create_file(self._marker(key), encode(vars(commit))):
            if winner := self.find(key):
                shutil.rmtree(folder)
                return winner
        self._failure_file(key).unlink(missing_ok=True)
        self.checkpoint(key).path.unlink(missing_ok=True)
        return commit

    def read_commit(self, key: str) -> Commit | None:
        """The marker of a key as it stands, whatever the state of its files."""
        record = read_record(self._marker(key))
        return Commit(**record) if record else None

    def find(self, key: str) -> Commit | None:
        """The commit of a key. A damaged one is withdrawn, so that its task runs again."""
        if not self._marker(key).exists():
            return None
        commit = self.read_commit(key)
        if commit and not self.damaged_file(commit, hashed=False):
            return commit
        self.withdraw(key, commit)
        return None

    def damaged_file(self, commit: Commit, hashed: bool) -> Path | None:
        """A file of the commit that is missing or of another size, or if `hashed`, altered."""
        folder = self.path(commit)
        for name, (size, digest) in commit.files.items():
            path = folder / name
            if not path.is_file() or path.stat().st_size != size:
                return path
            if hashed and sha256(path) != digest:
                return path
        return None

    def open(self, commit: Commit) -> Any:
        """Verify a result's checksums and open it lazily, as the type that its task returned."""
        if damaged := self.damaged_file(commit, hashed=True):
            self.withdraw(commit.key, commit)
            raise StoreError(f"{damaged} is damaged; run the command again to recompute it")
        tree = open_tree(self.path(commit), cache=False)
        if commit.kind == "DataArray":
            return next(iter(tree.to_dataset().values()))
        return tree.to_dataset() if commit.kind == "Dataset" else tree

    def commits(self) -> Iterator[Commit]:
        """Every finished task."""
        return filter(None, (self.read_commit(p.name) for p in finished_files(self.root / "done")))

    def record_failure(self, failure: Failure) -> None:
        """Keep a failure until its task succeeds."""
        replace_file(self._failure_file(failure.key), encode(asdict(failure)))

    def failures(self) -> list[Failure]:
        """The tasks that have failed and not succeeded since, oldest first."""
        records = filter(None, map(read_record, finished_files(self.root / "failed")))
        failures = (Failure(**r) for r in records if not self._marker(r["key"]).exists())
        return sorted(failures, key=lambda failure: failure.failed)

    def checkpoint(self, key: str) -> Checkpoint:
        """Where a task keeps its state until it commits."""
        return Checkpoint(self.root / "checkpoints" / key)

    def checkpointed_keys(self) -> list[str]:
        """The unfinished tasks that can continue from a checkpoint."""
        return [path.name for path in finished_files(self.root / "checkpoints")]

    def generations(self) -> dict[str, int]:
        """By task name, how often it has been started afresh."""
        return read_record(self.root / "generations") or {}

    def start_afresh(self, tasks: Sequence[str]) -> None:
        """Give these tasks, and so all that follow from them, new keys. Nothing is deleted."""
        if not tasks:
            return
        known, counts = {commit.about["task"] for commit in self.commits()}, self.generations()
        if unknown := set(tasks) - known:
            raise StoreError(
                f"no task is named {min(unknown)}; there are {', '.join(sorted(known))}"
            )
        counts |= {task: counts.get(task, 0) + 1 for task in tasks}
        replace_file(self.root / "generations", encode(counts))

    def _marker(self, key: str) -> Path:
        return self.root / "done" / key

    def _failure_file(self, key: str) -> Path:
        return self.root / "failed" / key

    def withdraw(self, key: str, commit: Commit | None) -> None:
        """Remove a commit's marker, so that its task counts as not done."""
        # Another process may have replaced the damaged result meanwhile.
        current = self.read_commit(key)
        if current is None or (commit and current.attempt == commit.attempt):
            self._marker(key).unlink(missing_ok=True)
