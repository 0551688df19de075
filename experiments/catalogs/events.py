"""The events in one file, of any layout."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import xarray as xr

from experiments.catalogs.file_tables import FileTable
from experiments.catalogs.files import format_suffix, naming, opened
from experiments.catalogs.joining import Event, catalog_of, fixed_spins_error, refuse_copies
from experiments.catalogs.layouts import (
    RECORD_NAMES,
    event_column,
    event_groups,
    event_name,
    holds_injections,
    stack_names,
)
from experiments.catalogs.names import time_in
from experiments.catalogs.options import EventOptions
from experiments.catalogs.pe_files import (
    Analysis,
    analysis_in_hdf5,
    analysis_in_json,
    holds_analyses,
)
from experiments.catalogs.pe_priors import PePrior
from experiments.catalogs.plain import plain_columns, require_built_in
from experiments.catalogs.source_parameters import EFFECTIVE_SPINS, SPINS, Column, source_parameters
from experiments.catalogs.variables import in_variables
from experiments.errors import InputError, setting


def read_events(
    path: str | Path, columns: Sequence[Column], options: EventOptions | None = None
) -> xr.Dataset:
    """Read the events in one file.

    Parameters
    ----------
    path
        A PE result or a plain table. Its name can decide the event's name and its prior.
    columns
        The source parameters of the model. One that is not built in is given as its
        `SourceParameter`, and is read only from a plain table.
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


def read_all_events(path: Path, columns: Sequence[Column], options: EventOptions) -> xr.Dataset:
    """Read a file as `read_events` does, but keep any copies of an event.

    The parameters are those of `read_events`. The caller chooses among the copies.
    """
    name = event_name(path)
    with opened(path) as file:
        analysis = None
        if file is None and format_suffix(path) == ".json":
            analysis = analysis_in_json(path)
        elif file is not None and holds_analyses(file):
            labels = (options.label,) if options.label else options.labels
            analysis = analysis_in_hdf5(file, path.name, labels, strict=bool(options.label))
        if options.label and not (analysis and analysis.label == options.label):
            key = setting(EventOptions, "label", name)
            raise InputError(f"it has no labelled analyses, so {key} cannot apply")
        if analysis:
            return _analysed(name, analysis, columns, options)
        if options.prior:
            key = setting(EventOptions, "prior", name)
            raise InputError(f"it has its own prior column, so {key} cannot apply")
        if file is None:
            events = _in_rows(name, FileTable.of_text(path), columns)
        else:
            events = _in_hdf5(name, file, columns)
        catalog = in_variables(catalog_of(events, options.max_samples, columns), columns)
        return _without_spins(catalog, [_has_zero_spins(event) for event in events])


def _has_zero_spins(event: Event) -> bool:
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
    name: str, analysis: Analysis, columns: Sequence[Column], options: EventOptions
) -> xr.Dataset:
    require_built_in(columns, "a PE result")
    with_spins = not {*SPINS, *EFFECTIVE_SPINS}.isdisjoint(source_parameters(columns))
    fixed = analysis.has_fixed_spins
    if fixed and not with_spins:
        analysis = replace(analysis, prior=replace(analysis.prior, spins=None))
    settled = options.prior or analysis.prior.whole()
    prior = settled or _stated_prior(name, analysis, options.unknown_prior, with_spins)
    # The SNRs of a PE result are per sample, and are not the search's.
    records = _records(name, {"time": analysis.file_table.numbers_or_nan(*RECORD_NAMES["time"])})
    records |= {"label": analysis.label, "pe_prior": str(prior)}
    event = Event(name, analysis.columns(prior, options.cosmology, with_spins), records)
    catalog = in_variables(catalog_of([event], options.max_samples), columns)
    attrs = {"uses_unknown_prior": not settled, "cosmology": options.cosmology}
    return _without_spins(catalog, [fixed]).assign_attrs(attrs)


