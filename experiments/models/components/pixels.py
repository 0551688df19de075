"""Weakly modelled populations, whose merger rate is constant within each bin of a grid.

References
----------
Heinzel, Mould & Vitale, arXiv:2406.16813, for pixels. Mandel et al., arXiv:1608.08223, for a
Gaussian process over binned masses.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial, reduce
from math import prod
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp

from experiments.catalogs.cosmology import Z_TOP
from experiments.errors import InputError
from experiments.grids import bin_edges
from experiments.limits import DEFAULT_COSMOLOGY
from experiments.models.components.base import Component, Number, Parameter, Samples, Values
from experiments.models.components.masses import BoundedMasses
from experiments.models.components.redshift import volume_table
from experiments.padding import in_batches

# A few thousand draws of this many bins take a gigabyte.
_MOST_BINS = 32_768
# The comoving volume is tabulated in this many cells of each bin in redshift.
_CELLS_PER_BIN = 128
# Points are evaluated this many at a time, so that nothing compiles twice.
_BATCH = 64
# Added to a Gaussian process's correlations, this keeps their Cholesky factor well defined.
_JITTER = 1e-6


@dataclass(frozen=True)
class Axis:
    """Bins that are even in a source parameter or, for a mass, in its logarithm.

    Attributes
    ----------
    column
        The source parameter.
    low, high, bins
        The range, and the number of bins.
    """

    column: str
    low: float
    high: float
    bins: int

    @property
    def is_logarithmic(self) -> bool:
        """Whether the bins are even in the logarithm."""
        return self.column in ("mass_1", "mass_2")

    @property
    def edges(self) -> np.ndarray:
        """The edges of the bins."""
        return bin_edges(self.low, self.high, self.bins, self.is_logarithmic)

    def holds(self, values: Number) -> Number:
        """Mark the values that are in range."""
        return (values >= self.low) & (values <= self.high)

    def bin_of(self, values: Number) -> Number:
        """Find the bin of each value. One that is out of range gets the nearest."""
        return values.__array_namespace__().searchsorted(self.edges[1:-1], values, side="right")


class BinnedComponent(Component):
    """A density that is a fixed measure times exp(`ln_rates`), which is constant in each bin."""

    @property
    @abstractmethod
    def grid(self) -> tuple[Axis, ...]:
        """The axes of the bins."""

    @abstractmethod
    def ln_rates(self, point: Values) -> jax.Array:
        """Compute the log of the merger rate in each bin, up to a constant."""

    @property
    @abstractmethod
    def volumes(self) -> np.ndarray:
        """The integral of the measure over each bin."""

    @abstractmethod
    def ln_measure(self, columns: Values) -> Number:
        """Compute the log of the measure at some sources. It is -inf outside the grid."""

    def coordinates(self, columns: Values) -> list[Number]:
        """Give the sources' values along each axis."""
        return [columns[axis.column] for axis in self.grid]

    def cells(self, samples: Values) -> Number:
        bins: Number = 0
        for axis, values in zip(self.grid, self.coordinates(samples), strict=True):
            bins = bins * axis.bins + axis.bin_of(values)
        return bins

    def ln_densities(self, point: Values) -> jax.Array:
        """Normalise the `ln_rates`, so that the density is theirs times the measure."""
        ln_rates = self.ln_rates(point)
        return ln_rates - logsumexp(ln_rates, b=self.volumes)

    def densities(self, points: Values) -> np.ndarray:
        """Compute exp(`ln_densities`) for points along a first axis."""
        own = {name: np.asarray(points[name], float) for name in self.parameters}
        with jax.enable_x64():
            return in_batches(partial(_densities, self), own, _BATCH)

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        columns = {name: jnp.asarray(columns[name]) for name in self.columns}
        return self.ln_densities(point).ravel()[self.cells(columns)] + self.ln_measure(columns)

    def _draw_bins(
        self, rng: np.random.Generator, point: Values, size: int
    ) -> tuple[np.ndarray, ...]:
        """Draw each source's bin along each axis."""
        one = {name: np.asarray(point[name])[None] for name in self.parameters}
        shares = self.densities(one)[0] * self.volumes
        drawn = rng.choice(shares.size, size, p=shares.ravel() / shares.sum())
        return np.unravel_index(drawn, shares.shape)


@partial(jax.jit, static_argnums=0)
def _densities(part: BinnedComponent, points: Values) -> jax.Array:
    return jnp.exp(jax.vmap(part.ln_densities)(points))


