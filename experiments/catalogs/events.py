"""The events in one file, of any layout, and the catalog that several files make."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from experiments.catalogs.file_tables import FileTable
from experiments.catalogs.files import format_suffix, naming, opened
from experiments.catalogs.layouts import (
    RECORD_NAMES,
    event_column,
    event_groups,
    event_name,
    holds_injections,
    stack_names,
)
from experiments.catalogs.names import time_in
from experiments.catalogs.pe_files import (
    LABELS,
    Analysis,
    analysis_in_hdf5,
    analysis_in_json,
    holds_analyses,
)
from experiments.catalogs.pe_priors import PePrior
from experiments.catalogs.plain import plain_columns
from experiments.catalogs.schema import RECORDS, event_catalog
from experiments.catalogs.variables import EFFECTIVE_SPINS, SPINS, in_variables
from experiments.errors import InputError
from experiments.labels import labelled

# A copy of an event's samples in float32, or as text with six digits, agrees this well.
_COPY_TOLERANCE = 1e-5


@dataclass(frozen=True)
class EventOptions:
    """How to read a file of parameter estimation.

    `label` and `prior` override the rules; `unknown_prior` gives the parts of the prior that the
    file leaves open.
    """

    cosmology: str = "Planck15"
    labels: tuple[str, ...] = LABELS
    label: str | None = None
    prior: PePrior | None = None
    unknown_prior: PePrior | None = None
    max_samples: int | None = None


@dataclass(frozen=True)
class _Event:
    name: str
    columns: dict[str, np.ndarray]
    records: dict[str, Any]


def read_events(
    path: str | Path, columns: Sequence[str], options: EventOptions | None = None
) -> xr.Dataset:
    """Read the events in one file.

    Parameters
    ----------
    path
        A PE result or a plain table. Its name can decide the event's name and its prior.
    columns
        The source parameters of the model.
    options
        The cosmology, and the choice of analysis and prior.

    Returns
    -------
    xarray.Dataset
        An `event_catalog` with the `RECORDS` of each event. Spins that were fixed rather than
        measured are NaN; see `require_measured`. The attribute `uses_unknown_prior` is true if
        that option was needed.
    """
    catalog = read_all_events(Path(path), columns, options or EventOptions())
    with naming(Path(path)):
        refuse_copies(catalog)
    return catalog


def read_all_events(path: Path, columns: Sequence[str], options: EventOptions) -> xr.Dataset:
    """`read_events`, with any copies of an event, for a caller that will choose among them."""
    name = event_name(path)
    with opened(path) as file:
        analysis = None
        if file is None and format_suffix(path) == ".json":
            analysis = analysis_in_json(path)
        elif file is not None and holds_analyses(file):
            labels = (options.label,) if options.label else options.labels
            analysis = analysis_in_hdf5(file, path.name, labels, strict=bool(options.label))
        if options.label and not (analysis and analysis.label == options.label):
            raise InputError(f"it has no labelled analyses, so data.label_of.{name} cannot apply")
        if analysis:
            return _analysed(name, analysis, columns, options)
        if options.prior:
            raise InputError(f"it has its own prior column, so data.prior_of.{name} cannot apply")
        if file is None:
            events = _in_rows(name, FileTable.of_text(path), columns)
        else:
            events = _in_hdf5(name, file, columns)
        catalog = in_variables(_catalog(events, options.max_samples), columns)
        return _without_spins(catalog, [_has_zero_spins(event) for event in events])


def require_measured(catalog: xr.Dataset, events: list[int] | slice = slice(None)) -> None:
    """Refuse a catalog of `read_events` if a spin of one of the `events` was not measured."""
    starts = np.cumsum(catalog["sample_count"].values) - catalog["sample_count"].values
    for name in (*SPINS, *EFFECTIVE_SPINS):
        if name in catalog and (fixed := np.isnan(catalog[name].values[starts[events]])).any():
            raise _fixed_spins(catalog["event"].values[events][fixed.argmax()])


def _fixed_spins(event: str) -> InputError:
    return InputError(
        f"the spins of event {event} were fixed or aligned with the orbit, not measured. "
        "Fit a model without spins, or use an analysis in which they were free"
    )


def _has_zero_spins(event: _Event) -> bool:
    """Other constants in a plain table can be a mock's exact measurements, so only zeros count."""
    magnitudes = [event.columns[name] for name in ("a_1", "a_2") if name in event.columns]
    others = [values for name, values in event.columns.items() if name not in SPINS]
    return any(not values.any() for values in magnitudes) and any(map(np.ptp, others))