def _stated_prior(
    name: str, analysis: Analysis, stated: PePrior | None, with_spins: bool
) -> PePrior:
    """The stored prior as the user completes it. No statement can replace what the file says."""
    stored = analysis.prior
    unknown = f"the PE prior of {analysis.label} cannot be known"
    key = setting(EventOptions, "prior", name)
    fixed = with_spins and analysis.has_fixed_spins
    if fixed and not stated:
        raise fixed_spins_error(name)
    unsupported = list(stored.unsupported)
    if stored.spins and with_spins and not fixed:
        unsupported.append(f"the spins are not uniform and isotropic ({stored.spins})")
    if unsupported:
        raise InputError(
            f"{unknown}, as it is of a kind that is not read: {'; '.join(unsupported)}. Give "
            "these samples as a plain table with a prior column. Only if they have since been "
            f"reweighted to another prior, state that as {key}"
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
        f"isotropic, state it as {key}={example}. {setting(EventOptions, 'unknown_prior')} does "
        "so for all such events"
    )


def _record_columns(file_table: FileTable) -> dict[str, np.ndarray]:
    """A time or statistic that is unusable is NaN, and stops only the studies that need it."""
    columns = {record: file_table.numbers_or_nan(*names) for record, names in RECORD_NAMES.items()}
    if file_table.first(RECORD_NAMES["far"]) == "ifar":
        with np.errstate(divide="ignore"):
            columns["far"] = 1 / columns["far"]
    return columns


def _records(name: str, columns: Mapping[str, np.ndarray]) -> dict[str, object]:
    records: dict[str, object] = {
        "label": "",
        "pe_prior": "the table's",
        "event_time": time_in(name),
    }
    if (times := columns.get("time", np.empty(0))).size and np.isfinite(times).all():
        records["event_time"] = np.median(times)
    for statistic in ("snr", "far"):
        values = np.unique(columns.get(statistic, np.nan))
        values = values[~np.isnan(values)]
        records[f"event_{statistic}"] = values[0] if values.size == 1 else np.nan
    return records


def _in_hdf5(name: str, file: h5py.File, columns: Sequence[Column]) -> list[Event]:
    """One group per event, `(event, sample)` arrays, or rows."""
    if groups := event_groups(file):
        events = []
        for event, group in groups.items():
            try:
                events += _in_rows(event, FileTable.of_hdf5(group), columns, file)
            except InputError as error:
                raise InputError(f"event {event}: {error}") from error
        return events
    file_table = FileTable.of_hdf5(file)
    if (names := stack_names(file)) is None:
        return _in_rows(name, file_table, columns)
    arrays = plain_columns(file_table, columns, ("event", "sample"))
    if len(names) != (count := len(arrays["prior"])):
        raise InputError(f"there are {len(names)} names for {count} events")
    return _split(file_table, arrays, zip(names, range(count), strict=True), count)


def _in_rows(
    name: str, file_table: FileTable, columns: Sequence[Column], root: h5py.File | None = None
) -> list[Event]:
    """A row per sample: of one event, or of those that a column names."""
    if holds_injections(file_table) or (root and "total_generated" in root.attrs):
        raise InputError("it holds injections, not the samples of events")
    arrays = plain_columns(file_table, columns, ["sample"])
    key = event_column(file_table.columns)
    events = file_table.words(key) if key else []
    if root and len(set(events)) < 2:
        # A group of one event gives it its name.
        events = []
    if len(events) < 2:
        name = events[0] if events else name
        return [Event(name, arrays, _records(name, _record_columns(file_table)))]
    if len(events) != arrays["prior"].size:
        raise InputError(
            f"column {key} has {len(events)} rows, but prior has {len(arrays['prior'])}"
        )
    rows: dict[str, list[int]] = {}
    for row, event in enumerate(events):
        rows.setdefault(event, []).append(row)
    if "" in rows:
        raise InputError(f"sample {rows[''][0]} has nothing in the column {key}")
    return _split(file_table, arrays, rows.items(), len(events))


def _split(
    file_table: FileTable,
    arrays: dict[str, np.ndarray],
    rows: Iterable[tuple[str, int | list[int]]],
    length: int,
) -> list[Event]:
    extras = {k: v for k, v in _record_columns(file_table).items() if v.shape[:1] == (length,)}
    return [
        Event(
            event,
            {name: array[row] for name, array in arrays.items()},
            _records(event, {name: np.asarray(array[row]) for name, array in extras.items()}),
        )
        for event, row in rows
    ]
