"""How much of a population lies beyond the edges of the injections.

The likelihood counts no detections where nothing was injected. That is right where the found
injections thin out because sources are too faint, and wrong where they stop abruptly because none
were drawn further. This module finds such edges, and estimates the detections beyond them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from experiments.models.components.base import Samples, Values
from experiments.models.model import Model
from experiments.population.estimate import ln_sample_weights

#: The posterior draws that are averaged over. The result is only compared with a rough limit.
DRAWS = 64

# The three constants that define an edge are judgements. The injections stop abruptly if
# `_FEWEST_IN_SHELL` of them lie in a shell, which is the last `_SHELL` of their range.
_SHELL = 0.05
_FEWEST_IN_SHELL = 10
# A model may reach this share of a shell further, as it does past spins drawn up to 0.998.
_HARMLESS = 0.2
# The nodes of the integral beyond an edge, which gives a Monte Carlo error of a few per cent.
_NODES = 8192


class _InjectionEdge(NamedTuple):
    """The `value` of a column at which the injections stop, short of the model's `limit`.

    `shell` holds the rows that lie within `width` of it.
    """

    column: str
    value: float
    limit: float
    width: float
    shell: np.ndarray


def uncovered_detections(
    model: Model, draws: Values, efficiencies: np.ndarray, injections: xr.Dataset
) -> dict[str, float]:
    """Estimate the detections beyond each edge of the injections, over those within them all.

    The injections at an edge are moved outwards, so the sensitivity stays as it is there.

    Parameters
    ----------
    model
        The population model.
    draws
        Equal-weight posterior draws in random order, of which the first `DRAWS` are used.
    efficiencies
        For each draw, the share of all mergers that the injections say is detected.
    injections
        The found injections.

    Returns
    -------
    dict
        The ratios, by a phrase such as "redshift above 1.9".
    """
    points = {name: draws[name][:DRAWS] for name in model.parameters}
    columns = {name: injections[name].values for name in model.columns}
    ratios = {}
    lightest_secondary = 0.0
    for edge in _edges(model, columns):
        rows = np.resize(np.random.default_rng(0).permutation(edge.shell), _NODES)
        moved = {name: values[rows] for name, values in columns.items()}
        ln_weights = ln_sample_weights(injections.isel(injection=rows))
        weights = np.exp(ln_weights) / injections.attrs["total_generated"]
        midpoints = np.linspace(edge.value, edge.limit, 2 * _NODES + 1)[1::2]
        if edge.column == "mass_2":
            moved["mass_1"] = midpoints / moved["mass_ratio"]
            lightest_secondary = edge.value
        else:
            moved[edge.column] = midpoints
            if lightest_secondary:
                # Sources with a lighter secondary have been counted already.
                counted = moved["mass_1"] * moved["mass_ratio"] < lightest_secondary
                weights = np.where(counted, 0, weights)
        densities = np.hstack([slab for _, slab in model.densities(moved, points)])
        shells_beyond = abs(edge.limit - edge.value) / edge.width
        missed = (densities * weights).mean(axis=1) * edge.shell.size * shells_beyond
        side = "above" if edge.limit > edge.value else "below"
        ratio = np.mean(missed / efficiencies[:DRAWS])
        ratios[f"{edge.column} {side} {edge.value:.3g}"] = float(ratio)
    return ratios


def _edges(model: Model, columns: Samples) -> Iterator[_InjectionEdge]:
    """Find the edges, with that of the lightest secondary first, since others overlap it."""
    if {"mass_1", "mass_ratio"} <= columns.keys():
        secondaries = columns["mass_1"] * columns["mass_ratio"]
        lightest = model.component_of("mass_1").span("mass_1")[0]
        if edge := _edge("mass_2", secondaries, lightest, outwards=-1):
            yield edge
    for name, values in columns.items():
        for limit, outwards in zip(model.component_of(name).span(name), (-1, 1), strict=True):
            if edge := _edge(name, values, limit, outwards):
                yield edge


def _edge(column: str, values: np.ndarray, limit: float, outwards: int) -> _InjectionEdge | None:
    """Give the lower (`outwards` is -1) or upper (1) edge of a column, if it has one."""
    end = values.max() if outwards > 0 else values.min()
    # Masses span decades, so their shell is a share of the mass itself.
    width = _SHELL * (end if column in ("mass_1", "mass_2") else np.ptp(values))
    shell = np.flatnonzero(np.abs(values - end) < width)
    if shell.size >= _FEWEST_IN_SHELL and (limit - end) * outwards > _HARMLESS * width:
        return _InjectionEdge(column, end, limit, width, shell)
    return None
