"""The size of catalog that detects a true correlation."""

from dataclasses import replace
from math import nan, sqrt

from experiments.correlation.catalogs import Bias, draw_covariances, needs_events
from experiments.correlation.configuration import MOST_EVENTS, Configuration
from experiments.correlation.estimates import detected, estimate
from experiments.seeding import stream

_CATALOGS, _CATALOGS_OF_EVENTS = 200_000, 20_000
_MOST_DRAWN_EVENTS, _FIRST_SIZE, _PRECISION = 2**14, 8, 0.002


def required_size(
    configuration: Configuration, power: float, seed: int, bias: Bias | None = None
) -> float:
    """The fewest events that give a detection with the chance `power`; NaN if out of reach."""
    drawn = needs_events(configuration, bias is not None)
    count, most = (_CATALOGS_OF_EVENTS, _MOST_DRAWN_EVENTS) if drawn else (_CATALOGS, MOST_EVENTS)

    def suffices(size: int) -> bool:
        sized = replace(configuration, catalog_size=size)
        [(covariances, _)] = draw_covariances([sized], stream(seed, "required size"), count, bias)
        estimates = estimate(covariances, sized.noise_factor, size)
        return bool(detected(estimates, sized.rho_true).mean() >= power)

    low, high = 2, _FIRST_SIZE
    while not suffices(high):
        if high == most:
            return nan
        low, high = high, min(2 * high, most)
    while high - low > max(1, _PRECISION * high):
        middle = max(round(sqrt(low * high)), low + 1)
        low, high = (low, middle) if suffices(middle) else (middle, high)
    return high
