"""A population's one-dimensional distributions on grids, for many hyperparameter points."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from experiments.catalogs.columns import column_attrs
from experiments.labels import labelled
from experiments.population.components import Component
from experiments.population.components.base import Values
from experiments.population.components.combined import Mixture, Renamed, Varying
from experiments.population.components.pairing import PairedMasses
from experiments.population.model import Model
from experiments.population.sums import cast_floats

QUANTILES = (0.05, 0.5, 0.95)
#: Where differential rates are quoted, as the LVK does.
RATE_REDSHIFT = 0.2

_BATCH, _BINS = 64, 16
_MASS_NODES, _NODES = 400, 61


class Curve(NamedTuple):
    """A distribution over `column`: per unit of the merger rate, or normalised."""

    column: str
    long_name: str
    units: str
    is_rate: bool


_AT = f"at z = {RATE_REDSHIFT}"
CURVES = {
    "rate_mass_1": Curve("mass_1", f"dR/dm1 {_AT}", "Gpc-3 yr-1 solMass-1", True),
    "rate_mass_ratio": Curve("mass_ratio", f"dR/dq {_AT}", "Gpc-3 yr-1", True),
    "density_spin": Curve("a_1", "density of the spin magnitude", "1", False),
    "density_tilt": Curve("cos_tilt_1", "density of cos(tilt)", "1", False),
    "density_chi_eff": Curve("chi_eff", "density of chi_eff", "1", False),
    "density_chi_p": Curve("chi_p", "density of chi_p", "1", False),
    "rate_redshift": Curve("redshift", "merger rate density", "Gpc-3 yr-1", True),
}
#: The same with the masses normalised, as arXiv:2510.06220 shows them.
DENSITY_CURVES = {
    "density_mass_1": Curve("mass_1", "density of the primary mass", "solMass-1", False),
    "density_mass_ratio": Curve("mass_ratio", "density of the mass ratio", "1", False),
    **{name: curve for name, curve in CURVES.items() if not curve.column.startswith("mass")},
}


def curve_grids(model: Model, kinds: Mapping[str, Curve] = CURVES) -> dict[str, np.ndarray]:
    """The grid of each curve that the model has."""
    grids = {}
    for name, (column, *_) in kinds.items():
        if column in model.columns:
            span = model.component_of(column).span(column)
            mass = column == "mass_1"
            grids[name] = np.geomspace(*span, _MASS_NODES) if mass else np.linspace(*span, _NODES)
    return grids


def curve_draws(
    model: Model, draws: Values, kinds: Mapping[str, Curve] = CURVES
) -> Iterator[tuple[str, np.ndarray]]:
    """Each curve as (grid, draw), for draws that include the `rate`."""
    table, rows = np.unique(model.as_table(draws), axis=0, return_inverse=True)
    points = dict(zip(model.parameters, table.T, strict=True))
    at_redshift = model.redshift.evolution(np.array([RATE_REDSHIFT]), points)
    for name, grid in curve_grids(model, kinds).items():
        if (curve := kinds[name]).column == "redshift":
            values = model.redshift.evolution(grid, points)
        elif curve.is_rate:
            values = at_redshift * marginal(model, curve.column, grid, points, RATE_REDSHIFT)
        else:
            values = marginal(model, curve.column, grid, points)
        yield name, np.ascontiguousarray(values[rows].T * (draws["rate"] if curve.is_rate else 1))


def quantile_curves(
    model: Model, draws: Values, kinds: Mapping[str, Curve] = CURVES
) -> dict[str, np.ndarray]:
    """Each curve's `QUANTILES` over equal-weight draws."""
    return {k: np.quantile(v, QUANTILES, axis=1) for k, v in curve_draws(model, draws, kinds)}


def curve_node(
    model: Model,
    draws: Values,
    kinds: Mapping[str, Curve] = CURVES,
    suffix: str = "",
    meaning: str = "",
) -> xr.Dataset:
    """`quantile_curves` with their labels. A `suffix` to their names comes with its `meaning`."""
    curves = quantile_curves(model, draws, kinds)
    node = labelled_curves(model, curves, "quantile", kinds, suffix, meaning)
    return node.assign_coords(quantile=list(QUANTILES))


def labelled_curves(
    model: Model,
    curves: Mapping[str, np.ndarray],
    dim: str,
    kinds: Mapping[str, Curve] = CURVES,
    suffix: str = "",
    meaning: str = "",
) -> xr.Dataset:
    """Curves shaped (`dim`, grid), with their grids, long names and units."""
    variables, glossary, coords = {}, {}, {}
    for name, grid in curve_grids(model, kinds).items():
        column, long_name, units, _ = kinds[name]
        variables[name + suffix] = (dim, column), curves[name]
        glossary[name + suffix] = long_name + meaning, units
        coords[column] = column, grid, column_attrs(column)
    return labelled(glossary, variables, **coords)


