"""A quick approximation to ln L and its gradient, which guides the gradient sampler's moves.

No result rests on its accuracy: every move is accepted or rejected by the exact `Likelihood`.

Each component is evaluated once for each of its `cells`, a few thousand in place of all samples.
A sample's log weight is then a sum of one entry from each component's table. The gradient with
respect to the tables takes one more pass over the samples, and JAX carries it on to the
hyperparameters. The chains lie on the last axis, so that one lookup serves them all.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from experiments.models.components.base import Component, Values
from experiments.models.kernels import kernel_of
from experiments.models.kernels.exponential import exp
from experiments.models.model import Model
from experiments.models.priors import Priors
from experiments.padding import padded
from experiments.population.cuts import Cut, margin
from experiments.population.estimate import (
    CatalogSize,
    GroupSums,
    Multiplicities,
    ScaledSums,
    combine,
)
from experiments.population.likelihood import grouped_rows

# The samples of a tile belong to one group. A block of tiles fits the processor's cache.
_TILE = 64
_TILES_PER_BLOCK = 16
# Counts are rounded up to multiples of these, so that similar catalogs share compiled code.
_CELL_MULTIPLE = 512
_BLOCK_MULTIPLE = 8
# A table is cut off this far from its mean, which keeps squared weights within float32.
_LOWEST_ENTRY = -30.0
_TINY = 1e-30


class _Rows(NamedTuple):
    """The samples in blocks: their fixed log weights, each one's cells, and each tile's group."""

    ln_base: jax.Array
    cells: tuple[jax.Array, ...]
    tile_groups: jax.Array


class _Cells(NamedTuple):
    """A component's features at the mean of each cell, and the cells' shares of the samples."""

    features: Values
    shares: jax.Array


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ApproximateLikelihood:
    """ln L and the cut's margin, as a JAX function of the prior's standard normal coordinates.

    Make one with `of`.

    Attributes
    ----------
    model, priors, cut
        Those of the fit.
    rows, cells
        The samples, and the cells of each component.
    ln_offsets
        The log of the factor by which each group's weights are divided, events first.
    sample_counts, total_generated
        The counts of the catalog.
    event_multiplicities, injection_multiplicities
        How often it holds each group.
    """

    model: Model = field(metadata={"static": True})
    priors: Priors = field(metadata={"static": True})
    cut: Cut = field(metadata={"static": True})
    rows: _Rows
    cells: tuple[_Cells, ...]
    ln_offsets: np.ndarray
    sample_counts: np.ndarray
    total_generated: float
    event_multiplicities: np.ndarray
    injection_multiplicities: np.ndarray

    @classmethod
    def of(
        cls,
        model: Model,
        priors: Priors,
        cut: Cut,
        events: xr.Dataset,
        injections: xr.Dataset,
        injection_groups: np.ndarray | None = None,
        group_count: int = 0,
    ) -> "ApproximateLikelihood":
        """Sort a catalog's samples into cells.

        Parameters
        ----------
        model, priors, cut
            Those of the fit.
        events, injections, injection_groups, group_count
            As for `Likelihood`.
        """
        first, second = grouped_rows(model, events, injections, injection_groups, group_count)
        samples = {
            name: np.append(first.samples[name], second.samples[name]).astype(float)
            for name in model.columns
        }
        groups = np.append(first.groups, first.group_count + second.groups)
        ln_base = np.append(first.ln_weights, second.ln_weights) + model.kernel.ln_base(samples)
        kept = np.flatnonzero(ln_base > -np.inf)
        kept = kept[np.argsort(groups[kept], kind="stable")]
        samples = {name: values[kept] for name, values in samples.items()}
        groups = groups[kept]

        count = first.group_count + second.group_count
        sizes = np.bincount(groups, minlength=count)
        ln_offsets = np.bincount(groups, ln_base[kept], count) / np.maximum(sizes, 1)
        numbers, cells = zip(*(_cells(part, samples) for part in model.components), strict=True)
        rows = _in_blocks(ln_base[kept] - ln_offsets[groups], numbers, sizes)
        size = CatalogSize.of(events, injections)
        return cls(
            model,
            priors,
            cut,
            rows,
            cells,
            ln_offsets,
            size.sample_counts.astype(float),
            float(size.total_generated),
            np.ones(first.group_count),
            np.ones(second.group_count),
        )

    def resampled(self, catalog: Multiplicities) -> "ApproximateLikelihood":
        """Give the approximation for a catalog that holds each group some number of times."""
        return replace(
            self,
            total_generated=float(catalog.size.total_generated),
            event_multiplicities=catalog.events.astype(float),
            injection_multiplicities=catalog.injections.astype(float),
        )

    def __call__(self, normals: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Compute ln L and the margin at each row of `normals`. JAX must be set to float64."""

        def constants_at(row: jax.Array) -> list[Values]:
            return self.model.kernel.constants(self.priors.from_normal(row))

        constants = jax.vmap(constants_at, out_axes=-1)(normals)
        # The barriers keep XLA from fusing each stage into the next, which would repeat its work.
        constants = jax.lax.optimization_barrier(constants)
        tables = tuple(
            _table(part, cells, own, len(normals))
            for part, cells, own in zip(self.model.components, self.cells, constants, strict=True)
        )
        tiles = _tile_sums(jax.lax.optimization_barrier(tables), self.rows).astype(float)
        sums = jax.ops.segment_sum(tiles, self.rows.tile_groups.ravel(), self.ln_offsets.size)
        totals, squares = cast(np.ndarray, sums).transpose(1, 2, 0)
        events, injections = (
            ScaledSums(totals[:, part], squares[:, part], self.ln_offsets[part])
            for part in (slice(self.sample_counts.size), slice(self.sample_counts.size, None))
        )
        estimate = combine(
            GroupSums.of(events, injections, self.sample_counts, np.ones(1)),
            CatalogSize(self.sample_counts, self.total_generated, 1),
            self.event_multiplicities,
            self.injection_multiplicities,
        )
        margins = margin(self.cut, estimate, self.event_multiplicities.sum())
        return jnp.asarray(estimate.ln_likelihood), jnp.asarray(margins)


