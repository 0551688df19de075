"""`study=status`: what a store holds. It reads, and changes nothing."""

from collections import Counter
from itertools import groupby
from textwrap import indent

from experiments.config import Config
from experiments.errors import InputError
from orchestrator.libraries import other_versions
from orchestrator.paths import Step, describe_critical_path
from storage import Failure, Store, list_runs
from storage.runs import run_id

_MOST_FAILURES = 10


def describe_failure(failure: Failure) -> str:
    """The cause of a failure in one line."""
    if failure.error_type == InputError.__name__:
        return failure.message
    message = failure.message.strip().partition("\n")[0]
    return f"task {failure.task} failed with {failure.error_type}: {message}"


def describe_store(config: Config) -> str:
    """The runs, and the done, checkpointed and failed tasks."""
    store = Store(config.store)
    runs = list_runs(config.store)
    lines = [f"Store {store.root}", "", f"Runs: {len(runs)}"]
    for run in runs.itertuples():
        lines.append(
            f"  {run.name}  id {run.id}  {run.finished:%Y-%m-%d %H:%M} UTC  cells: {run.cells} "
            f"({run.failed} failed, {run.unconverged} unconverged)"
        )
        lines.append(f"    {' '.join(run.overrides) or '(defaults)'}")

    lines += _done_tasks(store, list(runs["id"][-1:]))
    lines += ["", f"Unfinished tasks with a checkpoint: {len(store.checkpointed_keys())}"]

    failures = store.failures()
    lines += ["", f"Failed tasks: {len(failures)}"]
    if len(failures) > _MOST_FAILURES:
        lines.append(f"  The latest {_MOST_FAILURES}; all are in {store.files.location('failed')}")
    for failure in failures[-_MOST_FAILURES:]:
        lines.append(f"  {failure.key}  {failure.failed[:16]} UTC  {describe_failure(failure)}")
        if failure.error_type != InputError.__name__:
            lines.append(indent(failure.traceback.rstrip(), "    "))
    return "\n".join(lines)


def _done_tasks(store: Store, latest_run: list[str]) -> list[str]:
    steps = {}
    versions = set()
    actors = Counter[tuple[str, str]]()
    for commit in store.commits():
        about = commit.about
        steps[commit.key] = Step(about["task"], about["seconds"], about["inputs"])
        versions.update(about["libraries"].items())
        if about.get("actor") == "gpu":
            actors[about["task"], about.get("device", "gpu")] += 1
    lines = ["", f"Done tasks: {len(steps)}"]
    for name, group in groupby(sorted(steps.values()), lambda step: step.name):
        seconds = [step.seconds for step in group]
        lines.append(f"  {name}: {len(seconds)} ({sum(seconds):.1f} CPU-s)")
        if count := actors[name, "gpu"]:
            lines[-1] += f", {count} on GPUs"
        if count := actors[name, "cpu"]:
            lines[-1] += f", {count} on GPU actors whose JAX found no GPU"
    if others := other_versions(versions):
        lines.append(f"  Some were made with {others}")
    if ends := [key for key in steps if run_id(key) in latest_run]:
        lines += ["", f"Critical path of the latest run: {describe_critical_path(steps, ends)}"]
    return lines
