"""Deleting what no run refers to."""

import time
from collections import Counter

from storage.store import Store


def unreferenced(store: Store, older_than: float) -> dict[str, int]:
    """The folders, untouched for so many seconds, that no run was made from, with their sizes.

    A command that is still running has made no run yet, which is what the age is for.
    """
    commits = {commit.key: (commit.folder, commit.about["inputs"]) for commit in store.commits()}
    waiting, kept = store.files.names("runs"), set()
    while waiting:
        if (key := waiting.pop()) in commits:
            folder, inputs = commits.pop(key)
            kept.add(folder)
            waiting += inputs
    sizes: Counter[str] = Counter()
    before = time.time() - older_than
    for top, depth in (("tasks", 2), ("inputs", 1)):
        for name, entry in store.files.listing(top).items():
            sizes[folder := "/".join([top, *name.split("/")[:depth]])] += entry.size
            if entry.written >= before:
                kept.add(folder)
    return {folder: size for folder, size in sizes.items() if folder not in kept}


def delete(store: Store, folders: list[str]) -> None:
    """Remove folders, each after any marker that names it."""
    for folder in folders:
        if (commit := store.read_commit(folder.split("/")[1])) and commit.folder == folder:
            store.withdraw(commit.key, commit)
        store.files.delete_folder(folder)