def _without_spins(catalog: xr.Dataset, fixed: Sequence[bool]) -> xr.Dataset:
    if not any(fixed):
        return catalog
    free = xr.DataArray(~np.repeat(fixed, catalog["sample_count"].values), dims="sample")
    spins = [name for name in (*SPINS, *EFFECTIVE_SPINS) if name in catalog]
    return catalog.assign({name: catalog[name].where(free) for name in spins})


def _analysed(
    name: str, analysis: Analysis, columns: Sequence[str], options: EventOptions
) -> xr.Dataset:
    with_spins = not {*SPINS, *EFFECTIVE_SPINS}.isdisjoint(columns)
    fixed = analysis.has_fixed_spins
    if fixed and not with_spins:
        analysis = replace(analysis, prior=replace(analysis.prior, spins=None))
    settled = options.prior or analysis.prior.whole()
    prior = settled or _stated_prior(name, analysis, options.unknown_prior, with_spins)
    # The SNRs of a PE result are per sample, and are not the search's.
    records = _records(name, {"time": analysis.sheet.numbers_or_nan(*RECORD_NAMES["time"])})
    records |= {"label": analysis.label, "pe_prior": str(prior)}
    event = _Event(name, analysis.columns(prior, options.cosmology, with_spins), records)
    catalog = in_variables(_catalog([event], options.max_samples), columns)
    return _without_spins(catalog, [fixed]).assign_attrs(uses_unknown_prior=not settled)


def _stated_prior(
    name: str, analysis: Analysis, stated: PePrior | None, with_spins: bool
) -> PePrior:
    """The stored prior as the user completes it. No statement can replace what the file says."""
    stored, unknown = analysis.prior, f"the PE prior of {analysis.label} cannot be known"
    fixed = with_spins and analysis.has_fixed_spins
    if fixed and not stated:
        raise _fixed_spins(name)
    unsupported = list(stored.unsupported)
    if stored.spins and with_spins and not fixed:
        unsupported.append(f"the spins are not uniform and isotropic ({stored.spins})")
    if unsupported:
        raise InputError(
            f"{unknown}, as it is of a kind that is not read: {'; '.join(unsupported)}. Give "
            "these samples as a plain table with a prior column. Only if they have since been "
            f"reweighted to another prior, state that as +data.prior_of.{name}"
        )
    if stated:
        return stored.completed(stated)
    causes = list(stored.gaps)
    if stored.spins:
        causes.append(f"{stored.spins}, but a model without spins takes them to be isotropic")
    example = str(stored.completed(PePrior("DISTANCE")))
    if stored.distance is None:
        example += ", where DISTANCE is euclidean, flat, comoving or comoving_volume"
    raise InputError(
        f"{unknown}: {'; '.join(causes)}. If you know it, and its spins are uniform and "
        f"isotropic, state it as +data.prior_of.{name}={example}. data.unknown_prior does so for "
        "all such events"
    )


def _record_columns(sheet: FileTable) -> dict[str, np.ndarray]:
    """A time or statistic that is unusable is NaN, and stops only the studies that need it."""
    columns = {record: sheet.numbers_or_nan(*names) for record, names in RECORD_NAMES.items()}
    if sheet.first(RECORD_NAMES["far"]) == "ifar":
        with np.errstate(divide="ignore"):
            columns["far"] = 1 / columns["far"]
    return columns


def _records(name: str, columns: Mapping[str, np.ndarray]) -> dict[str, Any]:
    records: dict[str, Any] = {"label": "", "pe_prior": "the table's", "event_time": time_in(name)}
    if (times := columns.get("time", np.empty(0))).size and np.isfinite(times).all():
        records["event_time"] = np.median(times)
    for statistic in ("snr", "far"):
        values = np.unique(columns.get(statistic, np.nan))
        values = values[~np.isnan(values)]
        records[f"event_{statistic}"] = values[0] if values.size == 1 else np.nan
    return records


def _in_hdf5(name: str, file: h5py.File, columns: Sequence[str]) -> list[_Event]:
    """One group per event, `(event, sample)` arrays, or rows."""
    if groups := event_groups(file):
        events = []
        for event, group in groups.items():
            try:
                events += _in_rows(event, FileTable.of_hdf5(group), columns, file)
            except InputError as error:
                raise InputError(f"event {event}: {error}") from error
        return events
    sheet = FileTable.of_hdf5(file)
    if (names := stack_names(file)) is None:
        return _in_rows(name, sheet, columns)
    arrays = plain_columns(sheet, columns, ("event", "sample"))
    if len(names) != (count := len(arrays["prior"])):
        raise InputError(f"there are {len(names)} names for {count} events")
    return _split(sheet, arrays, zip(names, range(count), strict=True), count)


