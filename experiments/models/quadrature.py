"""The marginal distribution of one column of one component, by quadrature over the others."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from experiments.grids import bin_edges
from experiments.models.components import Component
from experiments.models.components.b_splines import BSplineMasses
from experiments.models.components.base import Samples, Values
from experiments.models.components.masses import PairedMasses
from experiments.models.model import Model
from experiments.models.precision import cast_floats
from experiments.padding import in_batches

# Points are evaluated this many at a time, so that nothing compiles twice.
_BATCH = 64
# The columns on which a component depends are cut into about this many bins in all. Their shares
# are summed from about this many cells, over all the columns that decide them.
_GIVEN_BINS = 256
_ANCESTOR_CELLS = 2**15

#: A column, with the nodes and the weights of a quadrature rule for it.
_Rule = tuple[str, tuple[float, ...], tuple[float, ...]]


class _Mesh(NamedTuple):
    """The fixed terms at each (grid value, node), and the other columns at each node."""

    ln_base: jax.Array
    features: Sequence[Values]
    nodes: dict[str, np.ndarray]


def own_marginal(
    part: Component,
    column: str,
    grid: np.ndarray,
    points: Values,
    weights_at: Callable[[Samples], np.ndarray] | None = None,
) -> np.ndarray:
    """Integrate a component that depends on no other over all but one of its columns.

    Parameters
    ----------
    part, column, grid
        The component, the column, and its values.
    points
        The hyperparameters, with the points on a first axis.
    weights_at
        From the other columns at each node, it gives a factor shaped (point, node).

    Returns
    -------
    numpy.ndarray
        Shaped (point, grid).
    """
    with jax.enable_x64():
        if weights_at is None:
            if column == "mass_1" and isinstance(part, PairedMasses | BSplineMasses):
                # The sharp edges would spoil a quadrature over the mass ratio.
                return in_batches(partial(_primary_density, part, grid), points, _BATCH)
            part = part.covering(column)
        mesh = _mesh(part, column, tuple(grid))
        weights = None if weights_at is None else weights_at(mesh.nodes)
        return in_batches(partial(_integrated, part, mesh), (points, weights), _BATCH)


def conditional_marginal(
    part: Component,
    column: str,
    grid: np.ndarray,
    points: Values,
    ancestors: Sequence[tuple[Component, Values]],
    redshift: float | None,
) -> np.ndarray:
    """Integrate a component over its other columns, and average it over its given ones.

    Parameters
    ----------
    part, column, grid, points
        As for `own_marginal`.
    ancestors
        The components that decide the distribution of the given columns, each with its own points.
    redshift
        If given, only the sources at this redshift count, and it is among the ancestors' columns.

    Returns
    -------
    numpy.ndarray
        The normalised density, shaped (point, grid).
    """
    part = part.covering(column)
    owners = {name: each for each, _ in ancestors for name in each.columns}
    names = [*part.given, *(name for name in owners if name not in part.given)]
    free = [name for name in names if name != "redshift" or redshift is None]
    cells = int(_ANCESTOR_CELLS ** (1 / max(len(free), 1)))
    bins = min(int(_GIVEN_BINS ** (1 / len(part.given))), cells)
    cells_per_bin = min(cells // bins, 4)

    axes = []
    rules: list[_Rule] = []
    for name in names:
        count = bins * cells_per_bin if name in part.given else min(cells, _GIVEN_BINS)
        if name in free:
            edges = bin_edges(*owners[name].span(name), count, name == "mass_1")
            middles = (edges[1:] + edges[:-1]) / 2
            axes.append((middles, np.diff(edges)))
        else:
            middles = np.array([redshift])
            axes.append((middles, np.ones(1)))
        if name in part.given:
            centres = middles.reshape(min(bins, middles.size), -1).mean(axis=1)
            rules.append((name, tuple(centres), (1.0,) * centres.size))
    sources, volumes = _product(names, axes)
    mesh = _mesh(part, column, tuple(grid), tuple(rules))
    # Each given axis is split into (bin, cell), so that the cells of a bin can be summed.
    by_bin: list[int] = []
    for (_, bin_centres, _), (cell_centres, _) in zip(rules, axes, strict=False):
        by_bin += [len(bin_centres), cell_centres.size // len(bin_centres)]

    def of_batch(batch: tuple[Values, list[Values]]) -> np.ndarray:
        own, theirs = batch
        shares = np.ones((_BATCH, 1)) * volumes
        for (each, _), its_points in zip(ancestors, theirs, strict=True):
            shares *= np.hstack([slab for _, slab in Model((each,)).densities(sources, its_points)])
        shares = shares.reshape(_BATCH, *by_bin, -1)
        shares = shares.sum(axis=(*range(2, shares.ndim - 1, 2), -1)).reshape(_BATCH, -1)
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        weights = np.tile(shares, mesh.ln_base.shape[1] // shares.shape[1])
        return _integrated(part, mesh, (own, weights))

    with jax.enable_x64():
        return in_batches(of_batch, (points, [own for _, own in ancestors]), _BATCH)


def _product(
    names: Sequence[str], axes: Sequence[tuple[Sequence[float] | np.ndarray, ...]]
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Give the nodes and the weights of a product of rules, flattened in row-major order."""
    nodes = np.meshgrid(*(axis[0] for axis in axes), indexing="ij")
    weights = np.prod(np.meshgrid(*(axis[1] for axis in axes), indexing="ij"), axis=0)
    return {name: x.ravel() for name, x in zip(names, nodes, strict=True)}, weights.ravel()


