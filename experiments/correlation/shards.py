"""A shard: as many mock catalogs as one task simulates, with their estimates and counts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from experiments.correlation.bias import Bias
from experiments.correlation.catalogs import draw_covariances
from experiments.correlation.configuration import Configuration
from experiments.correlation.estimates import ESTIMATES, detected, estimate
from experiments.correlation.exact import exact_verdicts
from experiments.seeding import stream
from experiments.shares import CREDIBLE_SIGMAS, share_error

#: The most catalogs in a shard, for each configuration. The default run is one shard.
SHARD_CATALOGS = 200_000
#: The quantiles of the estimates that are kept.
QUANTILES = (0.05, 0.5, 0.95)
# So many stay in the processor's cache.
_CATALOGS_PER_PASS = 8192


class CatalogCounts(NamedTuple):
    """Counts over one configuration's catalogs. Those of several shards add up.

    Attributes
    ----------
    catalogs
        All of them.
    defined
        Those that have an estimate.
    beyond_one
        Those with |rho| > 1.
    false
        Those whose 90% interval excludes the true correlation.
    detected
        Those whose 90% interval excludes zero, on the side of the true correlation.
    significant
        The sum of their shares of events with a significant bias.
    """

    catalogs: int
    defined: int
    beyond_one: int
    false: int
    detected: int
    significant: float


def simulate_shard(
    group: Sequence[Configuration], seed: int, index: int, count: int, bias: Bias | None = None
) -> xr.Dataset:
    """Simulate catalogs, and estimate the correlation from each.

    Parameters
    ----------
    group
        Configurations that share their random numbers.
    seed, index
        The run's seed and the shard's number, which choose the random numbers.
    count
        The number of catalogs for each configuration.
    bias
        A function in place of the built-in bias.

    Returns
    -------
    xarray.Dataset
        `estimates`, shaped (configuration, estimate, catalog). The attribute `tallies` has each
        configuration's `counts` and `quantiles`. In shard 0 it also has the `exact` posterior's
        rates; more catalogs would hardly improve those, as their numerical error is about as large
        as their Monte Carlo error.
    """
    mocks = draw_covariances(group, stream(seed, "correlation", index), count, bias)
    stored = np.empty((len(group), len(ESTIMATES), count), np.float32)
    tallies = []
    for row, (configuration, mock) in enumerate(zip(group, mocks, strict=True)):
        noise = configuration.noise_factor
        parts = np.array_split(mock.covariances, count // _CATALOGS_PER_PASS + 1, axis=1)
        estimates = np.hstack([estimate(part, noise, configuration.catalog_size) for part in parts])
        stored[row] = estimates
        rho, sigma, _ = estimates
        counts = CatalogCounts(
            catalogs=count,
            defined=count - int(np.count_nonzero(np.isnan(rho))),
            beyond_one=int(np.sum(np.abs(rho) > 1)),
            false=int(np.sum(np.abs(rho - configuration.rho_true) > CREDIBLE_SIGMAS * sigma)),
            detected=int(np.sum(detected(estimates, configuration.rho_true))),
            significant=mock.significant_bias_fraction * count,
        )
        # NaN sorts last.
        quantiles = _quantiles(np.sort(stored[row])[:, : counts.defined])
        tally = {"counts": counts._asdict(), "quantiles": quantiles.tolist()}
        if index == 0:
            tally["exact"] = _exact_rates(configuration, mock.covariances)
        tallies.append(tally)
    dims = "configuration", "estimate", "catalog"
    return xr.Dataset({"estimates": (dims, stored)}, attrs={"tallies": tallies})


def by_configuration(shard: xr.Dataset) -> list[xr.Dataset]:
    """Split a shard into its configurations. Each part has its own tally as its attributes."""
    return [
        shard.isel(configuration=row).drop_attrs().assign_attrs(tally)
        for row, tally in enumerate(shard.attrs["tallies"])
    ]


def rate_with_error(
    name: str, hits: int, trials: int, numerical_error: float = 0.0
) -> dict[str, float]:
    """Give a share of catalogs as `name`, and its standard error as `name_error`.

    Parameters
    ----------
    name
        What a result calls the share.
    hits, trials
        The share's numerator and denominator. Without trials it is NaN.
    numerical_error
        An error that adds to the Monte Carlo error in quadrature.
    """
    rate = hits / trials if trials else np.nan
    error = np.hypot(share_error(rate, trials), numerical_error)
    return {name: rate, f"{name}_error": float(error)}


def _exact_rates(configuration: Configuration, covariances: np.ndarray) -> dict[str, float]:
    count = covariances.shape[1]
    verdicts = exact_verdicts(configuration, covariances, configuration.rho_true)
    misses = int(np.count_nonzero(verdicts.sides))
    rates = rate_with_error("exact_false_positive_rate", misses, count, verdicts.error)
    if configuration.rho_true:
        verdicts = exact_verdicts(configuration, covariances, 0.0)
        hits = int(np.count_nonzero(verdicts.sides == np.sign(configuration.rho_true)))
        rates |= rate_with_error("exact_detection_rate", hits, count, verdicts.error)
    return rates


def _quantiles(ordered: np.ndarray) -> np.ndarray:
    """Interpolate the quantiles of sorted rows. One sort is quicker than `numpy.nanquantile`."""
    if not ordered.size:
        return np.zeros((len(ordered), len(QUANTILES)))
    positions = np.array(QUANTILES) * (ordered.shape[1] - 1)
    below = ordered[:, np.floor(positions).astype(int)]
    above = ordered[:, np.ceil(positions).astype(int)]
    return below + (above - below) * (positions % 1)
