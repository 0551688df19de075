"""Noise spectra on a band, from LAL by name or from a user's file. Neither is extrapolated."""

import re
from difflib import get_close_matches

import numpy as np

from experiments.errors import InputError, setting
from experiments.simulation.curve_files import NoiseFile, read_curve
from experiments.simulation.waveforms import Waveform

# The best sensitivity of any ground-based detector, past or planned, lies well inside this.
_PLAUSIBLE_ASD = (1e-27, 1e-17)
# The relative rounding error of a frequency that is written with six digits.
_ROUNDING = 1e-5

_PREFIX = "SimNoisePSD"
# These functions of LAL take other arguments than a spectrum's.
_NOT_CURVES = ("", "FromFile", "MirrorTherm", "Quantum", "Seismic", "Shot", "SuspTherm")
# The first and last frequency of LAL's tables, by a pattern of their names. LAL does not report
# them, and continues a table along its end rows, which can give an ASD of 1e-46 at 5 Hz.
_TABLE_RANGES = {
    r"aLIGO.*GWINC": (9.0, 8192.0),
    r"aLIGO.*P1200087": (9.0, 8000.0),
    r"AdV.*P1200087": (10.0, 10000.0),
    r".*P1600143": (5.0, 5000.0),
    r"KAGRA.*T1600593": (1.0023052, 10000.0),
    r"aLIGO.*T180004[24]": (5.0, 5000.0),
    r".*KAGRA\d+MpcT1800545": (1.0, 10000.0),
    r".*AdVO4IntermediateT1800545": (5.0, 5000.0),
    r".*AdV(O3Low|O4)T1800545": (10.0, 10000.0),
    r".*aLIGO140MpcT1800545": (10.25, 5000.0),
    r".*aLIGO(175Mpc|O3Low)T1800545": (9.0, 4995.378),
}
# LAL documents its formulas for Advanced LIGO as valid above this, as they lack seismic noise.
_LOWEST_OF_ALIGO_FORMULAS = 9.0


class UnknownCurveError(InputError):
    """A noise curve cannot be had from LAL by its name, though a file could give it."""


def curve_names() -> list[str]:
    """List the names of LAL's noise curves, which PyCBC uses too."""
    import lalsimulation

    names = [name.removeprefix(_PREFIX) for name in dir(lalsimulation) if name.startswith(_PREFIX)]
    return [name for name in names if name not in _NOT_CURVES and not name.endswith("Ptr")]


def named_psd(name: str, frequencies: np.ndarray) -> np.ndarray:
    """Compute one of LAL's power spectral densities.

    Parameters
    ----------
    name
        One of `curve_names`.
    frequencies
        A uniform grid, as `band` gives.

    Raises
    ------
    InputError
        If LAL has no such curve, or it does not cover the frequencies with a detector's noise.
    """
    import lal
    import lalsimulation

    if name not in (known := curve_names()):
        close = [each for each in known if name.lower() in each.lower()]
        close = close or get_close_matches(name, known, 5, 0.3) or known
        raise UnknownCurveError(f"LAL has no noise curve {name!r} (see {', '.join(close)})")
    step = frequencies[1] - frequencies[0]
    rows = np.rint(frequencies / step).astype(int)
    # LAL leaves the last bin empty.
    series = lal.CreateREAL8FrequencySeries(
        name, 0, 0, step, lal.DimensionlessUnit, int(rows[-1]) + 3
    )
    if formula := getattr(lalsimulation, f"{_PREFIX}{name}Ptr", None):
        lowest = _LOWEST_OF_ALIGO_FORMULAS if name.startswith("aLIGO") else 0
        _require_cover(f"noise curve {name}", lowest, np.inf, frequencies)
        lalsimulation.SimNoisePSD(series, 0, formula)
    else:
        _require_cover(f"noise curve {name}", *_table_range(name), frequencies)
        getattr(lalsimulation, _PREFIX + name)(series, frequencies[0] - step)
    psd = series.data.data[rows]
    if not (usable := np.isfinite(psd) & (psd > _PLAUSIBLE_ASD[0] ** 2)).all():
        raise InputError(
            f"noise curve {name} is no detector's whole noise: its ASD is "
            f"{np.sqrt(psd[~usable][0]):.1e} at {frequencies[~usable][0]:g} Hz"
        )
    return psd


def file_psd(file: NoiseFile, frequencies: np.ndarray) -> np.ndarray:
    """Interpolate a file's power spectral density to rising frequencies, in the logarithms.

    Raises
    ------
    InputError
        If the file is unreadable, does not cover the frequencies with positive values, or seems
        to hold the other kind of spectrum.
    """
    path = file.path
    listed, values = read_curve(file)
    _require_cover(str(path), listed[0], listed[-1], frequencies)
    rows = slice(
        np.searchsorted(listed, frequencies[0] * (1 + _ROUNDING), side="right") - 1,
        np.searchsorted(listed, frequencies[-1] * (1 - _ROUNDING)) + 1,
    )
    listed = listed[rows]
    values = values[rows]
    if not (good := np.isfinite(values) & (values > 0) & (listed > 0)).all():
        raise InputError(
            f"{path} has the value {values[~good][0]} at {listed[~good][0]:g} Hz; across the band "
            "it must be positive and finite"
        )
    psd = file.as_power(values)
    if not _PLAUSIBLE_ASD[0] < np.sqrt(psd.min()) < _PLAUSIBLE_ASD[1]:
        name = setting(NoiseFile, "spectrum")
        other = "psd" if file.spectrum == "asd" else "asd"
        raise InputError(
            f"{path} is read with {name}={file.spectrum}, but its smallest value is "
            f"{values.min():.1e}. An ASD reaches about 1e-23 and a PSD 1e-46; did you mean "
            f"{name}={other}?"
        )
    return np.exp(np.interp(np.log(frequencies), np.log(listed), np.log(psd)))


def _table_range(name: str) -> tuple[float, float]:
    for pattern, ends in _TABLE_RANGES.items():
        if re.fullmatch(pattern, name):
            return ends
    raise UnknownCurveError(f"the frequencies that LAL's noise curve {name} covers are not known")


def _require_cover(curve: str, lowest: float, highest: float, frequencies: np.ndarray) -> None:
    if lowest > frequencies[0] * (1 + _ROUNDING):
        remedy = f"raise {setting(Waveform, 'f_low')} to {lowest:g}"
    elif highest < frequencies[-1] * (1 - _ROUNDING):
        remedy = f"lower {setting(Waveform, 'f_high')} to {highest:g}"
    else:
        return
    raise InputError(
        f"{curve} covers {lowest:g} to {highest:g} Hz, but the band is {frequencies[0]:g} to "
        f"{frequencies[-1]:g} Hz; {remedy}, or use another curve"
    )
