"""Tasks that read a user's files into the store. They import no JAX, so they start quickly."""

from dataclasses import dataclass

import xarray as xr

from experiments.catalogs import read_events, read_injections
from experiments.errors import InputError
from orchestrator import InputFile, TaskType


@dataclass(frozen=True)
class TableFile:
    """A file, and the columns to read from it."""

    file: InputFile
    columns: tuple[str, ...]

    @classmethod
    def named_by(cls, key: str, path: str, columns: tuple[str, ...]) -> "TableFile":
        """The file that a config key names."""
        try:
            return cls(InputFile.at(path), tuple(sorted(columns)))
        except OSError as error:
            raise InputError(f"{key}: cannot read {path}: {error.strerror}") from error


def _read_events(table: TableFile) -> xr.Dataset:
    return read_events(table.file.path, table.columns)


def _read_injections(table: TableFile) -> xr.Dataset:
    return read_injections(table.file.path, table.columns)


READ_EVENTS = TaskType("read_events", 1, _read_events)
READ_INJECTIONS = TaskType("read_injections", 1, _read_injections)
