"""What runs inside an actor: read a task's inputs, call it, commit its output."""

import os
import re
import sys
import time
import traceback
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any

from threadpoolctl import threadpool_limits

from orchestrator.inputs import LocalCopies, MissingFiles
from orchestrator.keys import canonical, input_files
from orchestrator.tasks import Done, Resource, TaskType
from storage import Commit, Failure, NoStoreError, Store, StoreError
from storage.store import now

_SECRET_NAME = re.compile("SECRET|TOKEN|PASSWORD|ACCESS_KEY|API_KEY")
_SHORTEST_SECRET = 8


def _without_secrets(text: str) -> str:
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name.upper()) and len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, f"<{name}>")
    return text


def failure_of(key: str, task: str, error: BaseException) -> Failure:
    """An exception as a record, without any credential of the environment."""
    message, trace = map(_without_secrets, (str(error), "".join(traceback.format_exception(error))))
    return Failure(key, task, type(error).__name__, message, trace, now())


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

    def __init__(self, store: Store, environment: dict[str, str], resource: Resource) -> None:
        os.environ.update(environment)
        # One thread an actor: no oversubscription, and numbers that ignore the core count.
        threadpool_limits(1)
        self._store, self._resource, self._sees_store = store, resource, False
        self._copies = LocalCopies(store)
        self._loaded: dict[str, tuple[Commit, Any]] = {}

    def run(
        self, task_type: TaskType, key: str, config: Any, inputs: list[str]
    ) -> Done | Failure | MissingFiles:
        """Run one task to its commit, or return why it could not."""
        try:
            self._check_store()
            if commit := self._store.find(key):
                return Done.of(commit)
            if isinstance(local := self._copies.localised(config), MissingFiles):
                return local
            return Done.of(self._compute(task_type, key, config, local, inputs))
        except Exception as error:
            return failure_of(key, task_type.name, error)

    def _check_store(self) -> None:
        """Results written to a folder of this node alone would be lost."""
        if not self._sees_store:
            try:
                self._store.check()
            except NoStoreError as error:
                raise StoreError(
                    f"a node does not see {self._store.root}; use a folder that all nodes share, "
                    "or store=s3://BUCKET/PREFIX"
                ) from error
            self._sees_store = True

    def _compute(
        self, task_type: TaskType, key: str, config: Any, local: Any, inputs: list[str]
    ) -> Commit:
        started = time.process_time()
        if task_type.lazy_inputs:
            commits = list(self._store.read_commits(inputs))
            arguments = list(self._store.files.map(self._store.open, commits))
        else:
            commits, arguments = self._load(inputs)
        options = {"checkpoint": self._store.checkpoint(key)} if task_type.resumable else {}
        output = task_type.function(local, *arguments, **options)
        for file in input_files(local):
            file.check_unchanged()
        files = {file.sha256: str(file.path) for file in input_files(config)}
        for commit in commits:
            files |= commit.about["input_files"]
        about = {
            "task": task_type.name,
            "version": task_type.version,
            "config": canonical(config),
            "inputs": inputs,
            "input_files": files,
            "libraries": _library_versions(len(sys.modules)),
            "actor": self._resource,
        }
        if self._resource == "gpu" and (jax := sys.modules.get("jax")):
            about["device"] = jax.default_backend()
        return self._store.commit(key, output, about, started)

    def _load(self, keys: list[str]) -> tuple[list[Commit], list[Any]]:
        if keys:
            self._loaded = {key: self._loaded[key] for key in keys if key in self._loaded}
        for commit in self._store.read_commits(set(keys) - self._loaded.keys()):
            self._loaded[commit.key] = commit, _read_only(self._store.open(commit).load())
        pairs = [self._loaded[key] for key in keys]
        return [commit for commit, _ in pairs], [loaded.copy(deep=False) for _, loaded in pairs]


def _read_only(loaded: Any) -> Any:
    """Later tasks share these arrays, so none may change them."""
    for node in getattr(loaded, "subtree", [loaded]):
        for array in getattr(node, "data_vars", {None: node}).values():
            array.values.flags.writeable = False
    return loaded
