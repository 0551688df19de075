"""One command from start to end: check every job, run them as one graph, report."""

import asyncio
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from omegaconf import DictConfig

from experiments.commands.clusters import cluster_of
from experiments.commands.jobs import Job, read_jobs, shared_config
from experiments.commands.outcome import BAD_INPUT, FAILED, tell_caller
from experiments.commands.report import write_report
from experiments.commands.status import describe_failure
from experiments.commands.store_commands import STORE_COMMANDS
from experiments.config import Config
from experiments.config.commands import ReportConfig
from experiments.errors import InputError, require_at_least
from experiments.reports.caveats import sweep_notes
from experiments.reports.cells import cells_of
from experiments.reports.evidence import bayes_factor_tables
from experiments.studies.loading import Study, load_study
from orchestrator import CellOutcome, ClusterError, RunInfo, Runner, TaskFailedError, gather_run
from orchestrator.generations import StoredKeys
from orchestrator.keys import content_key
from orchestrator.libraries import other_versions
from orchestrator.worker import failure_of
from storage import Commit, Store, StoreError
from storage.runs import run_id

# These change which variables exist, so they give child nodes even when a cell fails.
_NESTED_KEYS = ("study", "model", "truth")
_MOST_LINES = 20
# A command stays the same command if only these change.
_INCIDENTAL_KEYS = ("store", "recompute", "dry_run", "cluster", "report", "export", "prune")


def run_command(composed: DictConfig | list[DictConfig]) -> int:
    """Run a command and return its exit status."""
    try:
        jobs, overrides = read_jobs(composed)
        require_at_least("report", jobs[0].config.report, events=0)
        kinds = {job.config.study.kind for job in jobs}
        if len(kinds) == 1 and kinds <= STORE_COMMANDS.keys():
            print(_run_store_command(jobs[0].config))
            return 0
        return _run_jobs(jobs, overrides)
    except (ClusterError, InputError, StoreError) as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT


def _run_store_command(config: Config) -> str:
    # These are checked by value, so that a config file's dry_run never ends in a deletion.
    for key in ("dry_run", "recompute"):
        if getattr(config, key):
            raise InputError(f"{key} is for studies that compute, not study={config.study.kind}")
    return STORE_COMMANDS[config.study.kind].function(config)


def _run_jobs(jobs: list[Job], overrides: list[str]) -> int:
    first = jobs[0].config
    studies = [load_study(job.config.study.kind) for job in jobs]
    plans = [study.plan(job.config) for study, job in zip(studies, jobs, strict=True)]
    cluster = cluster_of(first.cluster)
    config = shared_config(jobs)
    command = content_key({key: config[key] for key in config if key not in _INCIDENTAL_KEYS})
    if first.dry_run or first.recompute:
        from experiments.commands.dry_run import check_recompute, describe_forecast

        planned = list(zip(studies, plans, strict=True))
        if first.recompute:
            check_recompute(first, command, planned)
        if first.dry_run:
            print(describe_forecast(first, command, planned))
            return 0
    store = Store(first.store, create=True, patience=first.cluster.outage_seconds)
    keys = StoredKeys(store, command, first.recompute)
    keys.begin(store)
    runner = Runner(store, cluster, packages=["experiments"], keys=keys)
    info = RunInfo(first.name, first.study.kind, config, overrides, _NESTED_KEYS)
    lines: dict[int, str] = {}

    async def run_cell(index: int) -> CellOutcome:
        labels = jobs[index].labels
        study = studies[index]
        prefix = " ".join(f"{key}={value}" for key, value in labels.items()) or info.study
        try:
            task = await study.run(plans[index], runner)
            commit = await runner.run(task)
        except (TaskFailedError, InputError) as error:
            if isinstance(error, InputError):
                runner.failures.append(failure_of("", info.study, error))
            lines[index] = f"{prefix}: FAILED"
            return CellOutcome(labels, "failed", None)
        lines[index] = f"{prefix}: {study.headline(commit.scalars)}"
        converged = all(
            value for name, value in commit.scalars.items() if name.endswith("/converged")
        )
        return CellOutcome(labels, "ok" if converged else "unconverged", task)

    async def run_sweep(_: Runner) -> tuple[list[CellOutcome], tuple[str, Commit] | None]:
        outcomes = await asyncio.gather(*map(run_cell, range(len(jobs))))
        if any(outcome.task for outcome in outcomes):
            with suppress(TaskFailedError):
                return outcomes, await gather_run(runner, info, outcomes)
        return outcomes, None

    outcomes, run = runner.execute(run_sweep)
    troubled = [index for index, outcome in enumerate(outcomes) if outcome.status != "ok"]
    if run:
        shown = range(len(jobs)) if len(jobs) <= _MOST_LINES else troubled
        _print_lines([lines[index] for index in shown], sys.stdout)
        cells = list(cells_of(store.open(run[1], cache=True)))
        if len(jobs) == 1 and not troubled and (table := studies[0].table(cells[0].tree)):
            print(table)
        _print_lines(bayes_factor_tables(cells), sys.stdout)
        _print_lines(sweep_notes(cells), sys.stdout)
    if others := other_versions(runner.reused_versions):
        print(f"Note: some reused results were made with {others}; see recompute.", file=sys.stderr)
    _print_failures(runner)
    if run:
        kinds = [job.config.study.kind for job in jobs]
        _announce(store, *run, first.report, dict(zip(kinds, studies, strict=True)))
        # After a failure, the same command is to retry, and not to start again.
        if not runner.failures:
            keys.finish(store)
    if any(failure.error_type == InputError.__name__ for failure in runner.failures):
        return BAD_INPUT
    return FAILED if troubled or runner.failures else 0


def _announce(
    store: Store, name: str, run: Commit, report: ReportConfig, studies: dict[str, Study]
) -> None:
    """Write a run's report, and say where it is even if that fails."""
    try:
        print(write_report(store, run, report, studies))
    except StoreError as error:
        # The results are complete without it, and the store may be one that is only to be read.
        print(f"Note: {error}", file=sys.stderr)
    finally:
        tell_caller(str(store.root), name, run_id(run.key))
        print(f"Run {name} is in {store.root}. Open it with gwsweep.open_results, or:")
        print(f'xarray.open_datatree({str(store.path(run))!r}, engine="zarr")')


def _print_lines(lines: Sequence[str], file: TextIO) -> None:
    for line in lines[:_MOST_LINES]:
        print(line, file=file)
    if len(lines) > _MOST_LINES:
        print(f"... and {len(lines) - _MOST_LINES} more", file=file)


def _print_failures(runner: Runner) -> None:
    """One line per cause, however many tasks it stopped."""
    causes = Counter(map(describe_failure, runner.failures))
    lines = [
        f"error: {cause} ({count} tasks)" if count > 1 else f"error: {cause}"
        for cause, count in causes.items()
    ]
    _print_lines(lines, sys.stderr)
    if any(failure.error_type != InputError.__name__ for failure in runner.failures):
        print("study=status shows the tracebacks; the same command retries.", file=sys.stderr)
