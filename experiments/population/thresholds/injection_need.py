"""How many injections keep the selection variance below a limit: Sec. IV.2 of arXiv:2510.06220."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr

from experiments.errors import InputError
from experiments.labels import Glossary, labelled
from experiments.models.components.base import Values
from experiments.models.model import Model
from experiments.population.estimate import ln_sample_weights
from experiments.population.thresholds.selection import Loudness, Thresholds
from experiments.seeding import stream

#: The limits on the variance of ln L for which the need is found.
LIMITS = (1.0, 4.0)
#: The share of injections that a search must filter, as the paper found it.
FILTERED_SHARE = 0.4

# Weights within 5% of each other are resampled as one, down to a small share of the largest.
_BINS = 190
_LIGHTEST = 1e-4
# The bisection stops at this relative width.
_PRECISION = 0.005
# Equations 12 and 13: 40 s of data for a filtered injection, and a CPU-minute for 4096 s.
_CPU_DAYS_PER_FILTERED = 40 / 4096 / 1440
_GLOSSARY: Glossary = {
    "event_count": "events that pass the threshold",
    "found_injections": "injections that pass the threshold",
    "total_generated": "injections made, found or not",
    "min_injections": "fewest injections whose selection variance never exceeds the limit",
    "min_injections_extrapolated": "whether min_injections exceeds total_generated",
    "min_injections_exponent": "power of the threshold that min_injections follows",
    "min_injections_fit": "the power law fitted to min_injections",
    "event_exponent": "power of the threshold that event_count follows, -a",
    "injection_exponent": "power of the threshold that found_injections follows, -b",
    "predicted_exponent": "b - 2a, the power that min_injections should follow",
    "search_cost": ("CPU time for a search pipeline to filter min_injections", "d"),
}


@dataclass(frozen=True)
class InjectionNeed:
    """The search for the fewest injections at each threshold.

    Attributes
    ----------
    model, thresholds
        The population model, and the thresholds.
    resamplings, seed
        The number of bootstraps of the campaign whose worst variance counts, and their seed.
    """

    model: Model
    thresholds: Thresholds
    resamplings: int
    seed: int

    def table(
        self,
        point: Values,
        injections: xr.Dataset,
        loudness: Loudness,
        filtered_share: float,
    ) -> xr.Dataset:
        """Find the injections that each threshold needs.

        Parameters
        ----------
        point
            The hyperparameters at which the variance is found.
        injections, loudness
            The found injections, and the loudness of the events and of those.
        filtered_share
            The share of injections that a search would have to filter, for its cost.

        Returns
        -------
        xarray.Dataset
            The counts, the needs, and the power laws that they follow.

        Raises
        ------
        InputError
            If no event, or no injection inside the population, passes a threshold.
        """
        thresholds = self.thresholds
        total = injections.attrs["total_generated"]
        columns = {name: injections[name].values for name in self.model.columns}
        weights = self.model.density(columns, point) * np.exp(ln_sample_weights(injections))
        events = thresholds.counts(loudness.events, "event")
        found = thresholds.counts(loudness.injections, "injection")
        least = []
        for value, level, count in zip(thresholds.values, thresholds.levels, events, strict=True):
            if not (own := weights[loudness.injections > level]).any():
                raise InputError(
                    f"no injection above the threshold {value:g} lies in the population"
                )
            worst = worst_variance(own, total, self.resamplings, self.seed)
            expected = total * np.sum(own**2) / own.sum() ** 2 - 1
            least.append([fewest(worst, v / count**2, expected * count**2 / v) for v in LIMITS])
        needed = np.array(least)
        values = np.array(thresholds.values)
        exponents, fitted = _power_law(values, needed)
        (a, b), _ = _power_law(values, np.column_stack([events, found]))
        dims = thresholds.dimension, "variance_limit"
        variables = {
            "event_count": (dims[0], events),
            "found_injections": (dims[0], found),
            "total_generated": total,
            "min_injections": (dims, needed),
            "min_injections_extrapolated": (dims, needed > total),
            "min_injections_exponent": (dims[1], exponents),
            "min_injections_fit": (dims, fitted),
            "event_exponent": a,
            "injection_exponent": b,
            "predicted_exponent": 2 * a - b,
            "search_cost": (dims, needed * filtered_share * _CPU_DAYS_PER_FILTERED),
        }
        coords = {dims[0]: thresholds.coordinate(), dims[1]: list(LIMITS)}
        return labelled(_GLOSSARY, variables, **coords)


def worst_variance(
    weights: np.ndarray, total: float, resamplings: int, seed: int
) -> Callable[[int], float]:
    """Make the function that gives the largest variance of ln(efficiency) at a campaign's size.

    Parameters
    ----------
    weights, total
        The weights of the found injections, and the number of all injections.
    resamplings, seed
        The number of resampled campaigns of each size, and their seed.
    """
    weights = weights[weights > 0] / weights.max()
    bins = np.digitize(weights, np.geomspace(_LIGHTEST, 1, _BINS))
    counts, sums, squares = (np.bincount(bins, weights**power) for power in range(3))
    used = counts > 0
    moments = np.column_stack([sums[used], squares[used]]) / counts[used, None]
    chances = np.append(counts[used] / total, 0)

    def worst(size: int) -> float:
        # The last bin takes the rest: the injections that were missed.
        drawn = stream(seed, "injection bootstrap").multinomial(size, chances, resamplings)
        first, second = (drawn[:, :-1] @ moments).T
        return float(np.max(second / first**2) - 1 / size) if first.all() else np.inf

    return worst


def fewest(variance: Callable[[int], float], limit: float, guess: float) -> int:
    """Bisect for the size at which a variance falls below a limit.

    Parameters
    ----------
    variance
        The variance as a function of the size.
    limit
        The limit.
    guess
        A size at which the variance is above it, or about at it.
    """
    low = int(guess / 2)
    high = int(guess) + 1
    while variance(high) > limit:
        low = high
        high *= 2
    while high - low > max(_PRECISION * high, 1):
        middle = (low + high) // 2
        if variance(middle) > limit:
            low = middle
        else:
            high = middle
    return high


def _power_law(x: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's exponent and fitted values; NaN for a single x."""
    if x.size < 2:
        return np.full(columns.shape[1], np.nan), np.full(columns.shape, np.nan)
    slopes, offsets = np.polyfit(np.log(x), np.log(columns), 1)
    return slopes, np.exp(offsets) * x[:, None] ** slopes
