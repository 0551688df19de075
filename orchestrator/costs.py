"""What a task is expected to cost, for a dry run."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Cost:
    """A task's cost on one core, and what later estimates and the study need of its result.

    Attributes
    ----------
    seconds, size
        Its CPU time, and the bytes that it stores.
    accelerated
        The part of `seconds` that a GPU would take over.
    scalars
        Guesses of the result's scalars on which the study branches.
    facts
        Sizes, such as a number of events, from which later tasks' costs follow.
    """

    seconds: float = 0.0
    size: float = 0.0
    accelerated: float = 0.0
    scalars: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, float] = field(default_factory=dict)
