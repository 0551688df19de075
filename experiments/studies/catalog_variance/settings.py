"""The settings under `bootstrap`."""

from dataclasses import dataclass
from typing import Any

from experiments.limits import BREAK_DAYS


@dataclass
class BootstrapConfig:
    """The resampling of `study=catalog_variance`. docs/catalog-variance.md explains each key."""

    method: str = "bootstrap"
    segments: int = 150
    realizations: int = 700
    break_days: float = BREAK_DAYS
    effective_samples: int | None = None
    draws: int | None = None
    peak_ranges: list[Any] | None = None
    peak_credibility: float = 0.9
