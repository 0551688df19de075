"""What a binned model says about two source parameters together, and where nothing is known.

Where no injection was found, the likelihood sets no upper limit on the rate, and only the prior
does. Those bins are masked.
"""

from itertools import combinations

import numpy as np
import xarray as xr
from scipy import ndimage

from experiments.catalogs.source_parameters import column_attrs
from experiments.labels import Glossary, labelled
from experiments.models.components.base import Values
from experiments.models.components.pixels import Axis, BinnedComponent
from experiments.models.marginals import rate_density, spacetime_volume
from experiments.models.model import Model
from experiments.population.curves import QUANTILES, RATE_REDSHIFT

# A bin is observable if its neighbourhood, this share of each axis, holds this share of the found
# injections. The values are judgements, from mocks without a correlation.
_NEIGHBOURHOOD = 1 / 12
_OBSERVABLE_SHARE = 3e-4

_GLOSSARY: Glossary = {
    "rate_map": (
        "merger rate per unit of each axis but the redshift, and per ln m for a mass; without a "
        f"redshift axis, at z = {RATE_REDSHIFT}",
        "Gpc-3 yr-1",
    ),
    "found_injections": "found injections in the bin; without any, it is masked",
    "masked_share": "share of the event's samples within the grid that lies in masked bins",
}


def map_node(
    model: Model, draws: Values, events: xr.Dataset, injections: xr.Dataset
) -> xr.Dataset | None:
    """Describe the binned component of a fit.

    Parameters
    ----------
    model
        The population model.
    draws
        Equal-weight draws of its hyperparameters and the `rate`.
    events, injections
        The catalog that was fitted.

    Returns
    -------
    xarray.Dataset or None
        The node `maps`, unless the model has no binned component among its own.
    """
    part = next((each for each in model.components if isinstance(each, BinnedComponent)), None)
    if part is None:
        return None
    dims = tuple(axis.column for axis in part.grid)
    rates = part.densities(draws)
    scale = draws["rate"] * spacetime_volume(model, draws)
    if "redshift" not in dims:
        scale = scale * rate_density(model, np.array([RATE_REDSHIFT]), draws)[:, 0]
    rates *= scale.reshape(-1, *[1] * len(dims))

    bins, inside = _bins(part, injections)
    found = np.bincount(bins[inside], minlength=rates[0].size).reshape(rates.shape[1:])
    bins, inside = _bins(part, events)
    weights = inside * (events["weight"].values if "weight" in events else 1.0)
    counts = events["sample_count"].values
    masked, whole = (
        np.add.reduceat(values, np.cumsum(counts) - counts)
        for values in (weights * (found.ravel()[bins] == 0), weights)
    )
    per_sample = weights / np.repeat(whole, counts)
    observed = np.bincount(bins, per_sample, found.size).reshape(found.shape)
    glossary = dict(_GLOSSARY)
    variables = {
        "rate_map": (("quantile", *dims), _masked_quantiles(rates, found)),
        "found_injections": (dims, found),
        "masked_share": ("event", masked / whole),
    }

    # Every bin is equally wide along each axis, but for those that a diagonal cuts.
    shares = rates if "redshift" in dims else rates * part.volumes
    for index, dim in enumerate(dims):
        others = tuple(n + 1 for n in range(len(dims)) if n != index)
        masked_rates = (shares * (found == 0)).sum(axis=others) / shares.sum(axis=others)
        glossary[f"masked_rate_{dim}"] = f"median share of the rate at each {dim} that is masked"
        variables[f"masked_rate_{dim}"] = (dim,), np.median(masked_rates, axis=0)
    for first, second in combinations(range(len(dims)), 2):
        others = tuple(n for n in range(len(dims)) if n not in (first, second))
        joint = shares.sum(axis=tuple(n + 1 for n in others))
        seen = found.sum(axis=others)
        pair = dims[first], dims[second]
        name = f"rank_correlation_{pair[0]}_{pair[1]}"
        rows, columns = _observable_rectangle(seen, observed.sum(axis=others))
        ends = [
            part.grid[n].edges[[own.start, own.stop]]
            for n, own in ((first, rows), (second, columns))
        ]
        where = (
            f"{dim} {low:.3g} to {high:.3g}" for dim, (low, high) in zip(pair, ends, strict=True)
        )
        glossary[name] = f"Spearman's correlation, within {' and '.join(where)}"
        variables[name] = ("draw",), _rank_correlation(joint[:, rows, columns])
        variables[f"{name}_range"] = ("axis", "end"), np.array(ends)
        glossary[f"{name}_range"] = "the range of each of its columns, in their units"
        for axis, (own, given) in enumerate((pair, pair[::-1]), 1):
            name = f"{own}_given_{given}"
            glossary[name] = f"share of the mergers in each bin of {own}, given {given}"
            conditional = joint / joint.sum(axis=axis, keepdims=True)
            variables[name] = ("quantile", *pair), _masked_quantiles(conditional, seen)
    coords = {axis.column: _coordinate(axis) for axis in part.grid}
    return labelled(
        glossary, variables, quantile=list(QUANTILES), event=events["event"].values, **coords
    )


