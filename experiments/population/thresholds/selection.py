"""Which events and injections a fit holds.

Both statistics become a loudness, which must exceed a level: the SNR, or minus the FAR.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import NamedTuple

import numpy as np
import xarray as xr

from experiments.catalogs.schema import detection_statistic
from experiments.errors import InputError, setting
from experiments.seeding import stream


class _Statistic(NamedTuple):
    sign: int
    long_name: str
    units: str


_STATISTICS = {
    "snr": _Statistic(1, "observed network SNR", "1"),
    "far": _Statistic(-1, "false-alarm rate", "yr-1"),
}
_MOST_THRESHOLDS = 200
# A subset's injections keep its selection variance this far below the whole catalog's.
_SUBSET_MARGIN = 20


class Loudness(NamedTuple):
    """The loudness of each of a catalog's `events`, and of each of its found `injections`."""

    events: np.ndarray
    injections: np.ndarray


def loudness_of(table: xr.Dataset, statistic: str) -> np.ndarray:
    """Give the loudness of each event of a catalog, or of each injection of a set.

    Parameters
    ----------
    table, statistic
        As for `experiments.catalogs.schema.detection_statistic`.
    """
    return _STATISTICS[statistic].sign * detection_statistic(table, statistic)


@dataclass(frozen=True)
class Thresholds:
    """The thresholds of a study.

    Attributes
    ----------
    statistic
        "snr" or "far".
    values
        The thresholds on it, from the loosest to the strictest.
    """

    statistic: str
    values: tuple[float, ...]

    @classmethod
    def parse(cls, statistic: str, values: Sequence[float], key: str = "") -> "Thresholds":
        """Check a list of thresholds, and put it in order.

        Parameters
        ----------
        statistic, values
            The statistic, and the thresholds on it in any order.
        key
            What messages call the list, if it is not the study's main one.

        Raises
        ------
        InputError
            For another statistic, too many values, or one that is not positive.
        """
        key = key or setting(cls, "values")
        if statistic not in _STATISTICS:
            choices = ", ".join(_STATISTICS)
            raise InputError(f"{setting(cls, 'statistic')} is {statistic!r}; choose from {choices}")
        if len(values) > _MOST_THRESHOLDS:
            raise InputError(f"{key} lists {len(values)} values; the limit is {_MOST_THRESHOLDS}")
        if not all(isfinite(value) and value > 0 for value in values):
            raise InputError(f"{key} must be finite and positive, got {list(values)}")
        return cls(statistic, tuple(sorted(set(values), reverse=_STATISTICS[statistic].sign < 0)))

    @property
    def levels(self) -> list[float]:
        """The loudness at each threshold."""
        return [_STATISTICS[self.statistic].sign * value for value in self.values]

    @property
    def dimension(self) -> str:
        """What a result calls the thresholds."""
        return f"{self.statistic}_threshold"

    def coordinate(self, dimension: str | None = None) -> tuple:
        """Give the values as an xarray coordinate, along their own `dimension` or another."""
        _, long_name, units = _STATISTICS[self.statistic]
        attrs = {"long_name": f"threshold on the {long_name}", "units": units}
        return dimension or self.dimension, np.array(self.values), attrs

    def counts(self, loudness: np.ndarray, what: str) -> np.ndarray:
        """Count the rows that pass each threshold.

        Parameters
        ----------
        loudness
            That of each row.
        what
            What a row is, for the message.

        Raises
        ------
        InputError
            If none passes a threshold.
        """
        counts = np.array([np.count_nonzero(loudness > level) for level in self.levels])
        if not counts.all():
            best = _STATISTICS[self.statistic].sign * loudness.max()
            raise InputError(
                f"no {what} passes the threshold {self.values[counts.argmin()]:g}: the best "
                f"{self.statistic} is {best:.4g}. Shorten {setting(Thresholds, 'values')}"
            )
        return counts


@dataclass(frozen=True)
class Subset:
    """One of the disjoint catalogs into which a larger one is divided at random.

    Attributes
    ----------
    size
        The number of events in each.
    index
        Which of them this is.
    seed
        The seed of the division.
    """

    size: int
    index: int
    seed: int


@dataclass(frozen=True)
class Selection:
    """The events and injections above a level of loudness, or a subset of them.

    Attributes
    ----------
    statistic, level
        "snr" or "far", and the loudness that a row must exceed.
    subset
        Which subset, if any.
    """

    statistic: str
    level: float
    subset: Subset | None = None

    def rows(self, loudness: Loudness) -> tuple[np.ndarray, np.ndarray, float]:
        """Choose the rows of a catalog, given their loudness.

        Returns
        -------
        kept, found
            numpy.ndarray: A boolean for each event, and for each injection.
        share
            float: The share of the injection campaign that is used. The selection variance goes as
            the square of the number of events, so a subset needs few injections.
        """
        kept = loudness.events > self.level
        found = loudness.injections > self.level
        if self.subset is None:
            return kept, found, 1.0
        subset = self.subset
        share = min(_SUBSET_MARGIN * (subset.size / kept.sum()) ** 2, 1.0)
        shuffled = stream(subset.seed, "subsets").permutation(np.flatnonzero(kept))
        chosen = shuffled[subset.index * subset.size :][: subset.size]
        found &= stream(subset.seed, "subset injections", subset.index).random(found.size) < share
        return np.isin(np.arange(kept.size), chosen), found, share
