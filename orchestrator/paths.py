"""Paths through a task graph. The critical one is the chain that no number of actors shortens."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

from orchestrator.tasks import Task


class Step(NamedTuple):
    """A task's `name`, its CPU time in `seconds`, and the keys of its `inputs`."""

    name: str
    seconds: float
    inputs: list[str]


def with_inputs(tasks: Iterable[Task]) -> list[Task]:
    """The tasks and all that they are made from, each key once."""
    found: dict[str, Task] = {}
    waiting = list(tasks)
    while waiting:
        if (task := waiting.pop()).key not in found:
            found[task.key] = task
            waiting += task.inputs
    return list(found.values())


def duration(seconds: float) -> str:
    """A time in the unit that suits it."""
    unit, size = ("h", 3600) if seconds >= 7200 else ("min", 60) if seconds >= 120 else ("s", 1)
    return f"{seconds / size:.{0 if seconds >= 100 * size else 1}f} {unit}"


def describe_critical_path(steps: Mapping[str, Step], ends: list[str]) -> str:
    """The longest chain among the steps that lead to `ends`, and how many actors they keep busy."""
    longest: dict[str, tuple[float, str | None]] = {}
    waiting = list(ends := [key for key in ends if key in steps])
    while waiting:
        inputs = [key for key in steps[waiting[-1]].inputs if key in steps]
        if unknown := [key for key in inputs if key not in longest]:
            waiting += unknown
            continue
        before, via = max(((longest[key][0], key) for key in inputs), default=(0.0, None))
        current = waiting.pop()
        longest[current] = before + steps[current].seconds, via
    span, last = max(((longest[key][0], key) for key in ends), default=(0.0, None))
    if not span:
        return "none"
    chain: list[Step] = []
    while last is not None:
        chain.insert(0, steps[last])
        last = longest[last][1]
    parts = [
        f"{name} ({duration(sum(step.seconds for step in same))})"
        for name, same in groupby(chain, lambda step: step.name)
    ]
    work = sum(steps[key].seconds for key in longest)
    return (
        f"{' > '.join(parts)}\n  {duration(span)} of {duration(work)} in all, so about "
        f"{work / span:.0f} actors stay busy"
    )
