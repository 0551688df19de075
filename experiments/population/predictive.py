"""Population-informed events, and the catalogs that a fit predicts."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from experiments.catalogs.source_parameters import column_attrs
from experiments.models.components.base import Values
from experiments.models.model import Model
from experiments.population.estimate import ln_sample_weights

#: The first of a fit's draws for which catalogs are drawn: ten beyond each end of a 90% band.
DRAWS = 200


def predictive_node(
    model: Model,
    draws: Values,
    events: xr.Dataset,
    injections: xr.Dataset,
    rng: np.random.Generator,
) -> xr.Dataset:
    """Draw an observed and a predicted catalog at each of some posterior draws.

    Parameters
    ----------
    model
        The population model.
    draws
        Equal-weight posterior draws in random order, of which the first `DRAWS` are used.
    events, injections
        The catalog that was fitted.
    rng
        The source of the choices.

    Returns
    -------
    xarray.Dataset
        For each column of the model, `informed_NAME` holds one sample of each event. Over all
        draws, these are its posterior with the population as its prior. `predicted_NAME` holds as
        many found injections, which follow the population's detections.
    """
    points = {name: draws[name][:DRAWS] for name in model.parameters}
    counts = events["sample_count"].values
    informed = _choose(model, points, events, counts, 1, rng)[..., 0]
    injection_count = np.array([injections["prior"].size])
    predicted = _choose(model, points, injections, injection_count, counts.size, rng)[:, 0]
    variables = {}
    for kind, dim, table, rows in (
        ("informed", "event", events, informed),
        ("predicted", "source", injections, predicted),
    ):
        for name in model.columns:
            attrs = column_attrs(name)
            attrs["long_name"] += f", {kind} by the population"
            variables[f"{kind}_{name}"] = ("draw", dim), table[name].values[rows], attrs
    return xr.Dataset(variables, {"event": events["event"].values})


def _choose(
    model: Model,
    points: Values,
    table: xr.Dataset,
    counts: np.ndarray,
    size: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Choose `size` rows of each group in proportion to their weight, as (point, group, size).

    The groups are consecutive, with `counts` rows each. This is weighted reservoir sampling: it
    takes one pass over slabs of the table, and never holds all weights at once.
    """
    ends = np.cumsum(counts)
    point_count = len(model.as_table(points))
    rows = np.zeros((point_count, ends.size, size), int)
    totals = np.zeros((point_count, ends.size))
    for start, weights in _weights(model, points, table):
        groups = np.searchsorted(ends, start + np.arange(weights.shape[1]), "right")
        for group in np.unique(groups):
            own = np.flatnonzero(groups == group)
            cumulative = np.cumsum(weights[:, own], axis=1)
            totals[:, group] += cumulative[:, -1]
            # A target beyond this slab's weight keeps the row that an earlier slab gave.
            targets = rng.random((point_count, size)) * totals[:, group, None]
            picks = np.array(
                [np.searchsorted(*pair, "right") for pair in zip(cumulative, targets, strict=True)]
            )
            rows[:, group] = np.where(picks < own.size, start + own[0] + picks, rows[:, group])
    return rows


def _weights(model: Model, points: Values, table: xr.Dataset) -> Iterator[tuple[int, np.ndarray]]:
    """Give each slab's first row, and its rows' weights as (point, row)."""
    factors = np.exp(ln_sample_weights(table))
    samples = {name: table[name].values for name in model.columns}
    for start, densities in model.densities(samples, points):
        yield start, densities * factors[start : start + densities.shape[1]]
