"""A model's distribution of one source parameter, and its merger rate, at many points.

Rates are in 1 / Gpc^3 / yr, for a population of which one merger a year reaches the observer.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from experiments.errors import InputError
from experiments.grids import bin_edges
from experiments.models.components import Component
from experiments.models.components.base import Number, Values
from experiments.models.components.combined import Mixture, Renamed, Varying
from experiments.models.components.pixels import Pixels
from experiments.models.components.redshift import Redshift
from experiments.models.interpolation import locate
from experiments.models.model import Model, defines_rate
from experiments.models.quadrature import conditional_marginal, own_marginal

# A column with which a component varies is cut into this many bins, of this many cells each.
_BINS = 16
_CELLS_PER_BIN = 16
_TINY = 1e-300


class _Factor(NamedTuple):
    """A component that is neither renamed nor a mixture, with points under its own names."""

    part: Component
    points: Values

    @property
    def varying(self) -> Varying:
        assert isinstance(self.part, Varying)
        return self.part

    def at(self, x: Number) -> tuple[Model, Values]:
        """Give a varying component at one value of its column, or at one for each point."""
        return Model((self.varying.part,)), self.varying.at(self.points, x)


#: One choice of a part from each mixture: the factor that describes each column.
_Branch = dict[str, _Factor]


def marginal(
    model: Model, column: str, grid: np.ndarray, points: Values, redshift: float | None = None
) -> np.ndarray:
    """Compute the distribution of one source parameter.

    Parameters
    ----------
    model, column
        The model, and the source parameter.
    grid
        The values at which to compute it.
    points
        The hyperparameters, with the points on a first axis.
    redshift
        If given, the result is the merger rate density per unit of the column at this redshift.
        Otherwise it is the normalised density of all mergers.

    Returns
    -------
    numpy.ndarray
        Shaped (point, grid).
    """

    def of_branch(branch: _Branch) -> np.ndarray:
        density = _marginal(branch, column, grid, redshift)
        return density if redshift is None else density * _rate(branch, np.array([redshift]))

    return _blend(model, points, of_branch)


def rate_density(model: Model, redshifts: np.ndarray, points: Values) -> np.ndarray:
    """Compute the merger rate per comoving volume.

    Parameters
    ----------
    model, redshifts, points
        The model, the redshifts, and the hyperparameters with the points on a first axis.

    Returns
    -------
    numpy.ndarray
        Shaped (point, redshift).
    """
    return _blend(model, points, lambda branch: _rate(branch, redshifts))


def spacetime_volume(model: Model, points: Values) -> np.ndarray:
    """For each of a model's `points`, find the mergers a year at a local rate of 1 / Gpc^3 / yr."""
    # Far out in a flexible model's prior, the local rate can underflow.
    return 1 / np.maximum(rate_density(model, np.zeros(1), points)[:, 0], np.sqrt(_TINY))


def check_rate(model: Model) -> None:
    """Check that the model defines a merger rate which this module can integrate."""
    _ = model.cosmology
    for _, branch in _branches(model.components, dict.fromkeys(model.parameters, 0.0)):
        if not isinstance(branch["redshift"].part, Redshift | Pixels | Varying):
            raise InputError("the redshift's component must be a Redshift, which has a merger rate")
        if (column := _driver(branch)) and branch[column].part.given:
            raise InputError(f"the redshift varies with {column}, whose component must be steady")


def _blend(model: Model, points: Values, function: Callable[[_Branch], np.ndarray]) -> np.ndarray:
    ones = np.ones(len(next(iter(points.values()))))
    branches = _branches(model.components, points)
    return np.sum([(share * ones)[:, None] * function(own) for share, own in branches], axis=0)


def _branches(components: Sequence[Component], points: Values) -> Iterator[tuple[Number, _Branch]]:
    """Each branch with its share of the mergers."""
    for choice in product(*(_alternatives(part, points) for part in components)):
        shares, branches = zip(*choice, strict=True)
        yield prod(shares), {column: each for own in branches for column, each in own.items()}


def _alternatives(part: Component, points: Values) -> Iterator[tuple[Number, _Branch]]:
    if isinstance(part, Renamed):
        yield from _alternatives(part.part, part.inner(points))
    elif isinstance(part, Mixture):
        for share, own in zip(part.shares(points), part.parts, strict=True):
            yield from ((share * inner, each) for inner, each in _branches(own.components, points))
    else:
        own_points = {name: points[name] for name in part.parameters}
        yield 1.0, dict.fromkeys(part.columns, _Factor(part, own_points))


