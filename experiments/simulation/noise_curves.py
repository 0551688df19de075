"""Noise spectra, from PyCBC by name or from a user's two-column file."""

import re
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from experiments.catalogs.text import COMMENT
from experiments.errors import InputError

# The best sensitivity of any ground-based detector, past or planned, lies well inside this.
_PLAUSIBLE_ASD = (1e-27, 1e-17)


def named_psd(name: str, frequencies: np.ndarray) -> np.ndarray:
    """One of PyCBC's analytic spectra, on a uniform grid of frequencies."""
    import pycbc.psd

    if name not in (known := pycbc.psd.get_psd_model_list()):
        close = (
            ", ".join(get_close_matches(name, known, 5, 0.3)) or "pycbc.psd.get_psd_model_list()"
        )
        raise InputError(
            f"PyCBC has no noise curve {name!r} (see {close}); for a file, use detectors=o4_files"
        )
    step = frequencies[1] - frequencies[0]
    rows = np.rint(frequencies / step).astype(int)
    # LAL leaves the last bin empty.
    psd = pycbc.psd.from_string(name, int(rows[-1]) + 3, step, frequencies[0] - step).numpy()[rows]
    if not (covered := np.isfinite(psd) & (psd > 0)).all():
        raise InputError(
            f"noise curve {name} does not cover {frequencies[~covered][0]:g} Hz, which is inside "
            "the band; change waveform.f_low or waveform.f_high"
        )
    return psd


def file_psd(path: Path, is_amplitude: bool, frequencies: np.ndarray) -> np.ndarray:
    """A file's spectrum as a PSD, interpolated in the logarithms of both columns."""
    listed, values = _read_columns(path)
    if listed[0] > frequencies[0] or listed[-1] < frequencies[-1]:
        raise InputError(
            f"{path} covers {listed[0]:g} to {listed[-1]:g} Hz, but the band is {frequencies[0]:g} "
            f"to {frequencies[-1]:g} Hz; change the file, waveform.f_low or waveform.f_high"
        )
    rows = slice(
        np.searchsorted(listed, frequencies[0], side="right") - 1,
        np.searchsorted(listed, frequencies[-1]) + 1,
    )
    listed, values = listed[rows], values[rows]
    if not (good := np.isfinite(values) & (values > 0) & (listed > 0)).all():
        raise InputError(
            f"{path} has the value {values[~good][0]} at {listed[~good][0]:g} Hz; across the band "
            "it must be positive and finite"
        )
    psd = values**2 if is_amplitude else values
    if not _PLAUSIBLE_ASD[0] < np.sqrt(psd.min()) < _PLAUSIBLE_ASD[1]:
        given, other = ("asd", "psd") if is_amplitude else ("psd", "asd")
        raise InputError(
            f"{path} is read with detectors.source={given}, "
            f"but its smallest value is {values.min():.1e}. An ASD reaches about 1e-23 and a PSD "
            f"1e-46; did you mean detectors.source={other}?"
        )
    return np.exp(np.interp(np.log(frequencies), np.log(listed), np.log(psd)))


def _fields(line: str) -> list[str]:
    """A line's values. Commas are decimal marks where something else separates the columns."""
    line = line.replace("\N{MINUS SIGN}", "-")
    fields = [field.strip(",\"'") for field in re.split(r"[;|\s]+|(?<=\"),", line)]
    if len(fields := [field for field in fields if field]) == 1:
        return [field.strip("\"'") for field in fields[0].split(",") if field]
    return [field.replace(",", ".") for field in fields]


def _read_columns(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies, rising, and values. Comments and any text above or beside them are skipped."""
    rows: list[list[float]] = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not (fields := _fields(COMMENT.split(line)[0])):
            continue
        row = []
        for field in fields:
            with suppress(ValueError):
                row.append(float(field))
        # A title can hold numbers too, but none as small as a spectrum's.
        if not rows and len(row) < len(fields) and not (len(row) > 1 and 0 < min(row) < 1e-12):
            continue
        if len(row) != 2:
            raise InputError(
                f"{path}, line {number}: expected a frequency and one value, got {line[:60]!r}"
            )
        rows.append(row)
    if len(rows) < 2:
        raise InputError(f"{path} has no table of just two numeric columns in UTF-8 text")
    # Whichever comes first, frequencies are some twenty powers of ten above the spectrum.
    order = np.argsort(-np.nanmedian(rows, axis=0))
    table = np.unique(np.array(rows)[:, order], axis=0)
    if not (np.diff(table[:, 0]) > 0).all():
        raise InputError(f"{path}: each frequency must be a number, and appear once")
    return table[:, 0], table[:, 1]