class _Measure(NamedTuple):
    """Along one axis: the edges of fine cells, and the integral of the measure up to each."""

    edges: np.ndarray
    cumulative: np.ndarray


@dataclass(frozen=True)
class Pixels(BinnedComponent):
    """A merger rate that is constant in each pixel of two or three source parameters.

    ln R = pixel_scale x pixels. R is per unit of ln m1 and of any other parameter. Along the

    redshift, it is per comoving volume and source time. With the prior `RandomWalk(step=1)` on

    `pixels`, `pixel_scale` is the typical difference in ln R between neighbours.

    Attributes
    ----------
    axes
        The grid.
    cosmology
        The name of the cosmology, if the redshift is among the axes.
    """

    kind: ClassVar[str] = "pixels"

    axes: tuple[Axis, ...]
    cosmology: str = DEFAULT_COSMOLOGY

    def __post_init__(self) -> None:
        if len(set(self.columns)) != len(self.axes) or len(self.axes) not in (2, 3):
            raise InputError(f"pixels need two or three columns, got {', '.join(self.columns)}")
        _check_bins([axis.bins for axis in self.axes])
        if "redshift" in self.columns:
            low, high = self.span("redshift")
            if low != 0 or high > Z_TOP:
                raise InputError(f"the redshifts must run from 0 to at most {Z_TOP:g}")

    @property
    def grid(self) -> tuple[Axis, ...]:
        return self.axes

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(axis.column for axis in self.axes)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {
            "pixel_scale": Parameter("typical step in ln R between neighbouring pixels", low=0),
            "pixels": Parameter(
                "ln R over pixel_scale",
                shape=tuple(axis.bins for axis in self.axes),
                dims=tuple(f"{name}_pixel" for name in self.columns),
            ),
        }

    def span(self, column: str) -> tuple[float, float]:
        axis = self.axes[self.columns.index(column)]
        return axis.low, axis.high

    def ln_rates(self, point: Values) -> jax.Array:
        return point["pixel_scale"] * jnp.asarray(point["pixels"])

    def _weight(self, axis: Axis, values: Number) -> Number:
        """Compute the measure along one axis."""
        if axis.column != "redshift":
            return 1 / values if axis.is_logarithmic else values * 0 + 1
        xp = values.__array_namespace__()
        table = volume_table(self.cosmology, axis.high)
        return values**2 * xp.interp(values, *table) / (1 + values)

    def _measure(self, axis: Axis) -> _Measure:
        edges = bin_edges(axis.low, axis.high, axis.bins * _CELLS_PER_BIN, axis.is_logarithmic)
        integrals = self._weight(axis, (edges[1:] + edges[:-1]) / 2) * np.diff(edges)
        return _Measure(edges, np.append(0, np.cumsum(integrals)))

    def _widths(self, axis: Axis) -> np.ndarray:
        return np.diff(self._measure(axis).cumulative[::_CELLS_PER_BIN])

    @property
    def volumes(self) -> np.ndarray:
        return reduce(np.multiply.outer, map(self._widths, self.axes))

    def ln_measure(self, columns: Values) -> Number:
        xp = columns[self.columns[0]].__array_namespace__()
        total: Number = 0.0
        for axis, values in zip(self.axes, self.coordinates(columns), strict=True):
            weights = xp.where(axis.holds(values), self._weight(axis, values), 0)
            with np.errstate(divide="ignore"):
                total = total + xp.log(weights)
        return total

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        sources = {}
        for axis, bins in zip(self.axes, self._draw_bins(rng, point, size), strict=True):
            edges, cumulative = self._measure(axis)
            below = cumulative[::_CELLS_PER_BIN][bins] + rng.random(size) * self._widths(axis)[bins]
            sources[axis.column] = np.interp(below, cumulative, edges)
        return sources

    def _summed(self, points: Values, *kept: str) -> np.ndarray:
        """Integrate the densities over all axes but some, which come out in the order given."""
        operands: list = [self.densities(points), [..., *range(len(self.axes))]]
        for index, axis in enumerate(self.axes):
            if axis.column not in kept:
                operands += [self._widths(axis), [index]]
        return np.einsum(*operands, [..., *map(self.columns.index, kept)])

    def rate_density(self, redshift: np.ndarray, points: Values) -> np.ndarray:
        """Compute R(z) as `Redshift.rate_density` does, if the redshift is among the axes."""
        axis = self.axes[self.columns.index("redshift")]
        return self._summed(points, "redshift")[:, axis.bin_of(redshift)] * axis.holds(redshift)

    def marginal(
        self, column: str, grid: np.ndarray, points: Values, redshift: float | None
    ) -> np.ndarray:
        """Compute the normalised density of one column, exactly.

        Parameters
        ----------
        column, grid
            The column, and its values.
        points
            The hyperparameters, with the points on a first axis.
        redshift
            If it is given and among the axes, only the sources at this redshift count.

        Returns
        -------
        numpy.ndarray
            Shaped (point, grid).
        """
        axis = self.axes[self.columns.index(column)]
        if redshift is None or "redshift" not in self.columns or column == "redshift":
            densities = self._summed(points, column)
        else:
            there = self.axes[self.columns.index("redshift")].bin_of(np.array(redshift))
            densities = self._summed(points, "redshift", column)[:, there]
            densities = densities / (densities @ self._widths(axis))[:, None]
        return densities[:, axis.bin_of(grid)] * self._weight(axis, grid) * axis.holds(grid)


