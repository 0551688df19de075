"""The size of catalog that detects a true correlation."""

from dataclasses import replace
from math import nan, sqrt

from experiments.correlation.bias import Bias
from experiments.correlation.catalogs import draw_covariances, needs_events
from experiments.correlation.configuration import FEWEST_EVENTS, MOST_EVENTS, Configuration
from experiments.correlation.estimates import detected, estimate
from experiments.seeding import stream

# Catalogs at each size that is tried. They give a rate of 90% to 0.07 percentage points.
_CATALOGS = 200_000
# Where every event is drawn, a trial costs their product, so both are kept lower.
_CATALOGS_WITH_EVENTS = 20_000
_MOST_DRAWN_EVENTS = 2**14
_FIRST_SIZE = 8
# The bisection stops at this relative width, which is below the Monte Carlo error of the size.
_PRECISION = 0.002


def required_size(
    configuration: Configuration, power: float, seed: int, bias: Bias | None = None
) -> float:
    """Find the fewest events that detect the true correlation, by doubling and then bisection.

    Parameters
    ----------
    configuration
        The model. Its own `catalog_size` is ignored.
    power
        The share of catalogs that must give a detection, by the Gaussian approximation.
    seed
        Every size is tried with the same random numbers.
    bias
        A function in place of the built-in bias.

    Returns
    -------
    float
        The number of events, or NaN if the largest catalog that is tried has too few.
    """
    count = _CATALOGS
    largest = MOST_EVENTS
    if needs_events(configuration, bias is not None):
        count = _CATALOGS_WITH_EVENTS
        largest = _MOST_DRAWN_EVENTS

    def suffices(size: int) -> bool:
        sized = replace(configuration, catalog_size=size)
        [drawn] = draw_covariances([sized], stream(seed, "required size"), count, bias)
        estimates = estimate(drawn.covariances, sized.noise_factor, size)
        return bool(detected(estimates, sized.rho_true).mean() >= power)

    too_few = FEWEST_EVENTS - 1
    enough = _FIRST_SIZE
    while not suffices(enough):
        if enough == largest:
            return nan
        too_few = enough
        enough = min(2 * enough, largest)
    while enough - too_few > max(1, _PRECISION * enough):
        middle = max(round(sqrt(too_few * enough)), too_few + 1)
        if suffices(middle):
            enough = middle
        else:
            too_few = middle
    return enough
