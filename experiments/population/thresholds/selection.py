"""Which events and injections a fit holds.

Both statistics become a loudness, which must exceed a level: the SNR, or minus the FAR.
"""

from dataclasses import dataclass
from math import ceil, isfinite
from typing import Any

import numpy as np

from experiments.errors import InputError
from experiments.seeding import stream

#: Each statistic's sign in the loudness, its long name and its units.
STATISTICS = {"snr": (1, "observed network SNR", "1"), "far": (-1, "false-alarm rate", "yr-1")}

_MOST_THRESHOLDS = 200
# A catalog of at most this many events is fitted from the prior.
_SMALL_CATALOG = 64
# A subset's injections keep its selection variance this far below the whole catalog's.
_SUBSET_MARGIN = 20


@dataclass(frozen=True)
class Thresholds:
    """Values of a statistic, from the loosest to the strictest."""

    statistic: str
    values: tuple[float, ...]

    @classmethod
    def parse(cls, statistic: str, values: Any, key: str = "threshold.levels") -> "Thresholds":
        """Check and order a config's list."""
        if statistic not in STATISTICS:
            raise InputError(
                f"threshold.statistic is {statistic!r}; choose from {', '.join(STATISTICS)}"
            )
        if len(values) > _MOST_THRESHOLDS:
            raise InputError(f"{key} lists {len(values)} values; the limit is {_MOST_THRESHOLDS}")
        if not all(isfinite(value) and value > 0 for value in values):
            raise InputError(f"{key} must be finite and positive, got {list(values)}")
        return cls(statistic, tuple(sorted(set(values), reverse=STATISTICS[statistic][0] < 0)))

    @property
    def levels(self) -> list[float]:
        """The loudness at each threshold."""
        return [STATISTICS[self.statistic][0] * value for value in self.values]

    @property
    def dimension(self) -> str:
        """What a result calls the thresholds."""
        return f"{self.statistic}_threshold"

    def coordinate(self, dimension: str | None = None) -> tuple:
        """The values, as xarray takes them."""
        _, long_name, units = STATISTICS[self.statistic]
        attrs = {"long_name": f"threshold on the {long_name}", "units": units}
        return dimension or self.dimension, np.array(self.values), attrs

    def counts(self, loudness: np.ndarray, what: str) -> np.ndarray:
        """How many rows pass each threshold, which must be at least one."""
        counts = np.array([np.count_nonzero(loudness > level) for level in self.levels])
        if not counts.all():
            best = STATISTICS[self.statistic][0] * loudness.max()
            raise InputError(
                f"no {what} passes the threshold {self.values[counts.argmin()]:g}: the best "
                f"{self.statistic} is {best:.4g}. Shorten threshold.levels"
            )
        return counts


@dataclass(frozen=True)
class Subset:
    """One of the disjoint catalogs of `size` events into which a larger one is dealt."""

    size: int
    index: int
    seed: int


@dataclass(frozen=True)
class Selection:
    """The events and injections above a level of loudness, or a subset of them."""

    level: float
    subset: Subset | None = None

    def rows(
        self, events: np.ndarray, injections: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Which of each pass, given their loudness, and the share of the campaign that is used."""
        kept, found = events > self.level, injections > self.level
        if self.subset is None:
            return kept, found, 1.0
        size, index, seed = vars(self.subset).values()
        rng, share = stream(seed, "subsets"), min(_SUBSET_MARGIN * (size / kept.sum()) ** 2, 1.0)
        dealt = rng.permutation(np.flatnonzero(kept))[index * size : (index + 1) * size]
        found &= stream(seed, "subset injections", index).random(found.size) < share
        return np.isin(np.arange(kept.size), dealt), found, share


def ladder(loudness: np.ndarray, levels: list[float]) -> list[list[float]]:
    """The levels in rungs, from a small catalog to the largest, each about twice the last.

    A rung lists its loosest level first. Where `levels` leave a gap, one is added to bridge it.
    """
    ordered = np.sort(loudness)[::-1]
    rungs: list[list[float]] = []
    counts = {level: int(np.sum(loudness > level)) for level in levels}
    most = max(counts.values())
    while True:
        fewest = ceil(most / 2) if most > _SMALL_CATALOG else 0
        rung = sorted(level for level, count in counts.items() if fewest < count <= most)
        if not rung or counts[rung[0]] <= most / 2:
            rung.insert(0, float(np.nextafter(ordered[most - 1], -np.inf)))
        rungs.insert(0, rung)
        if not (most := fewest):
            return rungs
