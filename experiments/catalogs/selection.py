"""The one rule that selects both events and injections."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from experiments.catalogs.event_table import EventTable
from experiments.catalogs.names import identity, outside, time_in
from experiments.catalogs.sheets import STATISTIC_NAMES
from experiments.errors import InputError


@dataclass(frozen=True)
class Rule:
    """Below `max_far` a year or, where no FAR is used or recorded, above `min_snr`."""

    max_far: float | None = None
    min_snr: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not 0 < value < np.inf:
                raise InputError(f"data.{name} must be positive and finite, got {value}")

    def __bool__(self) -> bool:
        return self != Rule()

    def passes(self, far: np.ndarray, snr: np.ndarray) -> np.ndarray:
        """NaN stands for a statistic that is not recorded."""
        by_snr = snr > (self.min_snr or np.inf)
        return (
            by_snr if self.max_far is None else np.where(np.isnan(far), by_snr, far < self.max_far)
        )


def passing_events(
    path: Path, rule: Rule, runs: tuple[str, ...], settled: Collection[str], by_row: bool
) -> list[str]:
    """The table's events that pass within the `runs`, but for those that the user has `settled`."""
    table = EventTable(path, STATISTIC_NAMES["snr" if rule.max_far is None else "far"], by_row)
    passing, settled = [], set(map(identity, settled))
    for event in table.rows:
        name, time = table.name(event), table.time(event)
        if {event, identity(name)} & settled or outside(np.fmax(time, time_in(event)), runs):
            continue
        far, snr = (np.array(table.statistic(event, statistic)) for statistic in ("far", "snr"))
        if far == rule.max_far:
            raise InputError(
                f"{path} gives {name or event} a FAR of exactly {far:g}, which is rounded and "
                "could lie on either side of data.max_far; list it in data.include or data.exclude"
            )
        if rule.passes(far, snr):
            passing.append(event)
    return passing
