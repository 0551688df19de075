"""The one form of events and of injections, whether they come from files or from a simulation.

An **event catalog** is an `xarray.Dataset` with the posterior samples of all events, end to end.

=================================  ========  ====================================================
variable                           along     meaning
=================================  ========  ====================================================
each source parameter              sample    masses are in the source frame
`prior`                            sample    the PE prior's density in those parameters
`weight` (optional)                sample    the sample's weight
`sample_count`                     event     how many samples the event has
the `RECORDS`                      event     its analysis, time and detection statistics
`selected_by_snr` (optional)       event     whether it has no FAR, and passed a cut on its SNR
=================================  ========  ====================================================

Its attribute `left_out` is JSON, with the reason for each event that was given but is not used.

An **injection set** is an `xarray.Dataset` with the found injections.

=================================  =========  ===================================================
variable                           along      meaning
=================================  =========  ===================================================
each source parameter              injection  as for events
`prior`                            injection  the normalised density that they were drawn from
`weight` (optional)                injection  a factor on the injection's term
`snr`, `far` (optional)            injection  the detection statistics, with NaN for none
`selected_by_snr` (optional)       injection  as for events
`geocent_time` (optional)          injection  the GPS time
`missed_time` (optional)           missed     the GPS time of each listed injection that is missed
=================================  =========  ===================================================

Its attributes are `total_generated`, `analysis_time` in years and, if there are any,
`missed_count` and `time_note`, which is what a file says of its times.

Either table has the attribute `cosmology`, unless it is a plain table that does not say in which
one its redshifts are. `experiments.catalogs.frames` recovers the detector frame from it.

A plain fit needs no time or statistic, so one that is absent or unusable is no error in itself.
The attributes `time_problem`, `snr_problem` and `far_problem` keep the cause, and `event_times`,
`injection_times` and `detection_statistic` raise it for the studies that need the values.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from experiments.catalogs.event_table import EventTable
from experiments.catalogs.file_tables import STATISTIC_NAMES, TIME_NAMES
from experiments.catalogs.source_parameters import Column, source_parameter, source_parameters
from experiments.errors import InputError, setting
from experiments.labels import Glossary, labelled

#: What is recorded of each event.
RECORDS: Glossary = {
    "label": "analysis whose samples are used",
    "pe_prior": "prior of those samples",
    "event_time": ("GPS time of the event; NaN if unknown", "s"),
    "event_snr": "observed SNR of the event; NaN if unknown",
    "event_far": ("false-alarm rate of the event; NaN if unknown", "yr-1"),
}
#: What else a catalog or an injection set may say of how its rows were detected.
DETECTION: Glossary = {
    "snr": "observed network SNR; NaN if unknown",
    "far": ("false-alarm rate; NaN if unknown", "yr-1"),
    "selected_by_snr": "whether the row has no FAR, and was selected by its SNR instead",
    "geocent_time": ("GPS time of the merger at the geocentre", "s"),
    "missed_time": ("GPS time of a missed injection", "s"),
}

# Anything longer is a time in seconds, which would make the rate 3e7 times too small.
_LONGEST_ANALYSIS_YEARS = 1e4
_WHY_ONE_STATISTIC = (
    "Events and injections must be cut alike, on one observed statistic; an optimal or a "
    "posterior SNR is not one, and would bias the population"
)


def event_catalog(
    columns: Mapping[str, ArrayLike],
    sample_counts: ArrayLike,
    names: Sequence[str] | None = None,
    declared: Iterable[Column] = (),
) -> xr.Dataset:
    """Check posterior samples, and make an event catalog of them.

    Parameters
    ----------
    columns
        The source parameters, `prior` and optionally `weight`, with the events end to end.
    sample_counts
        The number of samples of each event.
    names
        The events' names. By default they are numbered from 0.
    declared
        The declarations of any source parameters that are not built in.

    Returns
    -------
    xarray.Dataset
        The catalog, as yet without `RECORDS`. It shares its arrays with `columns`.

    Raises
    ------
    InputError
        For a value outside its range, a repeated name, or an event without two samples and some
        weight.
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

    catalog = _checked(columns, declared, "sample", int(counts.sum()), describe_row)
    if "weight" in catalog:
        totals = np.add.reduceat(catalog["weight"].values, starts)
        if not totals.all():
            raise InputError(f"every weight of event {labels[totals.argmin()]} is zero")
    catalog["sample_count"] = ("event", counts, {"long_name": "number of samples", "units": "1"})
    return catalog.assign_coords(event=np.array(labels, object))


