"""Noise curves in text files: a column of frequencies, and one or more of spectra."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from experiments.catalogs.text import COMMENT
from experiments.errors import InputError, setting

# Spectra lie many powers of ten below this, and frequencies as many above it.
_LARGEST_SPECTRUM = 1e-12
# Published noise budgets are rounded to a few digits.
_BUDGET_TOLERANCE = 0.01


@dataclass(frozen=True)
class NoiseFile:
    """A text file that holds a noise curve.

    Attributes
    ----------
    path
        The file.
    spectrum
        "asd" if it holds amplitude spectral densities, and "psd" if it holds their squares.
    column
        The column of the spectrum, counted from 1. It is needed unless the file has only one
        spectrum, or is a noise budget in which one column is the sum of the others.
    """

    path: Path
    spectrum: str = "asd"
    column: int | None = None

    def as_power(self, values: np.ndarray) -> np.ndarray:
        """Turn values of the file into power spectral densities."""
        return values**2 if self.spectrum == "asd" else values


class SeveralSpectraError(InputError):
    """A file has several spectra, and it is not clear which is the detector's."""


def read_curve(file: NoiseFile) -> tuple[np.ndarray, np.ndarray]:
    """Read a noise curve. Comments, and any text above or beside the numbers, are skipped.

    Returns
    -------
    frequencies, values
        As the file has them, by rising frequency.

    Raises
    ------
    InputError
        If the file has no table of numbers, or its columns cannot be told apart.
    """
    path = file.path
    column = file.column
    table = _read_numbers(path)
    # Whichever comes first, frequencies are some twenty powers of ten above the spectra.
    sizes = np.median(np.nan_to_num(table, posinf=0), axis=0)
    axis = int(np.argmax(sizes))
    others = [index for index in range(table.shape[1]) if index != axis]
    if len(others) > 1 and sizes[others].max() > _LARGEST_SPECTRUM:
        raise InputError(
            f"{path}: columns {axis + 1} and {others[np.argmax(sizes[others])] + 1} could both be "
            "the frequency; keep only the frequency and the spectra"
        )
    if column is not None:
        if column - 1 not in others:
            raise InputError(
                f"{setting(NoiseFile, 'column')} asks for column {column} of {path}, but its "
                f"spectra are in {_listed(others)}"
            )
        chosen = column - 1
    elif len(others) == 1:
        chosen = others[0]
    else:
        totals = _totals(file.as_power(table[:, others]))
        if len(totals) != 1:
            raise SeveralSpectraError(
                f"{path} has a spectrum in each of {_listed(others)}, and no single one is the "
                f"sum of the others; choose one with {setting(NoiseFile, 'column')}"
            )
        chosen = others[totals[0]]
    frequencies, values = np.unique(table[:, [axis, chosen]], axis=0).T
    if not (np.diff(frequencies) > 0).all():
        raise InputError(f"{path}: each frequency must be a number, and appear once")
    return frequencies, values


def _listed(indices: list[int]) -> str:
    word = "column" if len(indices) == 1 else "columns"
    return f"{word} {', '.join(str(index + 1) for index in indices)}"


def _totals(powers: np.ndarray) -> list[int]:
    """Find the columns that are the sum of two or more others at every frequency.

    One column may stay out of the sum, as budgets often also list the standard quantum limit.
    """
    columns = range(powers.shape[1])
    totals = []
    for total in columns:
        for spare in columns:
            terms = [index for index in columns if index not in (total, spare)]
            summed = powers[:, terms].sum(axis=1)
            if len(terms) > 1 and np.allclose(summed, powers[:, total], _BUDGET_TOLERANCE, 0):
                totals.append(total)
                break
    return totals


def _fields(line: str) -> list[str]:
    """Split a line. Commas are decimal marks where something else separates the columns."""
    line = line.replace("\N{MINUS SIGN}", "-")
    fields = [field.strip(",\"'") for field in re.split(r"[;|\s]+|(?<=\"),", line)]
    if len(fields := [field for field in fields if field]) == 1:
        return [field.strip("\"'") for field in fields[0].split(",") if field]
    return [field.replace(",", ".") for field in fields]


def _read_numbers(path: Path) -> np.ndarray:
    """Read the file's table, shaped (row, column)."""
    rows: list[list[float]] = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not (fields := _fields(COMMENT.split(line)[0])):
            continue
        row = []
        for field in fields:
            with suppress(ValueError):
                row.append(float(field))
        # A title can hold numbers too, but none as small as a spectrum's.
        has_spectrum = len(row) > 1 and any(0 < value < _LARGEST_SPECTRUM for value in row)
        if not rows and len(row) < len(fields) and not has_spectrum:
            continue
        if len(row) < 2 or (rows and len(row) != len(rows[0])):
            expected = f"{len(rows[0])} numbers, as above" if rows else "a frequency and a value"
            raise InputError(f"{path}, line {number}: expected {expected}, got {line[:60]!r}")
        rows.append(row)
    if len(rows) < 2:
        raise InputError(f"{path} has no table of frequencies and values in UTF-8 text")
    return np.array(rows)
