"""Tasks that read a user's files into the store. They import no JAX, so they start quickly."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from experiments.catalogs import EventOptions, InjectionOptions, read_events, read_injections
from experiments.catalogs.events import join_catalogs
from experiments.catalogs.names import identity, outside
from experiments.errors import InputError
from orchestrator import InputFile, TaskType


@dataclass(frozen=True)
class EventFile:
    """A file, and how to read it. Its `name` can decide the event's name and its prior."""

    file: InputFile
    name: str
    columns: tuple[str, ...]
    options: EventOptions


@dataclass(frozen=True)
class InjectionSource:
    """A file, and which of its rows are found."""

    file: InputFile
    options: InjectionOptions


@dataclass(frozen=True)
class EventChoice:
    """The events that must be there, if that is known; those to leave out; the injections' runs."""

    wanted: tuple[str, ...] | None
    excluded: tuple[str, ...]
    runs: tuple[str, ...]


def input_file(key: str, path: str) -> InputFile:
    """The file that a config key names."""
    try:
        return InputFile.at(path)
    except OSError as error:
        raise InputError(f"{key}: cannot read {path}: {error.strerror}") from error


def missing_events(names: list[str]) -> InputError:
    """The error for selected events that no file holds."""
    return InputError(
        f"{len(names)} selected events are not in data.events. Add their files or, if they are no "
        f"part of the population, 'data.exclude=[{','.join(names[:200])}]'"
    )


def _read_events(source: EventFile) -> xr.Dataset:
    return read_events(source.file.path, source.columns, source.options)


def _read_injections(config: tuple[InjectionSource, tuple[str, ...]]) -> xr.Dataset:
    source, columns = config
    return read_injections(source.file.path, columns, source.options)


def _choose_events(choice: EventChoice, *catalogs: xr.Dataset) -> xr.Dataset:
    keep, seen, late = [], set(), []
    for catalog in catalogs:
        keep.append(kept := np.zeros(catalog.sizes["event"], bool))
        events = zip(catalog["event"].values, catalog["event_time"].values, strict=True)
        for index, (name, time) in enumerate(events):
            if (event := identity(name)) in seen:
                raise InputError(f"data.events holds {name} more than once")
            seen.add(event)
            if event not in choice.excluded and (choice.wanted is None or event in choice.wanted):
                kept[index] = not outside(time, choice.runs)
                late += [name] * (not kept[index])
    if missing := [event for event in choice.wanted or () if event not in seen]:
        raise missing_events(missing)
    joined = join_catalogs(catalogs, keep)
    return joined.assign_attrs(outside_runs=", ".join(late))


READ_EVENTS = TaskType("read_events", 2, _read_events)
CHOOSE_EVENTS = TaskType("choose_events", 1, _choose_events, lazy_inputs=True)
READ_INJECTIONS = TaskType("read_injections", 3, _read_injections)
