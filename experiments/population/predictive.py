"""Population-informed events, and the catalogs that a fit predicts."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from experiments.catalogs.source_parameters import column_attrs
from experiments.models.components.base import Values
from experiments.models.model import Model
from experiments.population.likelihood import ln_sample_weights

#: The first of a fit's draws for which catalogs are drawn.
DRAWS = 200


def predictive_node(
    model: Model,
    draws: Values,
    events: xr.Dataset,
    injections: xr.Dataset,
    rng: np.random.Generator,
) -> xr.Dataset:
    """For each of some draws: one sample of each event, and as many found injections.

    An event's samples over all draws are its posterior with the population as its prior.
    """
    points, counts = (
        {name: draws[name][:DRAWS] for name in model.parameters},
        events["sample_count"].values,
    )
    chosen = {
        "informed": (events, _choose(model, points, events, counts, 1, rng)[..., 0]),
        "predicted": (
            injections,
            _choose(model, points, injections, [injections["prior"].size], counts.size, rng)[:, 0],
        ),
    }
    variables = {}
    for kind, (table, rows) in chosen.items():
        dims = "draw", "event" if kind == "informed" else "source"
        for name in model.columns:
            attrs = column_attrs(name)
            attrs["long_name"] += f", {kind} by the population"
            variables[f"{kind}_{name}"] = dims, table[name].values[rows], attrs
    return xr.Dataset(variables, {"event": events["event"].values})


def _choose(
    model: Model,
    points: Values,
    table: xr.Dataset,
    counts: np.ndarray | list[int],
    size: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Rows by their weight, shaped (point, group, size), in one pass over slabs of the table."""
    ends, length = np.cumsum(counts), len(model.as_table(points))
    rows, totals = np.zeros((length, ends.size, size), int), np.zeros((length, ends.size))
    for start, weights in _weights(model, points, table):
        groups = np.searchsorted(ends, start + np.arange(weights.shape[1]), "right")
        for group in np.unique(groups):
            own = np.flatnonzero(groups == group)
            cumulative = np.cumsum(weights[:, own], axis=1)
            totals[:, group] += cumulative[:, -1]
            # A place beyond this slab's weight keeps the row that an earlier slab gave.
            places = rng.random((length, size)) * totals[:, group, None]
            picks = np.array(
                [np.searchsorted(*pair, "right") for pair in zip(cumulative, places, strict=True)]
            )
            rows[:, group] = np.where(picks < own.size, start + own[0] + picks, rows[:, group])
    return rows


def _weights(model: Model, points: Values, table: xr.Dataset) -> Iterator[tuple[int, np.ndarray]]:
    factors = np.exp(ln_sample_weights(table))
    for start, densities in model.densities({n: table[n].values for n in model.columns}, points):
        yield start, densities * factors[start : start + densities.shape[1]]
