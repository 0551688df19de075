"""A user's own study or model, from Python code outside this package."""

from collections.abc import Awaitable, Generator
from dataclasses import dataclass
from typing import Any

import xarray as xr

from experiments.config import Config
from experiments.errors import InputError
from orchestrator import Runner, Scalars, Task
from orchestrator.own_code import OwnCode


def read_own_code(key: str, place: str) -> OwnCode:
    """Run the file or import the module that a config key names.

    Raises
    ------
    InputError
        If it is not there, or raises anything.
    """
    try:
        return OwnCode.read(place)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{key}: running {place} raised {type(error).__name__}: {error}"
        ) from error


@dataclass(frozen=True)
class OwnStudy:
    """A file's `run`, with its `plan`, `headline` and `table` where it has them. See `Study`."""

    code: OwnCode

    @classmethod
    def read(cls, path: str) -> OwnStudy:
        """The study in a file."""
        code = read_own_code("study.kind", path)
        if not callable(getattr(code.load(), "run", None)):
            raise InputError(f"{path} must define `async def run(plan, runner)`")
        return cls(code)

    def plan(self, config: Config) -> Any:
        """Call the file's `plan`. Without one, the plan is the config."""
        return self._call("plan", config, default=config)

    async def run(self, plan: Any, runner: Runner) -> Task:
        """Await the file's `run`."""
        return await _WithImports(self.code, self.code.load().run(plan, runner))

    def headline(self, scalars: Scalars) -> str:
        """Call the file's `headline`, if it has one."""
        return self._call("headline", scalars, default="done")

    def table(self, tree: xr.DataTree) -> str:
        """Call the file's `table`, if it has one."""
        return self._call("table", tree, default="")

    def _call(self, name: str, argument: object, default: object) -> Any:
        if not hasattr(self.code.load(), name):
            return default
        with self.code.imports():
            return getattr(self.code.load(), name)(argument)


@dataclass(frozen=True)
class _WithImports[T]:
    """Runs a coroutine with its code's modules, but not while it waits and other studies run."""

    code: OwnCode
    coroutine: Awaitable[T]

    def __await__(self) -> Generator[Any, None, T]:
        steps = self.coroutine.__await__()
        error: BaseException | None = None
        while True:
            try:
                with self.code.imports():
                    awaited = next(steps) if error is None else steps.throw(error)
            except StopIteration as end:
                return end.value
            error = None
            try:
                yield awaited
            except BaseException as thrown:
                error = thrown