def _driver(branch: _Branch) -> str | None:
    """The column with which the redshift's distribution varies."""
    part = branch["redshift"].part
    return part.column if isinstance(part, Varying) else None


def _rate(branch: _Branch, redshifts: np.ndarray) -> np.ndarray:
    factor = branch["redshift"]
    if defines_rate(factor.part):
        return factor.part.rate_density(redshifts, factor.points)
    middles, weights = _cells(branch, factor.varying, None)
    # A redshift at a time, since all at once would take too much memory.
    return np.column_stack(
        [(weights * at(middles)).sum(1) for at in _rates_given(factor, redshifts)]
    )


def _rates_given(factor: _Factor, redshifts: np.ndarray) -> Iterator[Callable[..., np.ndarray]]:
    """At each redshift, the rate as a function of the driving column, giving (point, value)."""
    part = factor.varying
    tables = []
    for node in part.nodes:
        steady, points = factor.at(node)
        tables.append(np.log(rate_density(steady, redshifts, points) + _TINY))

    def interpolated(table: np.ndarray, values: np.ndarray) -> np.ndarray:
        node, past_node = locate(values, part.low, part.high, len(tables))
        return np.exp((1 - past_node) * table[:, node] + past_node * table[:, node + 1])

    return (partial(interpolated, table) for table in np.transpose(tables))


def _cells(branch: _Branch, part: Varying, redshift: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Values of the column with which a part varies, and their shares as (point, value)."""
    edges = bin_edges(part.low, part.high, _BINS * _CELLS_PER_BIN, part.column == "mass_1")
    middles = (edges[1:] + edges[:-1]) / 2
    weights = _marginal(branch, part.column, middles, redshift) * np.diff(edges) + _TINY
    return middles, weights / weights.sum(axis=1, keepdims=True)


def _marginal(branch: _Branch, column: str, grid: np.ndarray, redshift: float | None) -> np.ndarray:
    """The normalised density, at a redshift or over all."""
    part, points = factor = branch[column]

    def steady(x: Number) -> np.ndarray:
        model, there = factor.at(x)
        return marginal(model, column, grid, there)

    if isinstance(part, Pixels) and "redshift" in part.columns:
        return part.marginal(column, grid, points, redshift)
    if part.given and not isinstance(part, Varying):
        ancestors = _ancestors(branch, (*part.given, *(() if redshift is None else ("redshift",))))
        return conditional_marginal(part, column, grid, points, ancestors, redshift)
    if part.given == ("redshift",) and redshift is not None:
        return steady(redshift)
    if isinstance(part, Varying) and part.given:
        # Each of a few bins of the other column stands in by its mean.
        middles, weights = _cells(branch, part, redshift)
        bins = zip(np.split(middles, _BINS), np.hsplit(weights, _BINS), strict=True)
        return np.sum([w.sum(1)[:, None] * steady(w @ x / w.sum(1)) for x, w in bins], axis=0)

    driver = None if redshift is None else _driver(branch)
    if driver is None or driver not in part.columns:
        return _unweighted(factor, column, grid)
    # The sources at one redshift are weighted by their rates there.
    (rates,) = _rates_given(branch["redshift"], at := np.array([redshift]))
    total = _rate(branch, at)
    if driver == column:
        return _unweighted(factor, column, grid) * rates(grid) / total
    return own_marginal(part, column, grid, points, lambda nodes: rates(nodes[driver]) / total)


def _ancestors(branch: _Branch, columns: Sequence[str]) -> list[tuple[Component, Values]]:
    """Find the factors that describe some columns, and those on which they depend in turn."""
    found: dict[Component, Values] = {}
    for column in columns:
        part, points = branch[column]
        found |= {part: points, **dict(_ancestors(branch, part.given))}
    return list(found.items())


def _unweighted(factor: _Factor, column: str, grid: np.ndarray) -> np.ndarray:
    part, points = factor
    if isinstance(part, Varying) and column == part.column:
        # What varies is conditional on this column, and leaves its distribution alone.
        model, there = factor.at(part.low)
        return marginal(model, column, grid, there)
    if isinstance(part, Pixels):
        return part.marginal(column, grid, points, None)
    return own_marginal(part, column, grid, points)
