"""A model's distribution of one source parameter, and its merger rate, at many points.

Rates are in 1 / Gpc^3 / yr, for a population of which one merger a year reaches the observer.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import product
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from experiments.errors import InputError
from experiments.grids import bin_edges
from experiments.models.components import Component, shapes
from experiments.models.components.base import Values
from experiments.models.components.batches import BATCH, in_batches
from experiments.models.components.combined import Mixture, Renamed, Varying
from experiments.models.components.pairing import PairedMasses
from experiments.models.model import Model
from experiments.models.precision import cast_floats

_BINS, _CELLS_PER_BIN = 16, 16
_TINY = 1e-300


class _Factor(NamedTuple):
    """A component that is neither renamed nor a mixture, with points under its own names."""

    part: Any
    points: Values

    def at(self, x: Any) -> tuple[Model, Values]:
        """What a varying component is at one value of its column, or at one for each point."""
        return Model((self.part.part,)), self.part.at(self.points, x)


#: One choice of a part from each mixture: the factor that describes each column.
_Branch = dict[str, _Factor]


def marginal(
    model: Model, column: str, grid: np.ndarray, points: Values, redshift: float | None = None
) -> np.ndarray:
    """The density of one column as (point, grid): normalised, or per rate at a `redshift`."""

    def of_branch(branch: _Branch) -> np.ndarray:
        density = _marginal(branch, column, grid, redshift)
        return density if redshift is None else density * _rate(branch, np.array([redshift]))

    return _blend(model, points, of_branch)


def rate_density(model: Model, redshifts: np.ndarray, points: Values) -> np.ndarray:
    """The merger rate per comoving volume, as (point, redshift)."""
    return _blend(model, points, lambda branch: _rate(branch, redshifts))


def spacetime_volume(model: Model, points: Values) -> np.ndarray:
    """For each point, the mergers a year at a local rate of 1 / Gpc^3 / yr."""
    return 1 / rate_density(model, np.zeros(1), points)[:, 0]


def check_rate(model: Model) -> None:
    """Check that the model defines a merger rate which this module can integrate."""
    _ = model.cosmology
    for _, branch in _branches(model.components, dict.fromkeys(model.parameters, 0.0)):
        if (column := _driver(branch)) and branch[column].part.given:
            raise InputError(f"the redshift varies with {column}, whose component must be steady")


def _blend(model: Model, points: Values, function: Callable[[_Branch], np.ndarray]) -> np.ndarray:
    ones = np.ones(len(next(iter(points.values()))))
    branches = _branches(model.components, points)
    return np.sum([(share * ones)[:, None] * function(own) for share, own in branches], axis=0)


def _branches(components: Sequence[Component], points: Values) -> Iterator[tuple[Any, _Branch]]:
    """Each branch with its share of the mergers."""
    for choice in product(*(_alternatives(part, points) for part in components)):
        shares, branches = zip(*choice, strict=True)
        yield prod(shares), {column: each for own in branches for column, each in own.items()}


def _alternatives(part: Component, points: Values) -> Iterator[tuple[Any, _Branch]]:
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
    if not _driver(branch):
        return factor.part.rate_density(redshifts, factor.points)
    middles, weights = _cells(branch, factor.part, None)
    # A redshift at a time, since all at once would take too much memory.
    return np.column_stack(
        [(weights * at(middles)).sum(1) for at in _rates_given(factor, redshifts)]
    )


def _rates_given(factor: _Factor, redshifts: np.ndarray) -> Iterator[Callable[..., np.ndarray]]:
    """At each redshift, the rate as a function of the driving column, giving (point, value)."""
    part, tables = factor.part, []
    for node in part.nodes:
        steady, points = factor.at(node)
        tables.append(np.log(rate_density(steady, redshifts, points) + _TINY))

    def interpolated(table: np.ndarray, values: np.ndarray) -> np.ndarray:
        places = shapes.places(values, part.low, part.high, len(tables))
        below, above = table[:, places["node"]], table[:, places["node"] + 1]
        return np.exp(below + places["past_node"] * (above - below))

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

    def steady(x: Any) -> np.ndarray:
        model, there = factor.at(x)
        return marginal(model, column, grid, there)

    if part.given == ("redshift",) and redshift is not None:
        return steady(redshift)
    if part.given:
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
    mesh = _mesh(part, column, tuple(grid))
    weights = rates(mesh.others[driver]) / total
    return in_batches(partial(_integrated, part, mesh), (points, weights))


def _unweighted(factor: _Factor, column: str, grid: np.ndarray) -> np.ndarray:
    part, points = factor
    if isinstance(part, Varying) and column == part.column:
        # What varies is conditional on this column, and leaves its distribution alone.
        model, there = factor.at(part.low)
        return marginal(model, column, grid, there)
    if column == "mass_1" and isinstance(part, PairedMasses):
        return in_batches(partial(_primary_density, part, grid), points)
    return in_batches(partial(_integrated, part, _mesh(part, column, tuple(grid))), (points, None))


class _Mesh(NamedTuple):
    """The fixed terms at each (grid value, quadrature node), and the other columns at each node."""

    ln_base: jax.Array
    features: Values
    others: dict[str, np.ndarray]


@cache
def _mesh(part: Component, column: str, grid: tuple[float, ...]) -> _Mesh:
    others = [name for name in part.columns if name != column]
    rules = [part.quadrature(name) for name in others]
    mesh = np.meshgrid(grid, *(nodes for nodes, _ in rules), indexing="ij")
    samples = {name: x.ravel() for name, x in zip([column, *others], mesh, strict=True)}
    weights = np.prod(np.meshgrid(np.ones(len(grid)), *(w for _, w in rules), indexing="ij"), 0)
    ln_base = (np.log(weights.ravel()) + part.ln_base(samples)).reshape(len(grid), -1)
    ln_base, features = jax.device_put(cast_floats((ln_base, part.features(samples)), np.float32))
    return _Mesh(ln_base, features, {name: samples[name][: ln_base.shape[1]] for name in others})


@partial(jax.jit, static_argnums=0)
def _primary_density(part: PairedMasses, grid: jax.Array, points: Values) -> jax.Array:
    return jax.vmap(lambda point: part.primary_density(grid, part.constants(point)))(points)


def _integrated(part: Component, mesh: _Mesh, rows: tuple[Values, np.ndarray | None]) -> np.ndarray:
    """The sums over the nodes, for a batch of points with any weights as (point, node)."""
    points, weights = rows
    sums = _sums(part, mesh.ln_base, mesh.features, _constants(part, points), weights)
    return np.asarray(sums).T


# Compiled apart, so that XLA does not fuse this scalar work into the loop over the mesh.
@partial(jax.jit, static_argnums=0)
def _constants(part: Component, points: Values) -> Values:
    return cast_floats(jax.vmap(part.constants, out_axes=-1, axis_size=BATCH)(points), jnp.float32)


@partial(jax.jit, static_argnums=0)
def _sums(
    part: Component, ln_base: jax.Array, features: Values, constants: Values, weights: Any
) -> jax.Array:
    def row_sums(row: tuple[jax.Array, Values]) -> jax.Array:
        def at_point(own: Values) -> jax.Array:
            return Model((part,)).evaluate(row[0], [row[1]], [own])

        densities = jax.vmap(at_point, in_axes=-1, out_axes=-1, axis_size=BATCH)(constants)
        return (densities if weights is None else densities * weights.T).sum(axis=0)

    rows = jax.tree.map(lambda values: values.reshape(ln_base.shape), features)
    return jax.lax.map(row_sums, (ln_base, rows))