def _rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _cells(part: Component, samples: dict[str, np.ndarray]) -> tuple[np.ndarray, _Cells]:
    """Give each sample's cell of a component, and those cells."""
    _, numbers, counts = np.unique(part.cells(samples), return_inverse=True, return_counts=True)
    size = _rounded_up(counts.size, _CELL_MULTIPLE)
    names = (*part.columns, *part.given)
    means = {name: np.bincount(numbers, samples[name]) / counts for name in names}
    # A cell need not be convex. Where its mean lies outside it, one of its samples stands for it.
    cells = part.cells({name: np.append(samples[name], means[name]) for name in names})
    member = np.zeros(counts.size, int)
    member[numbers] = np.arange(numbers.size)
    inside = cells[numbers.size :] == cells[member]
    means = {name: np.where(inside, means[name], samples[name][member]) for name in names}
    features = kernel_of(part).features({name: padded(x, size) for name, x in means.items()})
    shares = np.pad(counts / counts.sum(), (0, size - counts.size))
    with jax.enable_x64():
        return numbers, _Cells(*jax.device_put((features, shares)))


def _in_blocks(ln_base: np.ndarray, cells: tuple[np.ndarray, ...], sizes: np.ndarray) -> _Rows:
    """Lay out samples that are sorted by group, with `sizes` samples in each."""
    tile_counts = -(-sizes // _TILE)
    tiles = _rounded_up(tile_counts.sum(), _TILES_PER_BLOCK * _BLOCK_MULTIPLE)
    shifts = _TILE * (np.cumsum(tile_counts) - tile_counts) - (np.cumsum(sizes) - sizes)
    positions = np.arange(ln_base.size) + np.repeat(shifts, sizes)

    def laid_out(values: np.ndarray, fill: float, dtype: type) -> jax.Array:
        array: np.ndarray = np.full(tiles * _TILE, fill, dtype)
        array[positions] = values
        return jax.device_put(array.reshape(-1, _TILES_PER_BLOCK * _TILE))

    tile_groups = padded(np.repeat(np.arange(sizes.size, dtype=np.int32), tile_counts), tiles)
    return _Rows(
        laid_out(ln_base, -np.inf, np.float32),
        tuple(laid_out(numbers, 0, np.int32) for numbers in cells),
        jax.device_put(tile_groups.reshape(-1, _TILES_PER_BLOCK)),
    )


def _table(part: Component, cells: _Cells, constants: Values, chains: int) -> jax.Array:
    """Compute a component's log density in each cell, as (cell, chain), less its mean."""

    def at_point(own: Values) -> jax.Array:
        exponent, factor = kernel_of(part).terms(cells.features, own)
        ln_density = exponent + jnp.log(jnp.maximum(factor, _TINY))
        return jnp.broadcast_to(ln_density, cells.shares.shape)

    table = jax.vmap(at_point, in_axes=-1, out_axes=-1, axis_size=chains)(constants)
    # A factor that all densities share cancels in ln L, so it has no gradient.
    floored = jnp.maximum(table, table.max(axis=0) + 2 * _LOWEST_ENTRY)
    centred = table - jax.lax.stop_gradient(cells.shares @ floored)
    # Only now is float32 safe: in it, the gradient in the foot of a taper is NaN.
    return jnp.maximum(centred, _LOWEST_ENTRY).astype(np.float32)


def _weights(tables: tuple[jax.Array, ...], block: _Rows) -> jax.Array:
    """Compute the weights of one block, as (tile, sample, chain)."""
    ln_weights = block.ln_base[:, None]
    for table, cells in zip(tables, block.cells, strict=True):
        ln_weights += table.at[cells].get(mode="promise_in_bounds", wrap_negative_indices=False)
    return jax.lax.optimization_barrier(exp(ln_weights)).reshape(_TILES_PER_BLOCK, _TILE, -1)


@jax.custom_vjp
def _tile_sums(tables: tuple[jax.Array, ...], rows: _Rows) -> jax.Array:
    """Sum the weights and their squares over each tile, as (tile, 2, chain)."""

    def of_block(block: _Rows) -> jax.Array:
        weights = _weights(tables, block)
        return jnp.stack([weights.sum(axis=1), (weights**2).sum(axis=1)], axis=1)

    return jax.lax.map(of_block, rows).reshape(-1, 2, tables[0].shape[1])


def _tile_sums_backwards(
    inputs: tuple[tuple[jax.Array, ...], _Rows], cotangents: jax.Array
) -> tuple[tuple[jax.Array, ...], None]:
    """Compute the weights again, which is quicker than keeping them, and add each to its cells."""
    tables, rows = inputs

    def add_block(
        gradients: tuple[jax.Array, ...], own: tuple[_Rows, jax.Array]
    ) -> tuple[tuple[jax.Array, ...], None]:
        block, slopes = own
        weights = _weights(tables, block)
        terms = weights * (slopes[:, :1] + 2 * slopes[:, 1:] * weights)
        terms = jax.lax.optimization_barrier(terms.reshape(-1, terms.shape[-1]))
        return tuple(
            gradient.at[cells].add(terms, mode="promise_in_bounds", wrap_negative_indices=False)
            for gradient, cells in zip(gradients, block.cells, strict=True)
        ), None

    by_block = cotangents.reshape(-1, _TILES_PER_BLOCK, *cotangents.shape[1:])
    return jax.lax.scan(add_block, tuple(map(jnp.zeros_like, tables)), (rows, by_block))[0], None


_tile_sums.defvjp(lambda *inputs: (_tile_sums(*inputs), inputs), _tile_sums_backwards)
