"""Which events a file holds, as far as can be told without reading their samples."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import h5py

from experiments.catalogs.file_tables import (
    MASS_NAMES,
    STATISTIC_NAMES,
    TIME_NAMES,
    FileTable,
    has_masses,
    member,
)
from experiments.catalogs.files import format_suffix, opened
from experiments.catalogs.names import name_in
from experiments.catalogs.pe_files import holds_analyses
from experiments.catalogs.plain import PRIOR_NAMES
from experiments.catalogs.text import EVENT_NAMES, Header

#: What a plain table may call each event's time and statistics.
RECORD_NAMES = {
    "time": TIME_NAMES,
    "snr": STATISTIC_NAMES["snr"],
    "far": (*STATISTIC_NAMES["far"], "ifar"),
}


@dataclass(frozen=True)
class Contents:
    """What a file holds.

    Attributes
    ----------
    layout
        A PE result, `(event, sample)` arrays, another plain table, or nothing that is known.
    events
        Their names, or None if a column of the samples holds them.
    records
        Which of the `RECORD_NAMES` a plain table has columns for.
    """

    layout: Literal["pe", "stack", "table", "unknown"]
    events: tuple[str, ...] | None
    records: tuple[str, ...] = ()


def event_name(path: Path) -> str:
    """What the event in a file of its own is called."""
    stem = Path(path.name.removesuffix(".gz")).stem
    return name_in(path.name) or stem.removesuffix("_result")


def contents_of(path: Path) -> Contents:
    """Look at a file's header or its HDF5 names. One that cannot be opened is an InputError."""
    own = (event_name(path),)
    with opened(path) as file:
        if file is None:
            if format_suffix(path) == ".json":
                return Contents("pe", own)
            header = Header.find(path, has_masses)
            return _of_tables({own[0]: header.names if header else []})
        if holds_analyses(file):
            return Contents("pe", own)
        root = FileTable.of_hdf5(file)
        if groups := event_groups(file):
            if holds_injections(root):
                return Contents("unknown", own)
            tables = {name: _column_names(group) for name, group in groups.items()}
        elif (names := stack_names(file)) is not None:
            return Contents("stack", tuple(names), _records(root.columns))
        else:
            tables = {own[0]: _column_names(file)}
        contents = _of_tables(tables)
        return Contents("unknown", own) if contents.layout == "unknown" else contents


def _column_names(item: h5py.Group | h5py.Dataset) -> list[str]:
    """Those of `FileTable.of_hdf5`, without opening each of thousands of datasets."""
    columns = item if isinstance(item, h5py.Group) else item.dtype.names
    return [name.lower() for name in (*columns, *item.attrs)]


def _of_tables(tables: dict[str, list[str]]) -> Contents:
    """From the column names of each table, by the name that its event has by default."""
    names = {name for columns in tables.values() for name in columns}
    if not has_masses(names) or "total_generated" in names:
        return Contents("unknown", tuple(tables))
    return Contents("table", None if event_column(names) else tuple(tables), _records(names))


def _records(columns: Collection[str]) -> tuple[str, ...]:
    return tuple(key for key, names in RECORD_NAMES.items() if not set(names).isdisjoint(columns))


def holds_injections(file_table: FileTable) -> bool:
    """Whether a table is one of injections, and so not of events."""
    return (
        bool(file_table.first(["total_generated"]))
        or {"total", "time"} <= file_table.columns.keys()
    )


def event_column(columns: Collection[str]) -> str | None:
    """The column that names each row's event, if there is one."""
    return next((name for name in EVENT_NAMES if name in columns), None)


def event_groups(file: h5py.File) -> dict[str, h5py.Group | h5py.Dataset]:
    """The groups and compound datasets of a file whose root has no columns of its own."""
    datasets = [name.lower() for name, item in file.items() if isinstance(item, h5py.Dataset)]
    if not {*PRIOR_NAMES, *MASS_NAMES}.isdisjoint(datasets):
        return {}
    items = {name: member(file, name) for name in file}
    return {k: v for k, v in items.items() if isinstance(v, h5py.Group) or v.dtype.names}


def stack_names(file: h5py.File) -> list[str] | None:
    """The events of `(event, sample)` arrays, by name or else by row; None for other layouts."""
    items = {name.lower(): item for name, item in file.items() if isinstance(item, h5py.Dataset)}
    first = next((items[name] for name in (*PRIOR_NAMES, *MASS_NAMES) if name in items), None)
    if first is None or first.ndim < 2:
        return None
    # Under the other names, numbers are only an index.
    texts = [name for name, item in items.items() if item.dtype.kind in "SO"]
    key = "name" if "name" in items else event_column(texts)
    if key := key or next((name for name in ("names", "events") if name in texts), None):
        return FileTable.of_hdf5(file).words(key)
    return list(map(str, range(len(first))))