def catalog_from_node(events: xr.Dataset, columns: Sequence[Column]) -> xr.Dataset:
    """Make an event catalog of arrays of shape `(event, draw)`, as a simulation stores them.

    Parameters
    ----------
    events
        The `events` node of a mock catalog.
    columns
        The source parameters to take from it.

    Raises
    ------
    InputError
        If the node lacks one of them.
    """
    names = *source_parameters(columns), "prior", "weight"
    if missing := [name for name in names if name not in events]:
        raise InputError(f"the mock events have no samples of {', '.join(missing)}")
    flat = {name: events[name].values.ravel() for name in names}
    counts = np.full(events.sizes["event"], events.sizes["draw"])
    catalog = event_catalog(flat, counts, list(map(str, events["event"].values)), columns)
    if "cosmology" in events.attrs:
        catalog.attrs["cosmology"] = events.attrs["cosmology"]
    return catalog


def event_records(names: Sequence[str], **records: ArrayLike) -> xr.Dataset:
    """Label what is known of each event.

    Parameters
    ----------
    names
        The events.
    **records
        For each of the `RECORDS`, one value an event, or one for all.
    """
    variables = {}
    for name in RECORDS:
        variables[name] = ("event", np.array(np.broadcast_to(records[name], len(names))))
    return labelled(RECORDS, variables, event=np.array(names, object))


def injection_set(
    columns: Mapping[str, ArrayLike],
    total_generated: float,
    analysis_time: float,
    declared: Iterable[Column] = (),
) -> xr.Dataset:
    """Check found injections, and make an injection set of them.

    Parameters
    ----------
    columns
        The source parameters, `prior` and optionally `weight`, with a row for each injection.
    total_generated
        The number of injections that were made, found or not.
    analysis_time
        The time over which they were spread, in years.
    declared
        The declarations of any source parameters that are not built in.

    Raises
    ------
    InputError
        For a value outside its range, or a count or a time that cannot be right.
    """
    size = np.size(next(iter(columns.values())))
    if not size:
        raise InputError("there are no found injections")
    injections = _checked(columns, declared, "injection", size, "injection {}".format)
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
    return injections.assign_attrs(
        total_generated=float(total_generated), analysis_time=float(analysis_time)
    )


def _checked(
    columns: Mapping[str, ArrayLike],
    declared: Iterable[Column],
    dim: str,
    size: int,
    describe_row: Callable[[int], str],
) -> xr.Dataset:
    """Label columns, after checking their shapes and ranges."""
    if "prior" not in columns:
        raise InputError("column 'prior' is missing")
    declarations = source_parameters(declared)
    variables = {}
    for name, column in columns.items():
        parameter = declarations.get(name) or source_parameter(name)
        values = np.asarray(column, float)
        if values.shape != (size,):
            raise InputError(f"column {name!r} has shape {values.shape}, but there are {size} rows")
        bad = np.flatnonzero(~parameter.allows(values))
        if bad.size:
            value = values[bad[0]]
            rule = parameter.describe_range() if np.isfinite(value) else "a finite number"
            raise InputError(
                f"{name} is {value} at {describe_row(int(bad[0]))}, but must be {rule} "
                f"({bad.size} of {size} rows are affected)"
            )
        variables[name] = (dim, values, parameter.attrs)
    return xr.Dataset(variables)


def event_times(events: xr.Dataset) -> xr.DataArray:
    """Give each event's GPS time, along `event`.

    Raises
    ------
    InputError
        If an event has none.
    """
    times = events["event_time"].compute()
    if (unknown := np.isnan(times.values)).any():
        raise InputError(
            f"event {events['event'].values[unknown.argmax()]} has no time in float64 "
            f"({', '.join(TIME_NAMES)}); add one to its file, or to the CSV table "
            f"{setting(EventTable, 'path')}"
        )
    return times


