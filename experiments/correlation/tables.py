"""Shards of catalogs, and the labelled results that they add up to."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from experiments.correlation.catalogs import Bias, draw_covariances
from experiments.correlation.configuration import Configuration
from experiments.correlation.estimates import CREDIBLE_SIGMAS, detected, estimate
from experiments.correlation.exact import exact_verdicts
from experiments.labels import Glossary, labelled
from experiments.seeding import stream

SHARD_CATALOGS = 200_000
QUANTILES = (0.05, 0.5, 0.95)
# So many stay in the processor's cache.
_CATALOGS_PER_PASS = 8192

_ESTIMATES = {
    "rho": "maximum-likelihood population correlation; NaN where a variance is not positive",
    "sigma_rho": "standard deviation of rho, from the likelihood's curvature",
    "r": "|rho| over the half-width of its 90% interval",
}
_GLOSSARY: Glossary = {
    **_ESTIMATES,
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


def simulate_shard(
    group: Sequence[Configuration], seed: int, index: int, count: int, bias: Bias | None = None
) -> xr.Dataset:
    """Each catalog's estimates, with each configuration's counts and quantiles as attributes.

    The first shard also has the rates of the exact posterior. More catalogs would not improve those
    much, as their numerical error is about as large as its Monte Carlo error.
    """
    drawn = draw_covariances(group, stream(seed, "correlation", index), count, bias)
    stored = np.empty((len(group), 3, count), np.float32)
    tallies: list[dict[str, Any]] = []
    for configuration, row, (covariances, significant) in zip(group, stored, drawn, strict=True):
        noise, size = configuration.noise_factor, configuration.catalog_size
        parts = np.array_split(covariances, count // _CATALOGS_PER_PASS + 1, axis=1)
        estimates = np.hstack([estimate(part, noise, size) for part in parts])
        (rho, sigma, _), truth, row[:] = estimates, configuration.rho_true, estimates
        # NaN sorts last.
        defined = np.sort(row)[:, : count - np.count_nonzero(np.isnan(rho))]
        counts = {
            "catalogs": count,
            "defined": defined.shape[1],
            "beyond_one": int(np.sum(np.abs(rho) > 1)),
            "false": int(np.sum(np.abs(rho - truth) > CREDIBLE_SIGMAS * sigma)),
            "detected": int(np.sum(detected(estimates, truth))),
            "significant": significant * count,
        }
        tallies.append({"counts": counts, "quantiles": _quantiles(defined).tolist()})
        if index == 0:
            tallies[-1]["exact"] = _exact_rates(configuration, covariances)
    dims = "configuration", "estimate", "catalog"
    return xr.Dataset({"estimates": (dims, stored)}, attrs={"tallies": tallies})


def _exact_rates(configuration: Configuration, covariances: np.ndarray) -> dict[str, float]:
    truth, count = configuration.rho_true, covariances.shape[1]
    verdicts = exact_verdicts(configuration, covariances, truth)
    misses = int(np.count_nonzero(verdicts.sides))
    rates = _rate("exact_false_positive_rate", misses, count, verdicts.error)
    if truth:
        verdicts = exact_verdicts(configuration, covariances, 0.0)
        hits = int(np.count_nonzero(verdicts.sides == np.sign(truth)))
        rates |= _rate("exact_detection_rate", hits, count, verdicts.error)
    return rates


def _quantiles(ordered: np.ndarray) -> np.ndarray:
    if not ordered.size:
        return np.zeros((3, 3))
    places = np.array(QUANTILES) * (ordered.shape[1] - 1)
    below, above = ordered[:, np.floor(places).astype(int)], ordered[:, np.ceil(places).astype(int)]
    return below + (above - below) * (places % 1)


def by_configuration(shard: xr.Dataset) -> list[xr.Dataset]:
    """A shard's parts, each with its own counts and quantiles."""
    tallies = enumerate(shard.attrs["tallies"])
    return [shard.isel(configuration=row).drop_attrs().assign_attrs(own) for row, own in tallies]


def share_error(share: Any, trials: Any) -> Any:
    """The standard error of a share of independent trials, as numbers or arrays.

    It is half of Wilson's (1927) interval of one standard deviation, which unlike
    sqrt(p (1 - p) / n) does not vanish when none or all of the trials succeed.
    """
    return np.sqrt(trials * share * (1 - share) + 0.25) / (trials + 1)


def percent_text(share: float, error: float) -> str:
    """A share with its error, as in "12.25 +- 0.07%". No error is rounded down to zero."""
    if np.isnan(share):
        return "undefined"
    digits = max(2, -int(np.floor(np.log10(100 * error)))) if error else 2
    return f"{100 * share:.{digits}f} +- {100 * error:.{digits}f}%"


def _rate(name: str, hits: int, trials: int, numerical_error: float = 0.0) -> dict[str, float]:
    rate = hits / trials if trials else np.nan
    error = np.hypot(share_error(rate, trials), numerical_error)
    return {name: rate, f"{name}_error": float(error)}


def _row(configuration: Configuration, shards: Sequence[xr.Dataset]) -> dict[str, Any]:
    counts = {name: sum(s.attrs["counts"][name] for s in shards) for name in shards[0].counts}
    total, defined = counts["catalogs"], counts["defined"]
    # The mean of the shards' quantiles needs no more memory however many catalogs there are.
    quantiles = sum(np.array(s.attrs["quantiles"]) * s.attrs["counts"]["defined"] for s in shards)
    return {
        **vars(configuration),
        "sigma_pe_2": configuration.widths[1],
        "shape": np.nan if configuration.shape is None else float(configuration.shape),
        "catalogs": total,
        "nonpositive_variance": total - defined,
        "rho_beyond_one": counts["beyond_one"],
        **_rate("false_positive_rate", counts["false"], defined),
        **_rate("detection_rate", counts["detected"], total if configuration.rho_true else 0),
        **_rate("exact_detection_rate", 0, 0),
        **shards[0].attrs["exact"],
        "significant_bias_fraction": counts["significant"] / total,
        **dict(zip(_ESTIMATES, np.asarray(quantiles) / (defined or np.nan), strict=True)),
    }


def summary_table(
    configurations: Sequence[Configuration], shards: Sequence[Sequence[xr.Dataset]], **more: float
) -> xr.Dataset:
    """The settings, rates and quantiles along `configuration`, which a single one goes without."""
    rows = [_row(*pair) | more for pair in zip(configurations, shards, strict=True)]
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    variables = {name: (("configuration", "quantile")[: x.ndim], x) for name, x in columns.items()}
    return _along(configurations, variables, quantile=list(QUANTILES))


def catalog_pieces(
    configurations: Sequence[Configuration], shards: Sequence[Sequence[xr.Dataset]]
) -> Iterator[xr.Dataset]:
    """Every catalog's estimates, a shard at a time."""
    for group in zip(*shards, strict=True):
        stacked = np.empty((3, len(group), group[0].sizes["catalog"]), np.float32)
        for row, shard in enumerate(group):
            stacked[:, row] = shard["estimates"].values
        dims = "configuration", "catalog"
        yield _along(
            configurations, {n: (dims, x) for n, x in zip(_ESTIMATES, stacked, strict=True)}
        )


def _along(configurations: Sequence[Configuration], variables: Any, **coords: Any) -> xr.Dataset:
    labels = np.array([configuration.label for configuration in configurations], object)
    table = labelled(_GLOSSARY, variables, configuration=labels, **coords)
    return table if labels.size > 1 else table.isel(configuration=0, drop=True)
