"""Named columns and attributes, whether they lie in HDF5, JSON or text. Each is read on demand."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from experiments.catalogs.source_parameters import BUILT_IN
from experiments.catalogs.text import TextTable, number_of
from experiments.errors import InputError

#: What a column of GPS times may be called, in order of preference.
TIME_NAMES = ("geocent_time", "gps", "gps_time", "time_geocenter")
#: What each observed statistic's column may be called.
STATISTIC_NAMES = {
    "snr": ("snr", "observed_snr", "network_matched_filter_snr"),
    "far": ("far", "far_per_yr"),
}
#: Every table of sources has one of these.
MASS_NAMES = BUILT_IN["mass_1"].spellings


class _Fields:
    """A compound dataset. Its rows lie whole on disk, so any read passes over all of it."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        self._dataset = dataset
        self._loaded: dict[str, np.ndarray] = {}

    def load(self, names: Iterable[str]) -> None:
        wanted = set(names)
        fields = [name for name in self._dataset.dtype.names if name.lower() in wanted]
        if fields := [name for name in fields if name not in self._loaded]:
            rows = self._dataset.fields(fields)[()]
            self._loaded |= {name: rows[name] for name in fields}

    def read(self, name: str) -> np.ndarray:
        self.load([name.lower()])
        return self._loaded[name]


@dataclass(frozen=True)
class FileTable:
    """A table in a file, whose columns are read when they are needed.

    Attributes
    ----------
    columns
        A function that reads each column, by its name in lower case.
    attrs
        The table's attributes, by their names in lower case.
    texts
        For a text table, a function that gives a column's cells as they are written.
    preload
        It takes the names of columns that will be needed, and reads them in one pass where that is
        quicker than one by one.
    """

    columns: Mapping[str, Callable[[], Any]]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    texts: Callable[[str], Sequence[str]] | None = None
    preload: Callable[[Iterable[str]], None] = lambda names: None

    @classmethod
    def of_hdf5(cls, item: h5py.Group | h5py.Dataset) -> "FileTable":
        """A group's datasets, or the fields of a compound dataset."""
        attrs = {key.lower(): value for key, value in item.attrs.items()}
        if isinstance(item, h5py.Dataset):
            fields = _Fields(item)
            readers = {name: partial(fields.read, name) for name in item.dtype.names or ()}
            return cls(_lowered(readers), attrs, preload=fields.load)
        # A broken link counts as a column, or an optional one would go missing unnoticed.
        names = [name for name, member in item.items() if not isinstance(member, h5py.Group)]
        return cls(_lowered({name: partial(_dataset, item, name) for name in names}), attrs)

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, Any]) -> "FileTable":
        """Columns that are in memory."""
        return cls(_lowered({name: partial(np.asarray, array) for name, array in arrays.items()}))

    @classmethod
    def of_text(cls, path: Path) -> "FileTable":
        """A table of sources in a text file."""
        if (table := TextTable.read(path, has_masses)) is None:
            raise InputError(
                "it is neither HDF5 nor a table in UTF-8 text with a header that has mass_1"
            )
        statistics = *STATISTIC_NAMES["snr"], *STATISTIC_NAMES["far"], "ifar"
        readers = {name: partial(table.numbers, name, name in statistics) for name in table.columns}
        return cls(readers, {}, table.cells)

    def first(self, names: Sequence[str]) -> str | None:
        """The first of the names that a column or an attribute has."""
        return next((name for name in names if name in self.columns or name in self.attrs), None)

    def numbers(self, *names: str) -> np.ndarray:
        """The column or attribute that has the first of the names, in float64."""
        if (name := self.first(names)) is None:
            found = ", ".join(list(self.columns)[:40]) or "nothing"
            raise InputError(f"missing column {names[0]} (found: {found})")
        values = np.asarray(self.columns[name]() if name in self.columns else self.attrs[name])
        if values.dtype.kind not in "fiub":
            raise InputError(f"column {name} holds {values.dtype} values, not real numbers")
        if name in TIME_NAMES and values.dtype.kind == "f" and values.dtype.itemsize < 8:
            raise InputError(f"{name} is in float32, where GPS times are good to only 128 s")
        return values.astype(float)

    def numbers_or_nan(self, *names: str) -> np.ndarray:
        """Like `numbers`, with NaN for each cell, or else the column, that is unusable."""
        with suppress(InputError):
            return self.numbers(*names)
        if not (self.texts and (name := self.first(names))):
            return np.array(np.nan)
        cells = self.texts(name)
        known = dict.fromkeys(cells, np.nan)
        for cell in known:
            with suppress(InputError):
                known[cell] = number_of(cell, name)
        return np.array([known[cell] for cell in cells])

    def words(self, name: str) -> list[str]:
        """A column of text."""
        if self.texts:
            return list(self.texts(name))
        return list(map(text_of, np.ravel(self.columns[name]())))

    def times(self) -> np.ndarray | None:
        """The GPS times, if there are any."""
        if not (name := self.first(TIME_NAMES)):
            return None
        if not ((times := self.numbers(name)).size and np.isfinite(times).all()):
            raise InputError(f"{name} must hold finite GPS times in seconds")
        return times


def has_masses(names: Iterable[str]) -> bool:
    """Whether columns in lower case are those of a table of sources."""
    return any(name in MASS_NAMES for name in names)


def member(group: h5py.Group, name: str) -> h5py.Group | h5py.Dataset:
    """A member of a group. A link that leads nowhere is an InputError."""
    if (item := group.get(name)) is None:
        link = group.get(name, getlink=True)
        raise InputError(
            f"{name} is a link to {getattr(link, 'filename', link.path)}, where it cannot be found"
        )
    return item


def _dataset(group: h5py.Group, name: str) -> np.ndarray:
    return member(group, name)[()]


def _lowered(readers: Mapping[str, Any]) -> dict[str, Any]:
    lowered: dict[str, Any] = {}
    for name, reader in readers.items():
        if name.lower() in lowered:
            raise InputError(f"two columns are named {name!r} but for letter case; remove one")
        lowered[name.lower()] = reader
    return lowered


def text_of(value: object) -> str:
    """HDF5's bytes, or anything else, as text."""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
