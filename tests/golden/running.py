"""Runs the cases in this process, without Ray and without a store."""

import asyncio
import json
import pkgutil
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import xarray as xr
from hydra import compose, initialize_config_dir
from threadpoolctl import threadpool_limits

from experiments.commands.jobs import _typed
from experiments.seeding import stream
from experiments.studies.loading import load_study
from orchestrator import Done, Task, TaskType
from orchestrator.keys import canonical, content_key, input_files
from storage import Appended, Sweep
from storage.trees import scalars_of
from tests.golden.cases import CASES, write_files
from tests.golden.probes import probes
from tests.golden.statistics import Statistic, statistics_of
from tests.support import ROOT

# The purposes of the streams that rounding can turn into other draws. The rest make the data.
_SAMPLING = re.compile(
    "sampler|posterior draws|predictive|(stage )?pilot run|common draws|.* refit|pe"
    "|injection bootstrap"
)
# A case may have many tasks of one type, such as one for each event.
_MOST_OF_A_TYPE = 4


def task_types() -> dict[str, TaskType]:
    """Every type of task that the packages define, by name."""
    found = {}
    for package in ("experiments", "orchestrator"):
        for module in pkgutil.walk_packages([str(ROOT / package)], f"{package}."):
            # This one imports Ray, which must first be confined.
            if module.name != "orchestrator.pool":
                for value in vars(import_module(module.name)).values():
                    if isinstance(value, TaskType):
                        assert found.setdefault(value.name, value) is value, value.name
    return found


@dataclass(frozen=True)
class Result:
    """What one task gave. It is `sampled` if it, or a task before it, ran a sampler."""

    type: TaskType
    case: str
    sampled: bool
    statistics: dict[str, Statistic]


class Runs:
    """Runs the cases on files in a folder, and stands in for their `Runner`."""

    def __init__(self, folder: Path) -> None:
        self.types = task_types()
        self._folder = folder
        self._outputs: dict[str, Any] = {}
        self._tasks: dict[str, tuple[str, Task]] = {}
        self._sampled: set[str] = set()
        self._identities: dict[str, str] = {}
        self._case = ""
        self._draws = 0
        write_files(folder)

    def results(self) -> dict[str, Result]:
        """Run every case, for its results by their tasks' identities."""
        with self._setting(0):
            for case in CASES:
                self._case = case
                asyncio.run(self._run_case())
            self._case = "a probe"
            first = {task.type.name: task for _, task in reversed(self._tasks.values())}
            asyncio.run(self.run_all(probes(first)))
        groups = defaultdict(list)
        for case, task in self._tasks.values():
            groups[case, task.type.name].append(task)
        return {
            self._identity(task): self._result(case, task)
            for (case, _), tasks in groups.items()
            for task in sorted(tasks, key=self._identity)[:_MOST_OF_A_TYPE]
        }

    def again(self, identities: Collection[str], offset: int) -> dict[str, Result]:
        """Some of those results once more, with this offset added to the samplers' seeds."""
        wanted = [pair for pair in self._tasks.values() if self._identity(pair[1]) in identities]
        for key in self._sampled:
            self._outputs.pop(key, None)
        with self._setting(offset):
            return {self._identity(task): self._result(case, task) for case, task in wanted}

    async def run(self, task: Task) -> Done:
        """See `Runner`."""
        return Done(task.key, scalars_of(self._output(task)))

    async def run_all(self, tasks: Iterable[Task]) -> list[Done]:
        """See `Runner`."""
        return [await self.run(task) for task in tasks]

    async def _run_case(self) -> None:
        with initialize_config_dir(str(ROOT / "conf")):
            config = _typed(compose("config", CASES[self._case]))
        study = load_study(config.study.kind)
        await self.run(await study.run(study.plan(config), self))

    def _output(self, task: Task) -> Any:
        if task.key not in self._outputs:
            inputs = [self._output(each).copy(deep=False) for each in task.inputs]
            positional, named = task.input_names.arrange(inputs)
            if task.type.resumable:
                named["checkpoint"] = None
            draws = self._draws
            output = task.type.function(task.config, *positional, **named)
            self._outputs[task.key] = self._in_memory(output, task.key)
            self._tasks.setdefault(task.key, (self._case, task))
            if self._draws > draws or any(each.key in self._sampled for each in task.inputs):
                self._sampled.add(task.key)
        return self._outputs[task.key]

    def _in_memory(self, output: Any, key: str) -> Any:
        """Some results are made only as they are written."""
        if isinstance(output, Appended):
            tree = output.head.copy()
            tree[output.node] = xr.concat(list(output.pieces), output.dim)
            return tree
        if isinstance(output, Sweep):
            output.write(self._folder / key)
            return xr.load_datatree(self._folder / key, engine="zarr")
        return output

    @contextmanager
    def _setting(self, offset: int) -> Iterator[None]:
        """In the folder, on one thread as on an actor, and with the samplers' seeds moved."""

        def reseeded(seed: int, purpose: str, *indices: int) -> np.random.Generator:
            if _SAMPLING.fullmatch(purpose):
                self._draws += 1
                seed += offset
            return stream(seed, purpose, *indices)

        with chdir(self._folder), threadpool_limits(1), ExitStack() as patches:
            for name, module in list(sys.modules.items()):
                if name.startswith("experiments.") and vars(module).get("stream") is stream:
                    patches.enter_context(patch.object(module, "stream", reseeded))
            yield

    def _identity(self, task: Task) -> str:
        """A task's key, but with its files' names in place of hashes, which depend on h5py."""
        if task.key not in self._identities:
            config = json.dumps(canonical(task.config), sort_keys=True)
            for file in input_files(task.config):
                config = config.replace(file.sha256, file.path.name)
            inputs = list(map(self._identity, task.inputs))
            identity = content_key(
                task.type.name,
                task.type.version,
                task.type.shared_code,
                config,
                inputs,
                task.input_names,
            )
            self._identities[task.key] = identity[:12]
        return self._identities[task.key]

    def _result(self, case: str, task: Task) -> Result:
        statistics = statistics_of(self._output(task))
        return Result(task.type, case, task.key in self._sampled, statistics)
