"""The settings under `threshold`."""

from dataclasses import dataclass, field
from typing import Any

from experiments.limits import MAX_ERROR


@dataclass
class ThresholdConfig:
    """The settings of `study=threshold`. docs/threshold.md explains each key."""

    statistic: str = "snr"
    levels: list[float] = field(default_factory=list)
    fractions: list[Any] | None = None
    resamplings: int = 10_000
    max_error: float = MAX_ERROR
    subset_levels: list[float] = field(default_factory=list)
    subset_size: int = 69
    subsets: int = 100
