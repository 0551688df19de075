"""Sums of importance weights per group of samples: the inner loop of every fit.

Samples lie in tiles that each belong to one group. Tiles form blocks, sized for the processor's
cache, and blocks form slabs of one fixed shape, so that new data compile nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from experiments.models.components.base import Samples, Values
from experiments.models.model import Model
from experiments.models.precision import cast_floats

_TILE = 32
# Each group's largest fixed weight is scaled to exp(18). Densities are mostly far below 1, so
# this centres the squared weights in the range of float32.
_LN_SCALE = 18.0
# Slabs started before the first is read, to keep the device busy.
_QUEUED_SLABS = 8
# XLA otherwise leaves half of each AVX-512 register unused. Other devices ignore this.
_jit = partial(jax.jit, compiler_options={"xla_cpu_prefer_vector_width": 512})


class Blocking(NamedTuple):
    """How the work is divided, so that it fits the processor's caches.

    Attributes
    ----------
    batch
        The hyperparameter points in one call.
    block
        The samples in one block.
    blocks, groups
        The blocks in one slab, which is what one call reads, and its most groups.
    """

    batch: int
    block: int
    blocks: int
    groups: int


def default_blocking(model: Model) -> Blocking:
    """Cache-sized blocks on a CPU; one large block per call on an accelerator."""
    if model.kernel.wants_whole_arrays:
        return Blocking(batch=4, block=2**17, blocks=1, groups=512)
    if jax.default_backend() == "cpu":
        return Blocking(batch=64, block=1024, blocks=32, groups=64)
    return accelerator_blocking((jax.devices()[0].memory_stats() or {}).get("bytes_limit", 2**33))


def accelerator_blocking(memory: int) -> Blocking:
    """The largest block whose intermediate arrays leave most of so many bytes to the samples."""
    batch = 256
    arrays = 16
    share = 0.25
    fitting = int(np.log2(share * memory / (batch * arrays * np.float32().nbytes)))
    return Blocking(batch, 2 ** min(max(fitting, 12), 18), blocks=1, groups=512)


class _Slab(NamedTuple):
    """Arrays on the device, shaped (block, sample) or (block, tile)."""

    ln_base: jax.Array
    features: list[Values]
    tile_groups: jax.Array


class _PlacedSlab(NamedTuple):
    """A slab, with the group of each of its local groups and of each (block, tile), or -1."""

    slab: _Slab
    groups: np.ndarray
    tile_groups: np.ndarray


@dataclass(frozen=True)
class GroupedSamples:
    """Samples laid out on the device, for summing their weights by group.

    Attributes
    ----------
    model
        The population model.
    blocking
        The sizes of the pieces.
    slabs
        The samples, in pieces of equal shape that share one compiled function.
    ln_offsets
        For each group, the log of the factor by which its sums come out divided.
    """

    model: Model
    blocking: Blocking
    slabs: tuple[_PlacedSlab, ...]
    ln_offsets: np.ndarray

    @classmethod
    def build(
        cls,
        model: Model,
        samples: Samples,
        ln_weights: np.ndarray,
        groups: np.ndarray,
        group_count: int,
        blocking: Blocking,
    ) -> "GroupedSamples":
        """Lay out samples, which may be in any order of groups.

        Parameters
        ----------
        model
            The population model.
        samples
            The source parameters of each sample.
        ln_weights
            The log of the factor by which each sample's density is multiplied.
        groups, group_count
            The group of each sample, and the number of groups.
        blocking
            The sizes of the pieces.
        """
        slab_size = blocking.block * blocking.blocks
        ln_base = np.array(ln_weights, float)
        for start in range(0, ln_base.size, slab_size):
            part = slice(start, start + slab_size)
            ln_base[part] += model.kernel.ln_base(
                {name: samples[name][part] for name in model.columns}
            )
        largest = np.full(group_count, -np.inf)
        np.maximum.at(largest, groups, ln_base)
        ln_offsets = np.where(np.isfinite(largest), largest - _LN_SCALE, 0)

        order = np.argsort(groups, kind="stable")
        ends = np.cumsum(counts := np.bincount(groups, minlength=group_count))
        tile_counts = -(-counts // _TILE)
        tile_groups = np.repeat(np.arange(group_count), tile_counts)
        first_tiles = np.cumsum(tile_counts) - tile_counts
        tile_starts = (np.arange(tile_groups.size) - first_tiles[tile_groups]) * _TILE
        tile_starts += (ends - counts)[tile_groups]

        slabs = []
        stop = 0
        while (start := stop) < tile_groups.size:
            group_limit = int(np.searchsorted(tile_groups, tile_groups[start] + blocking.groups))
            stop = min(start + slab_size // _TILE, group_limit)
            tiles = slice(start, stop)
            owners = tile_groups[tiles, None]
            positions = tile_starts[tiles, None] + np.arange(_TILE)
            rows = order[np.minimum(positions, ends[owners] - 1)]
            scaled = np.where(positions < ends[owners], ln_base[rows] - ln_offsets[owners], -np.inf)
            columns = {name: samples[name][rows.ravel()] for name in model.columns}
            slabs.append(_place(model, columns, scaled.ravel(), owners.ravel(), blocking))
        return cls(model, blocking, tuple(slabs), ln_offsets)

    def sums(self, constants: Sequence[Values], wanted: np.ndarray) -> np.ndarray:
        """Sums of weights and of their squares in the wanted groups, shaped (2, point, group)."""
        total = np.zeros((self.ln_offsets.size, 2, jax.tree.leaves(constants)[0].shape[-1]))
        # The last entry is for tiles that are not in use.
        wanted_or_unused = np.append(wanted, False)
        with jax.enable_x64():
            for start in range(0, len(self.slabs), _QUEUED_SLABS):
                queued = []
                for slab, groups, tile_groups in self.slabs[start : start + _QUEUED_SLABS]:
                    needed = wanted_or_unused[tile_groups].any(axis=1)
                    if count := np.count_nonzero(needed):
                        work = np.argsort(~needed, kind="stable"), count
                        sums = _slab_sums(self.model, self.blocking.groups, slab, constants, *work)
                        queued.append((groups, sums))
                for groups, sums in queued:
                    total[groups] += np.asarray(sums)[: groups.size]
        return total[wanted].transpose(1, 2, 0)

    def times_blend(
        self, batches: Sequence[tuple[Sequence[Values], np.ndarray]]
    ) -> "GroupedSamples":
        """The same samples, each weighted once more by a blend of its weights at some points.

        A batch holds the points' constants, and their shares as (group, point).
        """
        slabs = []
        for placed in self.slabs:
            local = np.resize(placed.groups, self.blocking.groups)
            blend = sum(
                _slab_blend(self.model, placed.slab, constants, shares[local].astype(np.float32))
                for constants, shares in batches
            )
            slab = placed.slab._replace(ln_base=placed.slab.ln_base + jnp.log(blend))
            slabs.append(placed._replace(slab=slab))
        return replace(self, slabs=tuple(slabs))


def _place(
    model: Model, samples: Samples, ln_base: np.ndarray, tile_groups: np.ndarray, blocking: Blocking
) -> _PlacedSlab:
    """Whole tiles as a slab, sorted so that as many blocks as possible can take the shortcut."""
    data = ln_base, model.kernel.features(samples)
    if keys := list(model.kernel.shortcut_features(data[1]).values()):
        rows = np.lexsort((keys[0], np.repeat(tile_groups, _TILE))).reshape(-1, _TILE)
        tile_order = np.argsort(keys[0][rows[:, 0]], kind="stable")
        data = jax.tree.map(lambda values: values[rows[tile_order].ravel()], data)
        tile_groups = tile_groups[tile_order]
    groups, local_groups = np.unique(tile_groups, return_inverse=True)
    tile_shape = blocking.blocks, blocking.block // _TILE
    slab = _Slab(
        _to_blocks(data[0], blocking, fill=-np.inf),
        jax.tree.map(partial(_to_blocks, blocking=blocking), data[1]),
        jax.device_put(np.resize(local_groups.astype(np.int32), tile_shape)),
    )
    unused = np.full(np.prod(tile_shape) - tile_groups.size, -1)
    return _PlacedSlab(slab, groups, np.append(tile_groups, unused).reshape(tile_shape))


def _to_blocks(values: np.ndarray, blocking: Blocking, fill: float | None = None) -> jax.Array:
    dtype = np.int32 if values.dtype.kind == "i" else np.float32
    padded = np.full(blocking.blocks * blocking.block, values[-1] if fill is None else fill, dtype)
    padded[: values.size] = values
    return jax.device_put(padded.reshape(blocking.blocks, blocking.block))


def batch_constants(model: Model, points: Values, dtype: type) -> list[Values]:
    """Compute the kernels' constants of a `model` in float64, and round them to `dtype`.

    The `points` are on the last axis of each.
    """
    with jax.enable_x64():
        return _to_precision(_exact_constants(model, points), dtype)


# Compiled apart from the sample loop, into which XLA would otherwise fuse this scalar work.
@partial(_jit, static_argnums=0)
def _exact_constants(model: Model, points: Values) -> list[Values]:
    return jax.vmap(model.kernel.constants, out_axes=-1)(points)


_to_precision = jax.jit(cast_floats, static_argnums=1)


@partial(_jit, static_argnums=(0, 1))
def _slab_sums(
    model: Model,
    groups: int,
    slab: _Slab,
    constants: Sequence[Values],
    blocks: jax.Array,
    block_count: int,
) -> jax.Array:
    """Float64 sums over the first `block_count` of `blocks`, shaped (group, 2, point).

    Per-sample work takes the precision of the constants.
    """
    example = jax.tree.leaves(constants)[0]
    batch = example.shape[-1]
    dtype = example.dtype

    def tile_sums(shortcut: bool, ln_base: jax.Array, features: list[Values]) -> jax.Array:
        at_point = partial(model.kernel.evaluate, ln_base, features, shortcut=shortcut)
        tiles = jax.vmap(at_point, in_axes=-1, out_axes=-1)(constants).reshape(-1, _TILE, batch)
        return jnp.stack([tiles.sum(1), (tiles**2).sum(1)], axis=1)

    def add(index: Any, sums: jax.Array) -> jax.Array:
        ln_base, features, tile_groups = jax.tree.map(lambda x: x[index].ravel(), slab)
        shortcut = jnp.array(True)
        for part, feature in model.kernel.shortcut_features(features).items():
            shortcut &= feature.min() > constants[part]["shortcut_above"].max()
        branches = partial(tile_sums, True), partial(tile_sums, False)
        new = jax.lax.cond(shortcut, *branches, *cast_floats((ln_base, features), dtype))
        return sums.at[tile_groups].add(new.astype(sums.dtype), mode="promise_in_bounds")

    empty = jnp.zeros((groups, 2, batch))
    if batch == 1:
        # For a single point the whole slab fits the cache, and a loop would only add overhead.
        return add(..., empty)
    return jax.lax.fori_loop(0, block_count, lambda step, sums: add(blocks[step], sums), empty)


@partial(_jit, static_argnums=0)
def _slab_blend(
    model: Model, slab: _Slab, constants: Sequence[Values], shares: jax.Array
) -> jax.Array:
    """Each sample's weights, summed over the points with its group's shares."""

    def blend(block: _Slab) -> jax.Array:
        at_point = partial(model.kernel.evaluate, block.ln_base, block.features)
        weights = jax.vmap(at_point, in_axes=-1, out_axes=-1)(constants)
        tiles = weights.reshape(-1, _TILE, shares.shape[1]) * shares[block.tile_groups, None]
        return tiles.sum(-1).ravel()

    return jax.lax.map(blend, slab)