def _bins(part: BinnedComponent, table: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's bin, and whether it lies within the grid."""
    samples = {name: table[name].values for name in part.columns}
    return part.cells(samples), np.isfinite(part.ln_measure(samples))


def _masked_quantiles(values: np.ndarray, found: np.ndarray) -> np.ndarray:
    return np.where(found > 0, np.quantile(values, QUANTILES, axis=0), np.nan)


def _coordinate(axis: Axis) -> tuple[str, np.ndarray, dict[str, object]]:
    """Give the bins' centres, with their edges as an attribute."""
    edges = axis.edges
    centres = (
        np.sqrt(edges[1:] * edges[:-1]) if axis.is_logarithmic else (edges[1:] + edges[:-1]) / 2
    )
    attrs = column_attrs(axis.column)
    if axis.column == "mass_2":
        attrs = {"long_name": "source-frame secondary mass", "units": "solMass"}
    return axis.column, centres, {**attrs, "edges": edges.tolist()}


def _observable_rectangle(found: np.ndarray, observed: np.ndarray) -> tuple[slice, slice]:
    """Find the rectangle of observable bins that holds the most events.

    Beyond the observable bins the prior carries the rate on from their edge. Where that edge is
    slanted, as in mass and redshift, this looks like a correlation. Within any rectangle,
    independent columns have none.
    """
    if len(found) > found.shape[1]:
        columns, rows = _observable_rectangle(found.T, observed.T)
        return rows, columns
    size = np.maximum(np.rint(_NEIGHBOURHOOD * np.array(found.shape)), 1).astype(int)
    means = ndimage.uniform_filter(found / found.sum(), size)
    observable = means * found.size * _NEIGHBOURHOOD**2 >= _OBSERVABLE_SHARE
    best = slice(0, 1), slice(0, 1)
    most = -1.0
    for start, stop in combinations(range(len(found) + 1), 2):
        runs, _ = ndimage.label(observable[start:stop].all(axis=0))
        for (columns,) in ndimage.find_objects(runs):
            if (events := observed[start:stop, columns].sum()) > most:
                best = slice(start, stop), columns
                most = events
    return best


def _rank_correlation(joint: np.ndarray) -> np.ndarray:
    """Compute Spearman's correlation of distributions over bins, shaped (draw, bin, bin).

    It is 12 E[(F - 1/2)(G - 1/2)], with F and G the cumulative distributions of the two columns.
    Within a bin those are independent and linear, so their values at its middle give the mean.
    """
    joint = joint / joint.sum(axis=(1, 2), keepdims=True)
    first, second = (
        np.cumsum(shares, axis=1) - shares / 2 - 0.5
        for shares in (joint.sum(axis=2), joint.sum(axis=1))
    )
    return 12 * np.einsum("di,dij,dj->d", first, joint, second)
