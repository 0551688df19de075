"""Hands a whole multirun to the application in one call, so that it becomes one task graph."""

from collections.abc import Sequence

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class GraphSweeper(BasicSweeper):
    """Hydra's own sweeper, without its trial run through every job's config."""

    def validate_batch_is_legal(self, batch: Sequence[Sequence[str]]) -> None:
        """Nothing to do: the launcher composes every job before any of them runs."""


class GraphLauncher(Launcher):
    """Calls the task function once, with the list of every job's config."""

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self._loader = hydra_context.config_loader
        self._task_function = task_function
        self._config = config

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> Sequence[JobReturn]:
        jobs = [self._loader.load_sweep_config(self._config, list(job)) for job in job_overrides]
        self._task_function(jobs)
        return [JobReturn(overrides=job, status=JobStatus.COMPLETED) for job in job_overrides]
