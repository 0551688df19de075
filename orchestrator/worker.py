"""What runs inside an actor: read a task's inputs, call it, commit its output."""

import io
import logging
import os
import re
import sys
import time
import traceback
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from orchestrator.inputs import LocalCopies, MissingFiles
from orchestrator.keys import canonical, input_files
from orchestrator.libraries import imported_versions, numerical_versions
from orchestrator.tasks import Done, InputNames, Resource, TaskType
from storage import Commit, DamagedResultError, Failure, NoStoreError, Store, StoreError
from storage.store import now

_SECRET_NAME = re.compile("SECRET|TOKEN|PASSWORD|ACCESS_KEY|API_KEY")
_SHORTEST_SECRET = 8


def _without_secrets(text: str) -> str:
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name.upper()) and len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, f"<{name}>")
    return text


def failure_of(key: str, task: str, error: BaseException) -> Failure:
    """Record the `error` of a `task` under its `key`, without any credential of the environment."""
    message, trace = map(_without_secrets, (str(error), "".join(traceback.format_exception(error))))
    return Failure(key, task, type(error).__name__, message, trace, now())


@dataclass(frozen=True)
class DamagedInputs:
    """An actor's answer when some inputs must first be computed again.

    Attributes
    ----------
    keys
        Those of the damaged results.
    failure
        What to record if that does not help.
    """

    keys: frozenset[str]
    failure: Failure


@dataclass(frozen=True)
class NoGpu:
    """A GPU actor's answer when JAX would compute on the CPU."""

    reason: str


class Worker:
    """Runs tasks one at a time, keeping compiled code and the latest inputs between them."""

    def __init__(self, store: Store, environment: dict[str, str], resource: Resource) -> None:
        os.environ.update(environment)
        # JAX's CUDA plugin fails if it finds this older name beside XLA_CLIENT_MEM_FRACTION.
        os.environ.pop("XLA_PYTHON_CLIENT_MEM_FRACTION", None)
        # JAX only logs why a plugin has failed.
        self._jax_log = io.StringIO()
        if resource == "gpu":
            handler = logging.StreamHandler(self._jax_log)
            handler.setLevel(logging.ERROR)
            logging.getLogger("jax").addHandler(handler)
        # One thread an actor: no oversubscription, and numbers that ignore the core count.
        threadpool_limits(1)
        self._store = store
        self._resource = resource
        self._sees_store = False
        self._copies = LocalCopies(store)
        self._loaded: dict[str, tuple[Commit, Any]] = {}

    def run(
        self, task_type: TaskType, key: str, config: Any, inputs: list[str], names: InputNames
    ) -> Done | Failure | MissingFiles | DamagedInputs | NoGpu:
        """Run one task to its commit, or return why it could not.

        Parameters
        ----------
        task_type, key, config
            The task.
        inputs, names
            The keys of its inputs, and how they are passed to its function.
        """
        try:
            self._check_store()
            if commit := self._store.find_intact(key):
                return Done.of(commit)
            if no_gpu := self._missing_gpu():
                return no_gpu
            if isinstance(local := self._copies.localised(config), MissingFiles):
                return local
            return Done.of(self._compute(task_type, key, config, local, inputs, names))
        except DamagedResultError as error:
            damaged = frozenset(each for each in set(inputs) if not self._store.find_intact(each))
            return DamagedInputs(damaged, failure_of(key, task_type.name, error))
        except Exception as error:
            return failure_of(key, task_type.name, error)

    def _missing_gpu(self) -> NoGpu | None:
        # A task that uses JAX has imported it by now. Others may use the card in their own way.
        if self._resource != "gpu" or (jax := sys.modules.get("jax")) is None:
            return None
        try:
            if jax.default_backend() != "cpu":
                return None
        except RuntimeError as error:
            return NoGpu(str(error))
        logged = self._jax_log.getvalue().strip().rpartition("\n")[2]
        return NoGpu(logged or "it finds no CUDA plugin, driver or card")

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
        self,
        task_type: TaskType,
        key: str,
        config: Any,
        local: Any,
        inputs: list[str],
        names: InputNames,
    ) -> Commit:
        started = time.process_time()
        if task_type.lazy_inputs:
            commits = list(self._store.read_commits(inputs))
            arguments = list(self._store.files.map(self._store.open, commits))
        else:
            commits, arguments = self._load(inputs)
        positional, named = names.arrange(arguments)
        if task_type.resumable:
            named["checkpoint"] = self._store.checkpoint(key)
        output = task_type.function(local, *positional, **named)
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
            "libraries": imported_versions(),
            "input_libraries": numerical_versions(commits),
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
