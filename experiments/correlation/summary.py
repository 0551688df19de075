"""The labelled results that the shards of mock catalogs add up to."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from experiments.correlation.configuration import Configuration
from experiments.correlation.estimates import ESTIMATES
from experiments.correlation.shards import QUANTILES, CatalogCounts, rate_with_error
from experiments.labels import Glossary, labelled

_GLOSSARY: Glossary = {
    **ESTIMATES,
    "catalog_size": "events in a catalog",
    "sigma_pe": "width of the noise in the first parameter",
    "sigma_pe_2": "width of the noise in the second parameter",
    "rho_pe": "correlation of the noise",
    "rho_true": "true population correlation",
    "phi": "size of the bias, or its mean",
    "phi_width": "scatter of phi between events",
    "phi_modulus": "whether the modulus of phi is taken",
    "population": "family of the true population",
    "shape": "kappa of an exponential power, or alpha of a skew normal",
    "catalogs": "catalogs simulated",
    "nonpositive_variance": "catalogs without an estimate, as a variance is not positive",
    "rho_beyond_one": "catalogs with |rho| > 1, which count in the rates and quantiles",
    "false_positive_rate": "share of the estimates whose Gaussian 90% interval excludes rho_true",
    "false_positive_rate_error": "Monte Carlo standard error of false_positive_rate",
    "detection_rate": "share of all catalogs with r > 1 and the sign of rho_true",
    "detection_rate_error": "Monte Carlo standard error of detection_rate",
    "exact_false_positive_rate": "share of catalogs whose exact 90% interval excludes rho_true",
    "exact_false_positive_rate_error": "Monte Carlo and numerical error of that share",
    "exact_detection_rate": "share of catalogs whose exact 90% interval is on rho_true's side of 0",
    "exact_detection_rate_error": "Monte Carlo and numerical error of that share",
    "significant_bias_fraction": "share of events with a bias beyond their 90% interval",
    "power": "detection_rate that required_catalog_size reaches",
    "required_catalog_size": "fewest events that reach power; NaN where none tried does",
}


def summary_table(
    configurations: Sequence[Configuration], shards: Sequence[Sequence[xr.Dataset]], **more: float
) -> xr.Dataset:
    """Add up the shards into the settings, rates and quantiles of each configuration.

    Parameters
    ----------
    configurations
        The models.
    shards
        For each of them, its parts from `by_configuration`, starting with that of shard 0.
    **more
        Further values to store with each.

    Returns
    -------
    xarray.Dataset
        Along `configuration`, unless there is only one.
    """
    rows = [_row(*pair) | more for pair in zip(configurations, shards, strict=True)]
    variables = {}
    for name in rows[0]:
        dims = ("configuration", "quantile") if name in ESTIMATES else ("configuration",)
        variables[name] = dims, np.array([row[name] for row in rows])
    return _by_label(configurations, variables, quantile=list(QUANTILES))


def catalog_pieces(
    configurations: Sequence[Configuration], shards: Sequence[Sequence[xr.Dataset]]
) -> Iterator[xr.Dataset]:
    """Yield every catalog's estimates, a shard at a time, so that they need not fit in memory.

    The arguments are those of `summary_table`.
    """
    for parts in zip(*shards, strict=True):
        stacked = np.empty((len(ESTIMATES), len(parts), parts[0].sizes["catalog"]), np.float32)
        for row, part in enumerate(parts):
            stacked[:, row] = part["estimates"].values
        variables = {
            name: (("configuration", "catalog"), values)
            for name, values in zip(ESTIMATES, stacked, strict=True)
        }
        yield _by_label(configurations, variables)


def _row(configuration: Configuration, shards: Sequence[xr.Dataset]) -> dict[str, ArrayLike]:
    each = [CatalogCounts(**shard.attrs["counts"]) for shard in shards]
    counts = CatalogCounts(*map(sum, zip(*each, strict=True)))
    # The mean of the shards' quantiles needs no more memory however many catalogs there are.
    weighted = sum(
        np.array(shard.attrs["quantiles"]) * own.defined
        for shard, own in zip(shards, each, strict=True)
    )
    quantiles = np.asarray(weighted) / (counts.defined or np.nan)
    # Without a true correlation there is nothing to detect, and those rates are NaN.
    detectable = counts.catalogs if configuration.rho_true else 0
    return {
        **vars(configuration),
        "sigma_pe_2": configuration.widths[1],
        "shape": np.nan if configuration.shape is None else float(configuration.shape),
        "catalogs": counts.catalogs,
        "nonpositive_variance": counts.catalogs - counts.defined,
        "rho_beyond_one": counts.beyond_one,
        **rate_with_error("false_positive_rate", counts.false, counts.defined),
        **rate_with_error("detection_rate", counts.detected, detectable),
        **rate_with_error("exact_detection_rate", 0, 0),
        **shards[0].attrs["exact"],
        "significant_bias_fraction": counts.significant / counts.catalogs,
        **dict(zip(ESTIMATES, quantiles, strict=True)),
    }


def _by_label(
    configurations: Sequence[Configuration],
    variables: Mapping[str, tuple[tuple[str, ...], np.ndarray]],
    **coords: ArrayLike,
) -> xr.Dataset:
    labels = np.array([configuration.label for configuration in configurations], object)
    table = labelled(_GLOSSARY, variables, configuration=labels, **coords)
    return table if labels.size > 1 else table.isel(configuration=0, drop=True)
