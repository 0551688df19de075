"""Opening a user's file, and saying why when it cannot be opened."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import h5py

from experiments.errors import InputError

HDF5_SUFFIXES = (".h5", ".hdf", ".hdf5")

#: How files of other formats start. Each is refused by its name.
_OTHER_FORMATS = {
    (b"CDF\x01", b"CDF\x02", b"CDF\x05"): "NetCDF-3, not HDF5",
    (b"\x0e\x03\x13\x01",): "HDF4, not HDF5",
    (b"\x1f\x8b",): "compressed with gzip, which is read only as .json.gz or as text; unpack it",
    (b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "compressed; unpack it",
    (b"PK\x03\x04",): "a zip archive (as .npz and .xlsx files are), not HDF5 or text",
    (b"\x93NUMPY",): "a NumPy array, not HDF5 or text",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a pickle, which is never loaded",
    (b"PAR1",): "a Parquet table, not HDF5 or text",
    (b"SIMPLE  =",): "a FITS file, not HDF5 or text",
    (b"version https://git-lfs",): "a Git LFS pointer; fetch the file with git lfs pull",
    (b"<!DOCTYPE html", b"<!doctype html", b"<html"): "a web page; download the file again",
}


def format_suffix(path: Path) -> str:
    """A file's suffix in lower case, before any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_text(path: Path) -> TextIO:
    """A text file in UTF-8, which is compressed if its name ends in `.gz`."""
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig", errors="replace")
    return path.open(encoding="utf-8-sig", errors="replace")


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Put a file's name on whatever goes wrong in reading it."""
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        # An error of the system has a number, and says nothing about the file's content.
        hint = "" if getattr(error, "errno", None) else "; it may be truncated"
        raise InputError(f"{path} cannot be read{hint}: {error}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


@contextmanager
def opened(path: str | Path) -> Iterator[h5py.File | None]:
    """The file if it is HDF5, as its content or its suffix says, and otherwise None.

    Errors within the block get the file's name.
    """
    path = Path(path)
    with naming(path):
        if not h5py.is_hdf5(path):
            _refuse_other_formats(path)
            if path.suffix.lower() not in HDF5_SUFFIXES:
                yield None
                return
        with _hdf5(path) as file:
            yield file


def _hdf5(path: Path) -> h5py.File:
    """Many cluster file systems refuse locks. A file that changes is caught by its hash."""
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        if "locking" not in str(error):
            raise
        # This process holds the file open already, as a notebook may, and HDF5 shares its lock.
        return h5py.File(path, "r")


def _refuse_other_formats(path: Path) -> None:
    if path.suffix.lower() == ".gz" and format_suffix(path) not in (*HDF5_SUFFIXES, ".tar"):
        return
    with path.open("rb") as file:
        start = file.read(32)
    if not start:
        raise InputError("it is empty")
    for signatures, description in _OTHER_FORMATS.items():
        if start.startswith(signatures):
            raise InputError(f"it is {description}")
