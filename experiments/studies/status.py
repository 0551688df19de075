"""`study=status`: what a store holds. It reads, and changes nothing."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from textwrap import indent

from experiments.config import Config
from experiments.errors import InputError
from storage import Commit, Failure, Store, list_runs

_MOST_FAILURES = 10
_NUMERICAL = {
    "astropy",
    "bilby",
    "dynesty",
    "gwpopulation",
    "gwsweep",
    "jax",
    "numpy",
    "pycbc",
    "scipy",
}


def describe_failure(failure: Failure) -> str:
    """The cause of a failure in one line."""
    if failure.error_type == InputError.__name__:
        return failure.message
    message = failure.message.strip().partition("\n")[0]
    return f"task {failure.task} failed with {failure.error_type}: {message}"


def other_versions(commits: Iterable[Commit]) -> str:
    """The versions behind some results that are not those installed now."""
    used = {pair for commit in commits for pair in commit.about["libraries"].items()}
    others = []
    for name, version in sorted(used):
        with suppress(metadata.PackageNotFoundError):
            if name in _NUMERICAL and (installed := metadata.version(name)) != version:
                others.append(f"{name} {version} (now {installed})")
    return ", ".join(others)


def describe_store(config: Config) -> str:
    """The runs, and the done, checkpointed and failed tasks."""
    store, runs = Store(config.store), list_runs(config.store)
    lines = [f"Store {store.root}", "", f"Runs: {len(runs)}"]
    for run in runs.itertuples():
        lines.append(
            f"  {run.name}  id {run.id}  {run.finished:%Y-%m-%d %H:%M} UTC  cells: {run.cells} "
            f"({run.failed} failed, {run.unconverged} unconverged)"
        )
        lines.append(f"    {' '.join(run.overrides) or '(defaults)'}")

    counts: Counter[str] = Counter()
    seconds: dict[str, float] = {}
    for commit in (commits := list(store.commits())):
        name = commit.about["task"]
        counts[name] += 1
        seconds[name] = seconds.get(name, 0) + commit.about["seconds"]
    lines += ["", f"Done tasks: {counts.total()}"]
    lines += [f"  {name}: {counts[name]} ({seconds[name]:.1f} CPU-s)" for name in sorted(counts)]
    if others := other_versions(commits):
        lines.append(f"  Some were made with {others}")
    lines += ["", f"Unfinished tasks with a checkpoint: {len(store.checkpointed_keys())}"]

    failures = store.failures()
    lines += ["", f"Failed tasks: {len(failures)}"]
    if len(failures) > _MOST_FAILURES:
        lines.append(f"  The latest {_MOST_FAILURES}; all are in {store.root / 'failed'}")
    for failure in failures[-_MOST_FAILURES:]:
        lines.append(f"  {failure.key}  {failure.failed[:16]} UTC  {describe_failure(failure)}")
        if failure.error_type != InputError.__name__:
            lines.append(indent(failure.traceback.rstrip(), "    "))
    return "\n".join(lines)