def _check_bins(counts: list[int]) -> None:
    if min(counts) < 2 or prod(counts) > _MOST_BINS:
        raise InputError(
            f"bins must be at least 2 along each axis and at most {_MOST_BINS} in all, got {counts}"
        )


@dataclass(frozen=True)
class BinnedMasses(BoundedMasses, BinnedComponent):
    """A merger rate per ln m1 and ln m2 that is constant in each bin, under a Gaussian process.

    ln R = bin_scale x L bin_normals L^T. Here L L^T is the correlation of bins that are d apart in
    ln m, exp(-d^2 / (2 bin_length^2)). With standard normals as the prior of `bin_normals`, ln R
    has a squared-exponential kernel. The bins above the diagonal hold no sources.

    Attributes
    ----------
    bins
        The number of bins along each mass.
    """

    kind: ClassVar[str] = "binned_masses"

    bins: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_bins([self.bins, self.bins])

    @property
    def grid(self) -> tuple[Axis, ...]:
        names = "mass_1", "mass_2"
        return tuple(Axis(name, self.grid_min, self.grid_max, self.bins) for name in names)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {
            "bin_scale": Parameter("standard deviation of ln R between distant bins", low=0),
            "bin_length": Parameter("correlation length of ln R, in ln m", low=0),
            "bin_normals": Parameter(
                "independent normals from which ln R follows",
                shape=(self.bins, self.bins),
                dims=("mass_1_bin", "mass_2_bin"),
            ),
        }

    constraint = "bin_length > 0"

    def allows(self, point: Values) -> Number:
        return point["bin_length"] > 0

    def quadrature(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        # The density has steps, for which the midpoint rule is as good as any.
        edges = bin_edges(*self.span(column), self.bins * (512 // self.bins + 1), True)
        return np.sqrt(edges[1:] * edges[:-1]), np.diff(edges)

    @property
    def _width(self) -> float:
        return float(np.log(self.grid_max / self.grid_min)) / self.bins

    def ln_rates(self, point: Values) -> jax.Array:
        positions = self._width * np.arange(self.bins)
        distances = np.subtract.outer(positions, positions) / point["bin_length"]
        factor = jnp.linalg.cholesky(jnp.exp(-(distances**2) / 2) + _JITTER * np.eye(self.bins))
        return point["bin_scale"] * factor @ point["bin_normals"] @ factor.T

    @property
    def volumes(self) -> np.ndarray:
        return self._width**2 * (np.tri(self.bins) - np.eye(self.bins) / 2)

    def coordinates(self, columns: Values) -> list[Number]:
        return [columns["mass_1"], columns["mass_1"] * columns["mass_ratio"]]

    def ln_measure(self, columns: Values) -> Number:
        _, mass_2 = self.coordinates(columns)
        xp = mass_2.__array_namespace__()
        # d ln m1 d ln m2 = dm1 dq / m2.
        return xp.where(self.inside(columns), -xp.log(mass_2), -np.inf)

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        positions = np.array(self._draw_bins(rng, point, size)) + rng.random((2, size))
        # Sorting folds a bin on the diagonal onto its lower half.
        mass_2, mass_1 = self.grid_min * np.exp(self._width * np.sort(positions, axis=0))
        return {"mass_1": mass_1, "mass_ratio": mass_2 / mass_1}
