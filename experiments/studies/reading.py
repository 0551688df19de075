"""Tasks that read a user's files into the store. They import no JAX, so they start quickly."""

from dataclasses import dataclass

import xarray as xr

from experiments.catalogs import read_events, read_injections
from experiments.config import DataConfig
from experiments.errors import InputError
from orchestrator import InputFile, Task, TaskType


@dataclass(frozen=True)
class TableFile:
    """A file, and the columns to read from it."""

    file: InputFile
    columns: tuple[str, ...]


def input_file(key: str, path: str) -> InputFile:
    """The file that a config key names."""
    try:
        return InputFile.at(path)
    except OSError as error:
        raise InputError(f"{key}: cannot read {path}: {error.strerror}") from error


def _read_events(table: TableFile) -> xr.Dataset:
    return read_events(table.file.path, table.columns)


def _read_injections(table: TableFile) -> xr.Dataset:
    return read_injections(table.file.path, table.columns)


READ_EVENTS = TaskType("read_events", 1, _read_events)
READ_INJECTIONS = TaskType("read_injections", 2, _read_injections)


def reading_tasks(data: DataConfig, columns: tuple[str, ...]) -> tuple[Task, Task]:
    """The tasks that read the events and the injections."""
    if data.events is None or data.injections is None:
        missing = "data.events" if data.events is None else "data.injections"
        raise InputError(f"{missing} is missing: a fit needs both events and injections")
    columns = tuple(sorted(columns))
    return (
        READ_EVENTS(TableFile(input_file("data.events", data.events), columns)),
        READ_INJECTIONS(TableFile(input_file("data.injections", data.injections), columns)),
    )
