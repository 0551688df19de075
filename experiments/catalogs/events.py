"""The events in one file, of any layout, and the catalog that several files make."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from experiments.catalogs.names import name_in, time_in
from experiments.catalogs.pe_files import LABELS, Analysis, analysis_in_hdf5, analysis_in_json
from experiments.catalogs.pe_priors import PePrior
from experiments.catalogs.plain import PRIOR_NAMES, plain_columns
from experiments.catalogs.sheets import STATISTIC_NAMES, TIME_NAMES, Sheet, opened
from experiments.catalogs.tables import event_catalog
from experiments.catalogs.variables import in_variables
from experiments.errors import InputError
from experiments.labels import Glossary, labelled

#: What is recorded of each event.
RECORDS: Glossary = {
    "label": "analysis whose samples are used",
    "pe_prior": "prior of those samples",
    "event_time": ("GPS time of the event; NaN if unknown", "s"),
    "event_snr": "observed SNR in the event's file; NaN if it has none",
    "event_far": ("false-alarm rate in the event's file; NaN if it has none", "yr-1"),
}


@dataclass(frozen=True)
class EventOptions:
    """How to read a file of parameter estimation.

    `label` and `prior` override the rules; `unknown_prior` stands in where they give nothing.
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


def event_name(path: Path) -> str:
    """What the event in a file of its own is called."""
    return name_in(path.name) or path.stem.removesuffix("_result")


def stack_names(path: Path) -> bool | None:
    """Whether `(event, sample)` arrays come with names; None for any other layout."""
    with opened(path) as file:
        items = {name.lower(): item for name, item in (file or {}).items()}
        stacked = any(getattr(items.get(name), "ndim", 0) == 2 for name in PRIOR_NAMES)
        return "name" in items if stacked else None


def read_events(
    path: str | Path, columns: Sequence[str], options: EventOptions | None = None
) -> xr.Dataset:
    """The `event_catalog` of one file, with the `RECORDS` of each event."""
    path, options = Path(path), options or EventOptions()
    labels = (options.label,) if options.label else options.labels
    with opened(path) as file:
        if file is None:
            analysis = analysis_in_json(path) if path.suffix.lower() == ".json" else None
        else:
            analysis = analysis_in_hdf5(file, path.name, labels, strict=bool(options.label))
        if analysis:
            events = [_analysed(event_name(path), analysis, options)]
        elif file is None:
            events = _in_rows(event_name(path), Sheet.of_text(path), columns)
        else:
            events = _in_hdf5(event_name(path), file, columns)
        return in_variables(_catalog(events, options.max_samples), columns)


def _analysed(name: str, analysis: Analysis, options: EventOptions) -> _Event:
    if not (prior := options.prior or analysis.prior or options.unknown_prior):
        raise InputError(
            f"the PE prior of {analysis.label} cannot be known from the file or its name. State "
            f"it, as in +data.prior_of.{name}=euclidean or, for all such, data.unknown_prior"
        )
    # bilby's own columns of SNRs and weights are per sample, and mean something else.
    records = _records(name, analysis.sheet, statistics=False)
    columns = analysis.columns(prior, options.cosmology)
    return _Event(name, columns, records | {"label": analysis.label, "pe_prior": str(prior)})


def _records(name: str, sheet: Sheet, statistics: bool = True) -> dict[str, Any]:
    """A time or statistic that is unusable is NaN, and stops only the studies that need it."""
    records: dict[str, Any] = {"label": "", "pe_prior": "the table's", "event_time": time_in(name)}
    with suppress(InputError):
        if (times := sheet.times()) is not None:
            records["event_time"] = np.median(times)
    for statistic, names in STATISTIC_NAMES.items():
        records[f"event_{statistic}"] = np.nan
        with suppress(InputError):
            if statistics and np.unique(values := sheet.numbers(*names)).size == 1:
                records[f"event_{statistic}"] = values.flat[0]
    return records


def _in_hdf5(name: str, file: h5py.File, columns: Sequence[str]) -> list[_Event]:
    """One group per event, `(event, sample)` arrays, or rows."""
    sheet, items = Sheet.of_hdf5(file), file.items()
    groups = {k: v for k, v in items if isinstance(v, h5py.Group) or v.dtype.names}
    if groups and {*PRIOR_NAMES, *columns}.isdisjoint(sheet.columns):
        events = []
        for event, group in groups.items():
            try:
                own = Sheet.of_hdf5(group)
                events.append(
                    _Event(event, plain_columns(own, columns, ["sample"]), _records(event, own))
                )
            except InputError as error:
                raise InputError(f"event {event}: {error}") from error
        return events
    if sheet.first(PRIOR_NAMES) and sheet.numbers(*PRIOR_NAMES).ndim == 1:
        return _in_rows(name, sheet, columns)
    arrays = plain_columns(sheet, columns, ("event", "sample"))
    count = len(arrays["prior"])
    names = sheet.words("name") if "name" in sheet.columns else list(map(str, range(count)))
    if len(names) != count:
        raise InputError(f"there are {len(names)} names for {count} events")
    return _split(sheet, arrays, zip(names, range(count), strict=True), count)


def _in_rows(name: str, sheet: Sheet, columns: Sequence[str]) -> list[_Event]:
    """A row per sample: of one event, or of those that a column names."""
    if sheet.first(["total_generated"]):
        raise InputError("it holds injections, not the samples of events")
    arrays = plain_columns(sheet, columns, ["sample"])
    if not (key := next((key for key in ("event", "name") if key in sheet.columns), None)):
        return [_Event(name, arrays, _records(name, sheet))]
    rows: dict[str, list[int]] = {}
    for row, event in enumerate(sheet.words(key)):
        rows.setdefault(event, []).append(row)
    if "" in rows:
        raise InputError(f"sample {rows[''][0]} has nothing in the column {key}")
    return _split(sheet, arrays, rows.items(), arrays["prior"].size)


def _split(
    sheet: Sheet, arrays: dict[str, np.ndarray], rows: Iterable[tuple[str, Any]], length: int
) -> list[_Event]:
    extras = {}
    for names in (TIME_NAMES, *STATISTIC_NAMES.values()):
        with suppress(InputError):
            if (values := sheet.numbers(*names)).shape[:1] == (length,):
                extras[names[0]] = values
    return [
        _Event(
            event,
            {name: array[row] for name, array in arrays.items()},
            _records(event, Sheet.of_arrays({name: array[row] for name, array in extras.items()})),
        )
        for event, row in rows
    ]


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


def join_catalogs(catalogs: Sequence[xr.Dataset], keep: Sequence[np.ndarray]) -> xr.Dataset:
    """Those events of several catalogs that `keep` marks, as one."""
    events = []
    for catalog, kept in zip(catalogs, keep, strict=True):
        catalog = catalog.compute()
        ends = np.cumsum(counts := catalog["sample_count"].values)
        columns = {str(k): v.values for k, v in catalog.items() if v.dims == ("sample",)}
        for index in np.flatnonzero(kept):
            rows = slice(ends[index] - counts[index], ends[index])
            own = {name: column[rows] for name, column in columns.items()}
            records = {name: catalog[name].values[index] for name in RECORDS}
            events.append(_Event(catalog["event"].values[index], own, records))
    return _catalog(events)