class InjectionTimes(NamedTuple):
    """When the injections were made.

    Attributes
    ----------
    found, missed
        The GPS times of the found injections, and of the missed ones that their file lists.
    note
        What the file says of them, or an empty text.
    """

    found: np.ndarray
    missed: np.ndarray
    note: str


def injection_times(injections: xr.Dataset) -> InjectionTimes:
    """Give the GPS times of an injection set.

    Raises
    ------
    InputError
        If it has none that can be used.
    """
    if problem := injections.attrs.get("time_problem"):
        raise InputError(problem)
    if "geocent_time" not in injections:
        raise InputError(
            f"the injections have no times ({', '.join(TIME_NAMES)}). Events and injections "
            "must be resampled together: resampling events alone would misstate the sensitivity"
        )
    missed = injections["missed_time"].values if "missed_time" in injections else np.empty(0)
    if missed.size != injections.attrs.get("missed_count", 0):
        raise InputError("the times of the missed injections were not read; pass with_missed=True")
    note = injections.attrs.get("time_note", "")
    return InjectionTimes(injections["geocent_time"].values, missed, note)


def detection_statistic(table: xr.Dataset, statistic: str) -> np.ndarray:
    """Give the statistic on which a stricter threshold cuts each event, or each injection.

    Parameters
    ----------
    table
        An event catalog or an injection set. Its samples are not read.
    statistic
        "snr" or "far".

    Returns
    -------
    numpy.ndarray
        One value a row. A row that is `selected_by_snr` has a FAR of zero, so that it keeps its
        cut on the SNR and passes every threshold on the FAR.

    Raises
    ------
    InputError
        If a row has no such statistic.
    """
    of_events = "event" in table.sizes
    name = f"event_{statistic}" if of_events else statistic
    if name in table:
        values = table[name].values
    else:
        values = np.full(table.sizes["event" if of_events else "injection"], np.nan)
    if statistic == "far" and "selected_by_snr" in table:
        values = np.where(table["selected_by_snr"].values, 0.0, values)
    known = values >= 0
    if known.all():
        return values
    if problem := table.attrs.get(f"{statistic}_problem"):
        raise InputError(problem)
    spellings = ", ".join(STATISTIC_NAMES[statistic])
    if of_events:
        raise InputError(
            f"event {table['event'].values[known.argmin()]} has no single {statistic} of zero or "
            f"more ({spellings}), in its file or in {setting(EventTable, 'path')}. "
            f"{_WHY_ONE_STATISTIC}"
        )
    raise InputError(
        f"not every found injection has a {statistic} ({spellings}). {_WHY_ONE_STATISTIC}"
    )


def select_events(events: xr.Dataset, kept: np.ndarray) -> xr.Dataset:
    """Take some events of a catalog, with their samples and records.

    Parameters
    ----------
    events
        The catalog. If it is still on disk, only the result stays in memory.
    kept
        A boolean for each event.
    """
    rows = np.repeat(kept, events["sample_count"].values)
    samples = _rows(events, "sample", rows)
    return events.drop_dims("sample").isel(event=kept).compute().assign(samples)


def select_injections(
    injections: xr.Dataset, found: np.ndarray, columns: Iterable[Column]
) -> xr.Dataset:
    """Take some injections of a set, with only what a likelihood needs of them.

    Parameters
    ----------
    injections
        The set. If it is still on disk, only the result stays in memory.
    found
        A boolean for each injection.
    columns
        The source parameters to keep.
    """
    names = [
        name for name in (*source_parameters(columns), "prior", "weight") if name in injections
    ]
    return xr.Dataset(_rows(injections[names], "injection", found), attrs=dict(injections.attrs))


def _rows(table: xr.Dataset, dim: str, mask: np.ndarray) -> dict[str, xr.Variable]:
    """Mask each column in NumPy, which is far quicker than indexing a Zarr array by a mask."""
    return {
        str(name): xr.Variable(dim, column.values[mask], column.attrs)
        for name, column in table.items()
        if column.dims == (dim,)
    }
