"""Weakly modelled populations, whose log densities are cubic B-splines.

A coefficient says little by itself. It needs a prior that ties it to its neighbours, such as
`RandomWalk`.

References
----------
Edelman, Farr & Doctor, arXiv:2210.12834. Eilers & Marx (1996), Stat. Sci. 11, 89.
"""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp

from experiments.errors import InputError
from experiments.grids import bin_edges
from experiments.models.components import shapes
from experiments.models.components.base import Component, Number, Parameter, Samples, Values
from experiments.models.components.masses import BoundedMasses
from experiments.models.components.redshift import Redshift, rates_in_jax
from experiments.models.interpolation import locate

# A cubic needs four coefficients. The upper limit keeps five quadrature nodes in each piece.
_FEWEST_COEFFICIENTS = 4
_MOST_COEFFICIENTS = 200
# The cells of the midpoint rules that normalise a spline and draw from it.
_CELLS = 1024


@dataclass(frozen=True)
class BSpline:
    """A cubic B-spline with evenly spaced knots, which is constant outside its range.

    Attributes
    ----------
    size
        The number of coefficients.
    low, high
        The range.
    """

    size: int
    low: float
    high: float

    def __post_init__(self) -> None:
        if not _FEWEST_COEFFICIENTS <= self.size <= _MOST_COEFFICIENTS:
            raise InputError(
                f"a B-spline needs {_FEWEST_COEFFICIENTS} to {_MOST_COEFFICIENTS} coefficients, "
                f"got {self.size}"
            )

    def parameter(self, name: str, subject: str) -> dict[str, Parameter]:
        """Declare the coefficients under a `name`, as those of the log of a `subject`."""
        long_name = f"B-spline coefficients of ln {subject}"
        return {name: Parameter(long_name, shape=(self.size,), dims=(f"{name}_index",))}

    def locate(self, x: Number) -> tuple[Number, Number]:
        """Find the piece in which each value lies, and how far along it, from 0 to 1."""
        return locate(x, self.low, self.high, self.size - 2)

    @staticmethod
    def polynomials(coefficients: Number) -> list[Number]:
        """Give each piece's cubic, as one array for each power, the highest first."""
        a, b, c, d = (coefficients[n : len(coefficients) - 3 + n] for n in range(4))
        return [(d - a) / 6 + (b - c) / 2, (a + c) / 2 - b, (c - a) / 2, (a + 4 * b + c) / 6]

    @staticmethod
    def at(polynomials: list[Number], piece: Number, along: Number) -> jax.Array:
        """Evaluate the `polynomials` at each `piece` and `along` that `locate` gave."""
        value: Number = 0.0
        for of_pieces in map(jnp.asarray, polynomials):
            own = of_pieces.at[piece].get(mode="promise_in_bounds", wrap_negative_indices=False)
            value = value * along + own
        return value

    def __call__(self, coefficients: Number, x: Number) -> jax.Array:
        """Compute the spline with these `coefficients` at `x`, in JAX."""
        return self.at(self.polynomials(coefficients), *self.locate(x))


def _middles[Array: (np.ndarray, jax.Array)](edges: Array) -> Array:
    return (edges[1:] + edges[:-1]) / 2


