"""The observed detection statistics of a user's events and injections."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from experiments.catalogs.event_table import read_event_column
from experiments.catalogs.hdf5 import read_event_values, read_injection_values
from experiments.errors import InputError

#: What each statistic's column may be called.
STATISTIC_NAMES = {
    "snr": ("snr", "observed_snr", "network_matched_filter_snr"),
    "far": ("far", "far_per_yr"),
}
_WHY = (
    "Events and injections must be cut alike, on one observed statistic; an optimal or a "
    "posterior SNR is not one, and would bias the population"
)


def event_statistic(
    statistic: str, path: Path, table: Path | None, events: Sequence[str]
) -> np.ndarray:
    """One value per event, from the table if there is one."""
    names = STATISTIC_NAMES[statistic]
    if table:
        return _checked(statistic, table, read_event_column(table, events, names))
    if (values := read_event_values(path, events, names)) is None:
        raise InputError(
            f"{path} has no single {statistic} per event ({', '.join(names)}); add one, or name a "
            f"CSV table as data.event_table. {_WHY}"
        )
    return _checked(statistic, path, values)


def injection_statistic(statistic: str, path: Path) -> np.ndarray:
    """One value per found injection."""
    names = STATISTIC_NAMES[statistic]
    if (values := read_injection_values(path, names)) is None:
        raise InputError(f"{path} gives the injections no {statistic} ({', '.join(names)}). {_WHY}")
    return _checked(statistic, path, values)


def _checked(statistic: str, path: Path, values: np.ndarray) -> np.ndarray:
    if (bad := np.flatnonzero(~(values >= 0))).size:
        raise InputError(
            f"{path}: {statistic} is {values[bad[0]]} in row {bad[0]}, but must be zero or positive"
        )
    return values
