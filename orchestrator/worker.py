"""What runs inside an actor: read a task's inputs, call it, commit its output."""

import os
import sys
import time
import traceback
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any

from threadpoolctl import threadpool_limits

from orchestrator.keys import canonical, input_files
from orchestrator.tasks import TaskType
from storage import Commit, Failure, Store
from storage.store import now


def failure_of(key: str, task: str, error: BaseException) -> Failure:
    """An exception as a record."""
    trace = "".join(traceback.format_exception(error))
    return Failure(key, task, type(error).__name__, str(error), trace, now())


@cache
def _library_versions(module_count: int) -> dict[str, str]:
    """The versions of the imported libraries; the count only tells when to look again."""
    versions = {"python": sys.version.split()[0]}
    with suppress(metadata.PackageNotFoundError):
        versions["gwsweep"] = metadata.version("gwsweep")
    for name, module in sorted(sys.modules.items()):
        if "." not in name and not name.startswith("_") and name not in sys.stdlib_module_names:
            version = getattr(module, "__dict__", {}).get("__version__")
            if isinstance(version, str):
                versions[name] = version
    return versions


class Worker:
    """Runs tasks one at a time, keeping compiled code and the latest inputs between them."""

    def __init__(self, store: Store, environment: dict[str, str]) -> None:
        os.environ.update(environment)
        # One thread an actor: no oversubscription, and numbers that ignore the core count.
        threadpool_limits(1)
        self._store = store
        self._loaded: dict[str, Any] = {}

    def run(
        self, task_type: TaskType, key: str, config: Any, inputs: list[Commit]
    ) -> Commit | Failure:
        """Run one task to its commit, or return why it failed."""
        try:
            return self._store.find(key) or self._compute(task_type, key, config, inputs)
        except Exception as error:
            return failure_of(key, task_type.name, error)

    def _compute(self, task_type: TaskType, key: str, config: Any, inputs: list[Commit]) -> Commit:
        started = time.process_time()
        if task_type.lazy_inputs:
            arguments = [self._store.open(commit) for commit in inputs]
        else:
            arguments = self._load(inputs)
        options = {"checkpoint": self._store.checkpoint(key)} if task_type.resumable else {}
        output = task_type.function(config, *arguments, **options)
        files = {}
        for file in input_files(config):
            file.check_unchanged()
            files[file.sha256] = str(file.path)
        for commit in inputs:
            files |= commit.about["input_files"]
        about = {
            "task": task_type.name,
            "version": task_type.version,
            "config": canonical(config),
            "inputs": [commit.key for commit in inputs],
            "input_files": files,
            "libraries": _library_versions(len(sys.modules)),
            "seconds": time.process_time() - started,
        }
        return self._store.commit(key, output, about)

    def _load(self, inputs: list[Commit]) -> list[Any]:
        if inputs:
            self._loaded = {c.key: self._loaded[c.key] for c in inputs if c.key in self._loaded}
        for commit in inputs:
            if commit.key not in self._loaded:
                self._loaded[commit.key] = _read_only(self._store.open(commit).load())
        return [self._loaded[commit.key].copy(deep=False) for commit in inputs]


def _read_only(loaded: Any) -> Any:
    """Later tasks share these arrays, so none may change them."""
    for node in getattr(loaded, "subtree", [loaded]):
        for array in getattr(node, "data_vars", {None: node}).values():
            array.values.flags.writeable = False
    return loaded