@dataclass(frozen=True)
class BSplineMasses(BoundedMasses):
    """p(m1, q) ~ exp(f(ln m1) + g(q)), where both masses lie between `grid_min` and `grid_max`.

    Attributes
    ----------
    mass_coefficients, ratio_coefficients
        The sizes of the splines f and g.
    """

    kind: ClassVar[str] = "b_spline_masses"

    mass_coefficients: int = 50
    ratio_coefficients: int = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        # This checks their sizes.
        _ = self.splines

    @property
    def splines(self) -> tuple[BSpline, BSpline]:
        """The spline in ln m1, and that in q."""
        return (
            BSpline(self.mass_coefficients, np.log(self.grid_min), np.log(self.grid_max)),
            BSpline(self.ratio_coefficients, self.grid_min / self.grid_max, 1),
        )

    @property
    def parameters(self) -> dict[str, Parameter]:
        mass, ratio = self.splines
        return mass.parameter("mass_spline", "p(m1)") | ratio.parameter("ratio_spline", "p(q)")

    def _edges(self, column: str) -> np.ndarray:
        """Give cells that are even in the logarithm, so that both columns' cells match in m2."""
        return bin_edges(*self.span(column), _CELLS, True)

    def quadrature(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        edges = self._edges(column)[::2]
        return _middles(edges), np.diff(edges)

    def _cell_shares(self, point: Values) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Integrate over the cells.

        Returns
        -------
        of_masses
            The share of the sources in each cell of m1.
        above
            The integral of exp(g) above each edge in q.
        ln_norm
            The log of the integral of exp(f + g).
        """
        mass, ratio = self.splines
        masses = self._edges("mass_1")
        ratios = self._edges("mass_ratio")
        ln_ratios = ratio(point["ratio_spline"], _middles(ratios)) + np.log(np.diff(ratios))
        largest = jax.lax.stop_gradient(ln_ratios.max())
        # The n-th edge in m1 allows the mass ratios above the n-th edge in q from the top.
        from_top = jnp.append(0, jnp.cumsum(jnp.exp(ln_ratios - largest)[::-1]))
        ln_masses = mass(point["mass_spline"], np.log(_middles(masses))) + np.log(np.diff(masses))
        ln_masses += jnp.log(_middles(from_top)) + largest
        ln_norm = logsumexp(ln_masses)
        return jnp.exp(ln_masses - ln_norm), from_top[::-1] * jnp.exp(largest), ln_norm

    def ln_norm(self, point: Values) -> jax.Array:
        """Compute the log of the integral of exp(f + g) over the masses in range."""
        return self._cell_shares(point)[2]

    def ln_primary(self, point: Values, mass_1: Number) -> jax.Array:
        """Compute the normalised ln p(m1) at one point, in JAX."""
        _, above, ln_norm = self._cell_shares(point)
        allowed = jnp.interp(self.grid_min / mass_1, self._edges("mass_ratio"), above)
        ln_density = self.splines[0](point["mass_spline"], jnp.log(mass_1)) - ln_norm
        return ln_density + shapes.safe_log(jnp.where(mass_1 <= self.grid_max, allowed, 0))

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        mass, ratio = self.splines
        ln_density = mass(point["mass_spline"], jnp.log(columns["mass_1"]))
        ln_density += ratio(point["ratio_spline"], columns["mass_ratio"])
        return jnp.where(self.inside(columns), ln_density - self.ln_norm(point), -jnp.inf)

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        with jax.enable_x64():
            of_masses, above, _ = map(np.asarray, self._cell_shares(point))
        masses = self._edges("mass_1")
        ratios = self._edges("mass_ratio")
        mass_1 = shapes.draw_tabulated(rng, masses, of_masses / np.diff(masses), size)
        allowed = np.interp(self.grid_min / mass_1, ratios, above)
        mass_ratio = np.interp(allowed * rng.random(size), above[::-1], ratios[::-1])
        return {"mass_1": mass_1, "mass_ratio": mass_ratio}


@dataclass(frozen=True)
class IdenticalBSplines(Component):
    """Two columns, each with the density exp(f) of one spline f over its whole range.

    Attributes
    ----------
    coefficients
        The size of the spline.
    """

    #: The name of the array of coefficients.
    name: ClassVar[str]

    coefficients: int = 16

    def __post_init__(self) -> None:
        # This checks its size.
        _ = self.spline

    @property
    def spline(self) -> BSpline:
        """The spline f."""
        return BSpline(self.coefficients, *self.span(self.columns[0]))

    @property
    def parameters(self) -> dict[str, Parameter]:
        return self.spline.parameter(self.name, f"p({self.columns[0].removesuffix('_1')})")

    @property
    def _edges(self) -> np.ndarray:
        return np.linspace(*self.span(self.columns[0]), _CELLS + 1)

    def ln_norm(self, point: Values) -> jax.Array:
        """Compute the log of the integral of exp(f) over one column."""
        edges = self._edges
        return logsumexp(self.spline(point[self.name], _middles(edges)), b=np.diff(edges))

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        first, second = (self.spline(point[self.name], columns[name]) for name in self.columns)
        return first + second - 2 * self.ln_norm(point)

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        with jax.enable_x64():
            ln_density = np.asarray(self.spline(point[self.name], _middles(self._edges)))
        densities = np.exp(ln_density - ln_density.max())
        return {
            name: shapes.draw_tabulated(rng, self._edges, densities, size) for name in self.columns
        }


@dataclass(frozen=True)
class BSplineSpins(IdenticalBSplines):
    """Both spin magnitudes from one B-spline in ln p."""

    kind: ClassVar[str] = "b_spline_spins"
    name = "spin_spline"
    columns = ("a_1", "a_2")


@dataclass(frozen=True)
class BSplineTilts(IdenticalBSplines):
    """The cosines of both tilts from one B-spline in ln p."""

    kind: ClassVar[str] = "b_spline_tilts"
    name = "tilt_spline"
    columns = ("cos_tilt_1", "cos_tilt_2")


@dataclass(frozen=True)
class BSplineRedshift(Redshift):
    """R(z) ~ (1 + z)^lamb exp(f), with f a B-spline in ln(1 + z).

    Attributes
    ----------
    coefficients
        The size of the spline.
    """

    kind: ClassVar[str] = "b_spline_redshift"
    quadrature_order = _CELLS // 2

    coefficients: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.spline

    @property
    def spline(self) -> BSpline:
        """The spline f."""
        return BSpline(self.coefficients, 0, np.log1p(self.z_max))

    @property
    def parameters(self) -> dict[str, Parameter]:
        power = {"lamb": Parameter("power-law index of the merger rate in 1 + z")}
        return power | self.spline.parameter("redshift_spline", "R(z) over that power law")

    def rate(self, point: Values, redshift: Number) -> Number:
        ln_1_plus_z = jnp.log1p(redshift)
        perturbation = self.spline(point["redshift_spline"], ln_1_plus_z)
        return jnp.exp(point["lamb"] * ln_1_plus_z + perturbation)

    def _rates(self, points: Values, redshift: np.ndarray) -> np.ndarray:
        return rates_in_jax(self, points, redshift)
