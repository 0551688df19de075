"""The in-memory form of events and injections, and the checks that every source of them passes."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from experiments.catalogs.source_parameters import column_attrs
from experiments.errors import InputError

Rule = tuple[str, Callable[[np.ndarray], np.ndarray]]

# Anything longer is a time in seconds, which would make the rate 3e7 times too small.
_LONGEST_ANALYSIS_YEARS = 1e4
_POSITIVE: Rule = ("positive", lambda x: x > 0)
_MAGNITUDE: Rule = ("between 0 and 1", lambda x: (x >= 0) & (x <= 1))
_COSINE: Rule = ("between -1 and 1", lambda x: np.abs(x) <= 1)
_RULES: dict[str, Rule] = {
    "mass_1": _POSITIVE,
    "mass_ratio": ("above 0 and at most 1 (m2/m1)", lambda x: (x > 0) & (x <= 1)),
    "redshift": _POSITIVE,
    "a_1": _MAGNITUDE,
    "a_2": _MAGNITUDE,
    "cos_tilt_1": _COSINE,
    "cos_tilt_2": _COSINE,
    "chi_eff": _COSINE,
    "chi_p": _MAGNITUDE,
    "prior": _POSITIVE,
    "weight": ("zero or positive", lambda x: x >= 0),
}


def _checked_variables(
    columns: Mapping[str, ArrayLike], dim: str, size: int, describe_row: Callable[[int], str]
) -> dict[str, Any]:
    if "prior" not in columns:
        raise InputError("column 'prior' is missing")
    variables = {}
    for name, column in columns.items():
        values = np.asarray(column, float)
        if values.shape != (size,):
            raise InputError(f"column {name!r} has shape {values.shape}, but there are {size} rows")
        rule, holds = _RULES.get(name, ("finite", np.isfinite))
        bad = np.flatnonzero(~(np.isfinite(values) & holds(values)))
        if bad.size:
            value = values[bad[0]]
            rule = rule if np.isfinite(value) else "a finite number"
            raise InputError(
                f"{name} is {value} at {describe_row(int(bad[0]))}, but must be {rule} "
                f"({bad.size} of {size} rows are affected)"
            )
        variables[name] = (dim, values, column_attrs(name))
    return variables


def event_catalog(
    columns: Mapping[str, ArrayLike], sample_counts: ArrayLike, names: Sequence[str] | None = None
) -> xr.Dataset:
    """Posterior samples of all events, end to end along `sample`, with `sample_count(event)`.

    `columns` holds the source parameters, `prior` and optionally `weight`.
    """
    counts = np.asarray(sample_counts, np.int64)
    labels = [str(row) for row in range(counts.size)] if names is None else list(names)
    if not counts.size:
        raise InputError("there are no events")
    if len(labels) != counts.size:
        raise InputError(f"there are {len(labels)} names for {counts.size} events")
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(f"event {repeated[0]} is listed more than once")
    if counts.min() < 2:
        raise InputError(
            f"event {labels[counts.argmin()]} has {counts.min()} samples; at least 2 are needed "
            "to estimate its Monte Carlo error"
        )
    starts = np.cumsum(counts) - counts

    def describe_row(row: int) -> str:
        event = np.searchsorted(starts, row, side="right") - 1
        return f"sample {row - starts[event]} of event {labels[event]}"

    catalog = xr.Dataset(_checked_variables(columns, "sample", int(counts.sum()), describe_row))
    if "weight" in catalog:
        totals = np.add.reduceat(catalog["weight"].values, starts)
        if not totals.all():
            raise InputError(f"every weight of event {labels[totals.argmin()]} is zero")
    catalog["sample_count"] = ("event", counts, {"long_name": "number of samples", "units": "1"})
    return catalog.assign_coords(event=np.array(labels, object))


def catalog_from_node(events: xr.Dataset, columns: Sequence[str]) -> xr.Dataset:
    """An `event_catalog` from the `(event, draw)` arrays of a result's `events` node."""
    flat = {name: events[name].values.ravel() for name in (*columns, "prior", "weight")}
    counts = np.full(events.sizes["event"], events.sizes["draw"])
    return event_catalog(flat, counts, list(map(str, events["event"].values)))


def injection_set(
    columns: Mapping[str, ArrayLike], total_generated: float, analysis_time: float
) -> xr.Dataset:
    """Found injections along `injection`, out of `total_generated` in `analysis_time` years."""
    size = np.size(next(iter(columns.values())))
    if not size:
        raise InputError("there are no found injections")
    variables = _checked_variables(columns, "injection", size, "injection {}".format)
    if not size <= total_generated < np.inf:
        raise InputError(
            f"total_generated is {total_generated}, but counts all injections, so it must be "
            f"finite and at least the {size} that were found"
        )
    if not 0 < analysis_time <= _LONGEST_ANALYSIS_YEARS:
        raise InputError(
            f"analysis_time is {analysis_time}, but must be in years, above 0 and at most "
            f"{_LONGEST_ANALYSIS_YEARS:.0f}"
        )
    attrs = {"total_generated": float(total_generated), "analysis_time": float(analysis_time)}
    return xr.Dataset(variables, attrs=attrs)