def marginal(
    model: Model, column: str, grid: np.ndarray, points: Values, redshift: float | None = None
) -> np.ndarray:
    """The normalised density of one column as (point, grid): at a `redshift`, or over all."""
    part = model.component_of(column)
    others = tuple(other for other in model.components if other is not part)

    def instead(*parts: Component, at: Values = points) -> np.ndarray:
        return marginal(Model((*others, *parts)), column, grid, at, redshift)

    if isinstance(part, Mixture):
        pairs = zip(part.shares(points), part.parts, strict=True)
        return np.sum([share[:, None] * instead(*own.components) for share, own in pairs], axis=0)
    inner = part.part if isinstance(part, Renamed) else part
    own = part.inner(points) if isinstance(part, Renamed) else points
    if isinstance(inner, Varying):
        steady = Model((inner.part,))
        if inner.column == "redshift" and redshift:
            return marginal(steady, column, grid, inner.at(own, redshift))
        # Each of a few bins of the other column stands in by its mean.
        edges = np.linspace(inner.low, inner.high, _BINS * _BINS + 1)
        middles = ((edges[1:] + edges[:-1]) / 2).reshape(_BINS, _BINS)
        weights = marginal(model, inner.column, middles.ravel(), points, redshift) + 1e-300
        weights = (weights / weights.sum(axis=1, keepdims=True)).reshape(-1, _BINS, _BINS)
        bins = zip(weights.sum(axis=2).T, np.sum(weights * middles, axis=2).T, strict=True)
        return np.sum(
            [w[:, None] * marginal(steady, column, grid, inner.at(own, x / w)) for w, x in bins],
            axis=0,
        )
    if inner is not part:
        return marginal(Model((inner,)), column, grid, own, redshift)
    if column == "mass_1" and isinstance(part, PairedMasses):
        return _in_batches(partial(_primary_density, part, grid), part, points)
    return _in_batches(partial(_integrated, part, *_mesh(part, column, tuple(grid))), part, points)


def _in_batches(function: Callable[[Values], Any], part: Component, points: Values) -> np.ndarray:
    size = len(next(iter(points.values())))
    if not part.parameters:
        points = {"unused": np.zeros(size)}
    names, results = part.parameters or points, []
    with jax.enable_x64():
        for start in range(0, size, _BATCH):
            rows = slice(start, start + _BATCH)
            results.append(function({n: np.resize(points[n][rows], _BATCH) for n in names}))
    return np.concatenate(results)[:size].astype(float)


@cache
def _mesh(part: Component, column: str, grid: tuple[float, ...]) -> tuple[Any, Any]:
    """The fixed terms at each grid value and quadrature node, with the nodes' weights."""
    rules = [part.quadrature(name) for name in part.columns if name != column]
    names = [column, *(name for name in part.columns if name != column)]
    mesh = np.meshgrid(grid, *(nodes for nodes, _ in rules), indexing="ij")
    samples = {name: values.ravel() for name, values in zip(names, mesh, strict=True)}
    weights = np.prod(np.meshgrid(np.ones(len(grid)), *(w for _, w in rules), indexing="ij"), 0)
    ln_base = (np.log(weights.ravel()) + part.ln_base(samples)).reshape(len(grid), -1)
    return jax.device_put(cast_floats((ln_base, part.features(samples)), np.float32))


@partial(jax.jit, static_argnums=0)
def _primary_density(part: PairedMasses, grid: jax.Array, points: Values) -> jax.Array:
    return jax.vmap(lambda point: part.primary_density(grid, part.constants(point)))(points)


def _integrated(part: Component, ln_base: jax.Array, features: Values, points: Values) -> Any:
    sums = _sums(part, ln_base, features, _constants(part, points))
    return np.broadcast_to(np.asarray(sums).T, (_BATCH, len(ln_base)))


# Compiled apart, so that XLA does not fuse this scalar work into the loop over the mesh.
@partial(jax.jit, static_argnums=0)
def _constants(part: Component, points: Values) -> tuple[Values, jax.Array]:
    """With an array that sets the batch's size, since a component may have no constants."""
    constants = jax.vmap(part.constants, out_axes=-1)(points)
    return cast_floats(constants, np.float32), jnp.zeros(_BATCH)


@partial(jax.jit, static_argnums=0)
def _sums(part: Component, ln_base: jax.Array, features: Values, constants: Any) -> jax.Array:
    def row_sums(row: tuple[jax.Array, Values]) -> jax.Array:
        def at_point(point: tuple[Values, jax.Array]) -> jax.Array:
            return Model((part,)).evaluate(row[0], [row[1]], [point[0]])

        return jax.vmap(at_point, in_axes=-1, out_axes=-1)(constants).sum(axis=0)

    rows = jax.tree.map(lambda values: values.reshape(ln_base.shape), features)
    return jax.lax.map(row_sums, (ln_base, rows))