def _in_rows(
    name: str, sheet: FileTable, columns: Sequence[str], root: h5py.File | None = None
) -> list[_Event]:
    """A row per sample: of one event, or of those that a column names."""
    if holds_injections(sheet) or (root and "total_generated" in root.attrs):
        raise InputError("it holds injections, not the samples of events")
    arrays = plain_columns(sheet, columns, ["sample"])
    key = event_column(sheet.columns)
    events = sheet.words(key) if key else []
    if root and len(set(events)) < 2:
        # A group of one event gives it its name.
        events = []
    if len(events) < 2:
        name = events[0] if events else name
        return [_Event(name, arrays, _records(name, _record_columns(sheet)))]
    if len(events) != arrays["prior"].size:
        raise InputError(
            f"column {key} has {len(events)} rows, but prior has {len(arrays['prior'])}"
        )
    rows: dict[str, list[int]] = {}
    for row, event in enumerate(events):
        rows.setdefault(event, []).append(row)
    if "" in rows:
        raise InputError(f"sample {rows[''][0]} has nothing in the column {key}")
    return _split(sheet, arrays, rows.items(), len(events))


def _split(
    sheet: FileTable, arrays: dict[str, np.ndarray], rows: Iterable[tuple[str, Any]], length: int
) -> list[_Event]:
    extras = {k: v for k, v in _record_columns(sheet).items() if v.shape[:1] == (length,)}
    return [
        _Event(
            event,
            {name: array[row] for name, array in arrays.items()},
            _records(event, {name: np.asarray(array[row]) for name, array in extras.items()}),
        )
        for event, row in rows
    ]


def refuse_copies(catalog: xr.Dataset) -> None:
    """Refuse two events with the same samples, in any order: one would be counted twice."""
    counts = catalog["sample_count"].values
    starts = np.cumsum(counts) - counts
    columns = {str(k): v.values for k, v in catalog.items() if v.dims == ("sample",)}
    sums = np.add.reduceat(columns.get("mass_1", columns["prior"]), starts)
    close = partial(np.allclose, rtol=_COPY_TOLERANCE, atol=0)

    def samples(event: int) -> np.ndarray:
        rows = slice(starts[event], starts[event] + counts[event])
        return np.sort([column[rows] for column in columns.values()])

    names = catalog["event"].values
    for first, second in pairwise(np.argsort(sums)):
        if counts[first] != counts[second] or not close(sums[first], sums[second]):
            continue
        # A mock's exact measurements can agree by design.
        if np.ptp(own := samples(first), axis=1).any() and close(own, samples(second)):
            raise InputError(
                f"events {names[first]} and {names[second]} have the same samples, so one event "
                "would be counted twice; remove one"
            )


def _catalog(events: Sequence[_Event], max_samples: int | None = None) -> xr.Dataset:
    if not events:
        raise InputError("there are no events")
    weighted = any("weight" in event.columns for event in events)
    parts: list[dict[str, np.ndarray]] = []
    for event in events:
        size = event.columns["prior"].size
        own = ({"weight": np.ones(size)} if weighted else {}) | event.columns
        if parts and own.keys() != parts[0].keys():
            raise InputError(f"event {event.name} has other spin columns than {events[0].name}")
        if max_samples and size > max_samples:
            rows = np.sort(np.random.default_rng(0).choice(size, max_samples, replace=False))
            own = {name: column[rows] for name, column in own.items()}
        parts.append(own)
    catalog = event_catalog(
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]},
        [part["prior"].size for part in parts],
        [event.name for event in events],
    )
    records = {name: ("event", np.array([e.records[name] for e in events])) for name in RECORDS}
    return catalog.assign(labelled(RECORDS, records))


def join_catalogs(catalogs: Sequence[xr.Dataset], keep: Sequence[bool]) -> xr.Dataset:
    """Several catalogs as one. `keep` has a mark for each of their events, end to end."""
    events, marks = [], iter(keep)
    for catalog in catalogs:
        if not (kept := [index for index in range(catalog.sizes["event"]) if next(marks)]):
            continue
        catalog = catalog.compute()
        ends = np.cumsum(counts := catalog["sample_count"].values)
        columns = {str(k): v.values for k, v in catalog.items() if v.dims == ("sample",)}
        names, records = catalog["event"].values, {key: catalog[key].values for key in RECORDS}
        for index in kept:
            rows = slice(ends[index] - counts[index], ends[index])
            own = {name: column[rows] for name, column in columns.items()}
            events.append(_Event(names[index], own, {k: v[index] for k, v in records.items()}))
        require_measured(catalog, kept)
    joined = _catalog(events)
    refuse_copies(joined)
    return joined
