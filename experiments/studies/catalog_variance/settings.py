"""The settings under `bootstrap`."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class BootstrapConfig:
    """The resampling of `study=catalog_variance`."""

    method: str = "bootstrap"
    segments: int = 150
    realizations: int = 700
    break_days: float = 7.0
    effective_samples: int = 500
    draws: int | None = None
    peak_ranges: list[Any] = field(default_factory=lambda: [[25, 45]])
    peak_credibility: float = 0.9
