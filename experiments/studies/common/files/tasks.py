"""Tasks that read a user's files into the store. They import no JAX, so they start quickly."""

import json
from dataclasses import dataclass

import numpy as np
import xarray as xr

from experiments.catalogs import EventOptions, InjectionOptions, Rule, read_injections
from experiments.catalogs.choice import Candidate, EventChoice
from experiments.catalogs.event_table import EventTable
from experiments.catalogs.events import read_all_events
from experiments.catalogs.files import naming
from experiments.catalogs.injections import open_injections
from experiments.catalogs.joining import join_catalogs, refuse_copies, require_measured
from experiments.catalogs.names import identity
from experiments.catalogs.schema import DETECTION
from experiments.catalogs.source_parameters import Column
from experiments.errors import InputError, name_settings
from experiments.labels import labelled
from experiments.studies.common import versions
from experiments.studies.common.costs import copying_cost
from orchestrator import Cost, InputFile, TaskType

name_settings(EventTable, path="data.event_table")
name_settings(EventOptions, "data", label="+data.label_of.{}", prior="+data.prior_of.{}")
name_settings(InjectionOptions, "data")
name_settings(EventChoice, "data")
name_settings(Rule, "data")

# For a dry run: the bytes of a row, and an event's usual samples in a PE result and in a stack.
_ROW_BYTES = 56
_SAMPLES_AN_EVENT = 10_000
_SAMPLES_IN_A_STACK = 3500


@dataclass(frozen=True)
class EventFile:
    """A file of events, and how to read it.

    Attributes
    ----------
    file
        Its content.
    name
        Its name, which can decide the event's name and its prior.
    columns, options
        As for `read_events`.
    whole
        Whether it is the whole catalog. If not, events are still to be chosen, and only those are
        checked.
    """

    file: InputFile
    name: str
    columns: tuple[Column, ...]
    options: EventOptions
    whole: bool = True


@dataclass(frozen=True)
class InjectionFileSettings:
    """A `file` of injections, the `columns` to read from it, and the `options` of that."""

    file: InputFile
    columns: tuple[Column, ...]
    options: InjectionOptions


@dataclass(frozen=True)
class Choosing:
    """How to make one catalog of the events that were read.

    Attributes
    ----------
    choice, table
        What decides on each event.
    skipped
        The events whose files were not read, as their names were enough to leave them out.
    other_files
        Why each file that only seems to hold an event is not used.
    labels, unknown_prior
        The user's `data.labels`, and whether `data.unknown_prior` is set. Each must apply.
    """

    choice: EventChoice
    table: InputFile | None
    skipped: tuple[str, ...]
    other_files: dict[str, str]
    labels: tuple[str, ...]
    unknown_prior: bool


def input_file(key: str, path: str) -> InputFile:
    """The file that a config key names."""
    try:
        return InputFile.at(path)
    except OSError as error:
        raise InputError(f"{key}: cannot read {path}: {error.strerror or error}") from error


def _read_events(source: EventFile) -> xr.Dataset:
    catalog = read_all_events(source.file.path, source.columns, source.options)
    if source.whole:
        with naming(source.file.path):
            require_measured(catalog)
            refuse_copies(catalog)
            _require_distinct(list(catalog["event"].values))
    return catalog.assign_attrs(left_out="{}")


def _read_injections(source: InjectionFileSettings) -> xr.Dataset:
    return read_injections(source.file.path, source.columns, source.options, with_missed=True)


def _require_distinct(names: list[str]) -> None:
    seen = set()
    for name in names:
        if identity(name) in seen:
            raise InputError(f"data.events holds {name} more than once")
        seen.add(identity(name))


def _choose_events(choosing: Choosing, catalogs: list[xr.Dataset]) -> xr.Dataset:
    _check_settings_apply(choosing, catalogs)
    keys = "event", "event_time", "event_far", "event_snr"
    read = [
        Candidate(*row)
        for catalog in catalogs
        for row in zip(*(catalog[key].values.tolist() for key in keys), strict=True)
    ]
    table = EventTable(choosing.table.path) if choosing.table else None
    chosen = choosing.choice.apply([*read, *map(Candidate, choosing.skipped)], table)
    events = chosen.events[: len(read)]
    used = [event for event in events if not event.reason]
    _require_distinct([event.name for event in used])
    joined = join_catalogs(catalogs, [not event.reason for event in events])
    for record in ("time", "far", "snr"):
        joined[f"event_{record}"].values[:] = [getattr(event, record) for event in used]
    joined = joined.assign_coords(event=np.array([event.name for event in used], object))
    left_out = json.dumps(chosen.left_out | choosing.other_files, sort_keys=True)
    by_snr = np.array([choosing.choice.is_selected_by_snr(event) for event in used])
    if by_snr.any():
        joined = joined.assign(labelled(DETECTION, {"selected_by_snr": ("event", by_snr)}))
    return joined.assign_attrs(left_out=left_out, **_statistic_problems(used, table))


def _statistic_problems(events: list[Candidate], table: EventTable | None) -> dict[str, str]:
    """Say why the event table gave an event no SNR or FAR, where it has one that is unusable."""
    problems: dict[str, str] = {}
    for event in events:
        if table is None or (name := table.find(event.row or event.name)) is None:
            continue
        for statistic in ("snr", "far"):
            if np.isnan(getattr(event, statistic)):
                try:
                    table.statistic(name, statistic)
                except InputError as error:
                    problems.setdefault(f"{statistic}_problem", str(error))
    return problems


def _check_settings_apply(choosing: Choosing, catalogs: list[xr.Dataset]) -> None:
    if choosing.unknown_prior and not any(c.attrs.get("uses_unknown_prior") for c in catalogs):
        raise InputError(
            "data.unknown_prior applies to no event, as every prior is known; remove it. "
            "data.prior_of replaces an event's prior"
        )
    if choosing.labels:
        used = {label for catalog in catalogs for label in catalog["label"].values if label}
        if used.isdisjoint(choosing.labels):
            raise InputError(
                f"data.labels applies to no event: their analyses are {', '.join(sorted(used))}"
            )


def _table_cost(rows: float, **facts: float) -> Cost:
    return Cost(0.3 + rows * 1e-6, rows * _ROW_BYTES, facts={"rows": rows, **facts})


def _events_cost(source: EventFile) -> Cost:
    rows = source.file.path.stat().st_size / _ROW_BYTES
    events = 1
    if not source.name:
        events = max(round(rows / _SAMPLES_IN_A_STACK), 1)
    elif source.file.path.suffix.lower() not in (".csv", ".tsv"):
        # A PE result holds much else beside its samples.
        rows = min(rows, _SAMPLES_AN_EVENT)
    return _table_cost(min(rows, events * (source.options.max_samples or rows)), events=events)


def _injections_cost(source: InjectionFileSettings) -> Cost:
    with open_injections(source.file.path, source.options) as injections:
        return _table_cost(int(injections.found.sum()))


READ_EVENTS = TaskType(
    "read_events", 5, _read_events, estimate=_events_cost, shared_code=versions.READERS
)
CHOOSE_EVENTS = TaskType(
    "choose_events", 4, _choose_events, lazy_inputs=True, estimate=copying_cost
)
READ_INJECTIONS = TaskType(
    "read_injections", 6, _read_injections, estimate=_injections_cost, shared_code=versions.READERS
)