@lru_cache(maxsize=64)
def _mesh(
    part: Component, column: str, grid: tuple[float, ...], given: tuple[_Rule, ...] = ()
) -> _Mesh:
    others = [name for name in part.columns if name != column]
    names = [column, *others, *(name for name, *_ in given)]
    axes = [(np.array(grid), np.ones(len(grid))), *map(part.quadrature, others)]
    axes += [(np.array(nodes), np.array(weights)) for _, nodes, weights in given]
    samples, weights = _product(names, axes)
    kernel = Model((part,)).kernel
    ln_base = (np.log(weights) + kernel.ln_base(samples)).reshape(len(grid), -1)
    nodes = {name: samples[name][: ln_base.shape[1]] for name in others}
    ln_base, features = jax.device_put(cast_floats((ln_base, kernel.features(samples)), np.float32))
    return _Mesh(ln_base, features, nodes)


@partial(jax.jit, static_argnums=0)
def _primary_density(
    part: PairedMasses | BSplineMasses, grid: jax.Array, points: Values
) -> jax.Array:
    return jnp.exp(jax.vmap(lambda point: part.ln_primary(point, grid))(points))


def _integrated(part: Component, mesh: _Mesh, rows: tuple[Values, np.ndarray | None]) -> np.ndarray:
    """Sum over the nodes, for a batch of points with any weights as (point, node)."""
    points, weights = rows
    sums = _sums(part, mesh.ln_base, mesh.features, _constants(part, points), weights)
    return np.asarray(sums).T


# Compiled apart, so that XLA does not fuse this scalar work into the loop over the mesh.
@partial(jax.jit, static_argnums=0)
def _constants(part: Component, points: Values) -> list[Values]:
    constants = jax.vmap(Model((part,)).kernel.constants, out_axes=-1, axis_size=_BATCH)(points)
    return cast_floats(constants, jnp.float32)


@partial(jax.jit, static_argnums=0)
def _sums(
    part: Component,
    ln_base: jax.Array,
    features: Sequence[Values],
    constants: Sequence[Values],
    weights: jax.Array | None,
) -> jax.Array:
    def row_sums(row: tuple[jax.Array, Sequence[Values]]) -> jax.Array:
        at_point = partial(Model((part,)).kernel.evaluate, *row)
        densities = jax.vmap(at_point, in_axes=-1, out_axes=-1, axis_size=_BATCH)(constants)
        return (densities if weights is None else densities * weights.T).sum(axis=0)

    rows = jax.tree.map(lambda values: values.reshape(ln_base.shape), features)
    return jax.lax.map(row_sums, (ln_base, rows))
