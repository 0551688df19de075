"""How much of a population lies beyond the edges of the injections."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from experiments.models.components.base import Samples, Values
from experiments.models.model import Model
from experiments.population.likelihood import ln_sample_weights

# Injections end in a cliff if this many lie in the last twentieth of their range.
_SHELL, _FEWEST_IN_SHELL = 0.05, 10
# A model may reach this share of a shell further, as it does past spins drawn up to 0.998.
_HARMLESS = 0.2
_PLACES = 8192
#: The posterior draws that are averaged over.
DRAWS = 64


class _Cliff(NamedTuple):
    """Where the injections end short of the model's `limit`, with the rows within `width` of it."""

    column: str
    edge: float
    limit: float
    width: float
    shell: np.ndarray


def uncovered_detections(
    model: Model, draws: Values, efficiencies: np.ndarray, injections: xr.Dataset
) -> dict[str, float]:
    """The detections expected beyond each edge of the injections, over those within them all.

    The injections at an edge are moved outwards, so the sensitivity stays as it is there.

    Returns
    -------
    dict
        The ratios, by a phrase such as "redshift above 1.9".
    """
    points, ratios = {name: draws[name][:DRAWS] for name in model.parameters}, {}
    columns = {name: injections[name].values for name in model.columns}
    counted_below = 0.0
    for column, edge, limit, width, shell in _cliffs(model, columns):
        rows = np.resize(np.random.default_rng(0).permutation(shell), _PLACES)
        moved = {name: values[rows] for name, values in columns.items()}
        ln_weights = ln_sample_weights(injections.isel(injection=rows))
        own = np.exp(ln_weights) / injections.attrs["total_generated"]
        places = np.linspace(edge, limit, 2 * _PLACES + 1)[1::2]
        if column == "mass_2":
            moved["mass_1"], counted_below = places / moved["mass_ratio"], edge
        else:
            moved[column] = places
            if counted_below:
                own = own * (moved["mass_1"] * moved["mass_ratio"] >= counted_below)
        densities = np.hstack([slab for _, slab in model.densities(moved, points)])
        missed = (densities * own).mean(axis=1) * shell.size * abs(limit - edge) / width
        beyond = f"{column} {'above' if limit > edge else 'below'} {edge:.3g}"
        ratios[beyond] = float(np.mean(missed / efficiencies[:DRAWS]))
    return ratios


def _cliffs(model: Model, columns: Samples) -> Iterator[_Cliff]:
    """That of the lightest secondary first, since others overlap it."""
    if {"mass_1", "mass_ratio"} <= columns.keys():
        secondaries = columns["mass_1"] * columns["mass_ratio"]
        yield from _cliff("mass_2", secondaries, model.component_of("mass_1").span("mass_1")[0], -1)
    for name, values in columns.items():
        for limit, outwards in zip(model.component_of(name).span(name), (-1, 1), strict=True):
            yield from _cliff(name, values, limit, outwards)


def _cliff(column: str, values: np.ndarray, limit: float, outwards: int) -> Iterator[_Cliff]:
    edge = values.max() if outwards > 0 else values.min()
    width = _SHELL * (edge if column in ("mass_1", "mass_2") else np.ptp(values))
    shell = np.flatnonzero(np.abs(values - edge) < width)
    if shell.size >= _FEWEST_IN_SHELL and (limit - edge) * outwards > _HARMLESS * width:
        yield _Cliff(column, edge, limit, width, shell)
