"""Deleting what no run refers to."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from storage.files import finished_files
from storage.store import Store


def unreferenced(store: Store, older_than: float) -> list[Path]:
    """The attempts, untouched for so many seconds, that no run was made from.

    A command that is still running has made no run yet, which is what the age is for.
    """
    commits, needed = {commit.key: commit for commit in store.commits()}, set()
    waiting = [path.name for path in finished_files(store.root / "runs")]
    while waiting:
        if (key := waiting.pop()) in commits and key not in needed:
            needed.add(key)
            waiting += commits[key].about["inputs"]
    kept, before = {store.path(commits[key]) for key in needed}, time.time() - older_than
    attempts = store.root.glob("tasks/*/*")
    return [path for path in attempts if path not in kept and path.stat().st_mtime < before]


def files_in(folder: Path) -> Iterator[Path]:
    """Every file below a folder."""
    return (path for path in folder.rglob("*") if path.is_file())


def delete(store: Store, attempts: list[Path]) -> None:
    """Remove attempts, each after the marker that names it."""
    for path in attempts:
        if (commit := store.read_commit(path.parent.name)) and store.path(commit) == path:
            store.withdraw(commit.key, commit)
        shutil.rmtree(path)
