"""Named columns and attributes, whether they lie in HDF5, JSON or text. Each is read on demand."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from experiments.catalogs.text import TextTable
from experiments.errors import InputError

#: What a column of GPS times may be called, in order of preference.
TIME_NAMES = ("geocent_time", "gps", "gps_time", "time_geocenter")
#: What each observed statistic's column may be called.
STATISTIC_NAMES = {
    "snr": ("snr", "observed_snr", "network_matched_filter_snr"),
    "far": ("far", "far_per_yr"),
}
#: A text table's header has one of these.
_MASS_NAMES = {"mass_1", "mass_1_source", "mass1_source", "m1_source"}


@dataclass(frozen=True)
class Sheet:
    """Readers of columns, and attributes, by their names in lower case."""

    columns: Mapping[str, Callable[[], Any]]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    texts: Callable[[str], Sequence[str]] | None = None

    @classmethod
    def of_hdf5(cls, item: h5py.Group | h5py.Dataset) -> "Sheet":
        """A group's datasets, or the fields of a compound dataset."""
        if isinstance(item, h5py.Dataset):
            readers = {name: partial(item.__getitem__, name) for name in item.dtype.names or ()}
        else:
            datasets = (pair for pair in item.items() if isinstance(pair[1], h5py.Dataset))
            readers = {name: partial(dataset.__getitem__, ()) for name, dataset in datasets}
        return cls(_lowered(readers), {key.lower(): value for key, value in item.attrs.items()})

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, Any]) -> "Sheet":
        """Columns that are in memory."""
        return cls(_lowered({name: partial(np.asarray, array) for name, array in arrays.items()}))

    @classmethod
    def of_text(cls, path: Path) -> "Sheet":
        """A table of sources in a text file."""
        if (table := TextTable.read(path, lambda names: not _MASS_NAMES.isdisjoint(names))) is None:
            raise InputError(
                "it is neither HDF5 nor a table in UTF-8 text with a header that has mass_1"
            )
        return cls({name: partial(table.numbers, name) for name in table.columns}, {}, table.cells)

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


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Put a file's name on whatever goes wrong in reading it."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be read; it may be truncated: {error}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


@contextmanager
def opened(path: str | Path) -> Iterator[h5py.File | None]:
    """The file if it is HDF5, as its content or its suffix says. Errors get its name."""
    with naming(path):
        if h5py.is_hdf5(path) or Path(path).suffix.lower() in (".h5", ".hdf", ".hdf5"):
            with h5py.File(path, "r") as file:
                yield file
        else:
            yield None
