"""Priors that couple several numbers: the elements of an array, or several hyperparameters.

Each class has a method `of`, which takes the arguments that an entry gives, and raises a
`ValueError` that says what is wrong with them.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from experiments.models.components.base import Values
from experiments.models.distributions import inside_unit_interval, tabulated_quantiles
from experiments.models.expressions import Argument
from experiments.models.prior_factors import End, Points, PriorFactor

Names = tuple[str, ...]
Shapes = tuple[tuple[int, ...], ...]

# Shares must add up to 1 within this, which leaves room for the rounding of float32.
_SUM_TOLERANCE = 1e-5


@dataclass(frozen=True)
class JointPrior(PriorFactor):
    """A prior under which the numbers that it covers are not independent."""

    @property
    def is_bilbys(self) -> bool:
        return False

    def _call(self, name: str, **arguments: object) -> str:
        texts = [f"{key}={np.asarray(value).tolist()}" for key, value in arguments.items()]
        if len(self.names) > 1:
            texts.append(f"names=[{', '.join(self.names)}]")
        return f"{name}({', '.join(texts)})"


def _numbers(name: str, argument: Argument) -> np.ndarray:
    try:
        values = np.array(argument, float)
    except ValueError as error:
        raise ValueError(f"{name} must hold numbers, in rows of equal length") from error
    if not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite")
    return values


def _positive_number(name: str, argument: Argument) -> float:
    if isinstance(argument, tuple) or not 0 < argument < np.inf:
        raise ValueError(f"{name} must be a positive number")
    return float(argument)


def _size(shapes: Shapes) -> int:
    return sum(int(np.prod(shape)) for shape in shapes)


def _means(mu: Argument, size: int) -> tuple[float, ...]:
    values = _numbers("mu", mu)
    if values.ndim and values.size != size:
        raise ValueError(f"mu must be one number, or {size}")
    return tuple(np.broadcast_to(values.ravel(), size).tolist())


@dataclass(frozen=True)
class DirichletPrior(JointPrior):
    """Shares of a whole: p(x) ~ the product of x_i^(concentration_i - 1), where they add up to 1.

    With one more concentration than there are numbers, the last share is the remainder, and is not
    a hyperparameter. Either way, the density is over all shares but the last.
    """

    kind: ClassVar[str] = "dirichlet"

    concentration: tuple[float, ...]

    @classmethod
    def of(cls, names: Names, shapes: Shapes, concentration: Argument) -> "DirichletPrior":
        """Take a list of concentrations or, for the elements of one array, one for them all."""
        size = _size(shapes)
        values = _numbers("concentration", concentration)
        if not values.ndim and len(names) == 1 and size > 1:
            values = np.full(size, values)
        if values.size < 2 or values.size not in (size, size + 1):
            raise ValueError(
                f"concentration must list at least 2 numbers: {size} if the shares add up to 1, or "
                f"{size + 1} if they leave a remainder"
            )
        if not (values > 0).all():
            raise ValueError("concentration must be positive")
        return cls(names, shapes, tuple(values.ravel().tolist()))

    @property
    def dimensions(self) -> int:
        return len(self.concentration) - 1

    @property
    def ends(self) -> tuple[End, End]:
        return 0.0, 1.0

    @property
    def _beta_shapes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each share's part of what the earlier ones leave is a Beta variable (stick breaking)."""
        concentration = np.array(self.concentration)
        return concentration[:-1], np.cumsum(concentration[::-1])[::-1][1:]

    def from_unit(self, unit: np.ndarray, earlier: Points) -> np.ndarray:
        parts = special.betaincinv(*self._beta_shapes, inside_unit_interval(unit))
        ones = np.ones((len(unit), 1))
        left = np.hstack([ones, np.cumprod(1 - parts, axis=1)])
        return (left * np.hstack([parts, ones]))[:, : self.size]

    def from_normal(self, normals: jax.Array, earlier: Values) -> jax.Array:
        parts = [
            tabulated_quantiles(partial(special.betaincinv, first, second), normals[index])
            for index, (first, second) in enumerate(zip(*self._beta_shapes, strict=True))
        ]
        left = jnp.append(1, jnp.cumprod(1 - jnp.array(parts)))
        return (left * jnp.array([*parts, 1]))[: self.size]

    def to_unit(self, values: np.ndarray, earlier: Points) -> np.ndarray:
        shares = values[:, : self.dimensions]
        left = np.maximum(1 - (np.cumsum(shares, axis=1) - shares), np.finfo(float).tiny)
        return special.betainc(*self._beta_shapes, np.clip(shares / left, 0, 1))

    def log_prob(self, values: jax.Array, earlier: Values) -> jax.Array:
        concentration = np.array(self.concentration)
        shares = values
        if self.size < concentration.size:
            shares = jnp.append(values, 1 - values.sum())
        inside = jnp.all(shares >= 0) & (jnp.abs(shares.sum() - 1) < _SUM_TOLERANCE)
        ln_norm = special.gammaln(concentration).sum() - special.gammaln(concentration.sum())
        terms = jax.scipy.special.xlogy(concentration - 1, jnp.where(inside, shares, 1))
        return jnp.where(inside, terms.sum() - ln_norm, -jnp.inf)

    def __str__(self) -> str:
        return self._call("Dirichlet", concentration=self.concentration)


@dataclass(frozen=True)
class _CorrelatedNormal(JointPrior):
    """A multivariate normal about `mu`, as a linear map of independent standard normals."""

    mu: tuple[float, ...]

    @abstractmethod
    def _correlate[Array: (np.ndarray, jax.Array)](self, normals: Array) -> Array:
        """Apply the map to the last axis."""

    @abstractmethod
    def _whiten[Array: (np.ndarray, jax.Array)](self, offsets: Array) -> Array:
        """Apply the map's inverse to the last axis."""

    @property
    def _rank(self) -> int:
        """The number of directions in which the values can vary."""
        return self.size

    @property
    @abstractmethod
    def _ln_determinant(self) -> float:
        """That of the map, which is half that of the covariance."""

    @property
    def ends(self) -> tuple[End, End]:
        return -np.inf, np.inf

    def from_unit(self, unit: np.ndarray, earlier: Points) -> np.ndarray:
        return np.array(self.mu) + self._correlate(special.ndtri(inside_unit_interval(unit)))

    def from_normal(self, normals: jax.Array, earlier: Values) -> jax.Array:
        return jnp.array(self.mu) + self._correlate(normals)

    def to_unit(self, values: np.ndarray, earlier: Points) -> np.ndarray:
        return special.ndtr(self._whiten(values - np.array(self.mu)))

    def log_prob(self, values: jax.Array, earlier: Values) -> jax.Array:
        normals = self._whiten(values - np.array(self.mu))
        return -(jnp.sum(normals**2) + self._rank * np.log(2 * np.pi)) / 2 - self._ln_determinant

    @property
    def _brief_mu(self) -> float | tuple[float, ...]:
        return self.mu[0] if len(set(self.mu)) == 1 else self.mu


@dataclass(frozen=True)
class MultivariateGaussianPrior(_CorrelatedNormal):
    """A normal distribution with the mean `mu` and the covariance matrix `cov`."""

    kind: ClassVar[str] = "multivariate_gaussian"

    cov: tuple[tuple[float, ...], ...]

    @classmethod
    def of(
        cls, names: Names, shapes: Shapes, mu: Argument, cov: Argument
    ) -> "MultivariateGaussianPrior":
        """Take one mean or a list of them, and the covariance as a list of rows."""
        size = _size(shapes)
        matrix = _numbers("cov", cov)
        if matrix.shape != (size, size):
            raise ValueError(f"cov must be {size} rows of {size} numbers")
        symmetric = np.allclose(matrix, matrix.T, atol=0)
        if not symmetric or np.linalg.eigvalsh(matrix).min() <= 0:
            raise ValueError("cov must be symmetric and positive definite")
        return cls(names, shapes, _means(mu, size), tuple(map(tuple, matrix.tolist())))

    @cached_property
    def _cholesky(self) -> np.ndarray:
        return np.linalg.cholesky(self.cov)

    def _correlate[Array: (np.ndarray, jax.Array)](self, normals: Array) -> Array:
        return normals @ self._cholesky.T

    def _whiten[Array: (np.ndarray, jax.Array)](self, offsets: Array) -> Array:
        return offsets @ np.linalg.inv(self._cholesky).T

    @property
    def _ln_determinant(self) -> float:
        return float(np.log(np.diag(self._cholesky)).sum())

    def __str__(self) -> str:
        return self._call("MultivariateGaussian", mu=self._brief_mu, cov=self.cov)


@dataclass(frozen=True)
class RandomWalkPrior(_CorrelatedNormal):
    """A smoothing prior, under which neighbouring elements are alike.

    With y = x - mu, and D y its differences of the given `order` along each axis in turn,

        ln p(x) = -sum (D y)^2 / (2 step^2) - sum y^2 / (2 sigma^2) + constant.

    The first term is a random walk, which penalises slopes (order 1) or curvature (order 2). The
    second bounds the overall level, and so makes the prior proper. Without a `sigma`, a walk of
    order 1 has the mean of y fixed at zero instead: the intrinsic conditional autoregression of
    Besag & Kooperberg (1995, Biometrika 82, 733). Several scalars count as one row.

    The precision matrix is a Kronecker sum over the axes, so each axis's own eigenvectors
    diagonalise it. No matrix as large as the square of a 2-D array's size is ever formed.
    """

    kind: ClassVar[str] = "random_walk"

    step: float
    sigma: float | None
    order: int

    @classmethod
    def of(
        cls,
        names: Names,
        shapes: Shapes,
        step: Argument,
        sigma: Argument | None = None,
        order: Argument = 1,
        mu: Argument = 0,
    ) -> "RandomWalkPrior":
        """Take the two widths, the order of the differences, and one mean or a list of them."""
        if len(names) > 1 and any(shapes):
            raise ValueError("it covers one array, or several scalars")
        whole = _positive_number("order", order)
        if sigma is None and whole != 1:
            raise ValueError("above order 1 it needs a sigma, which bounds the overall slope")
        prior = cls(
            names,
            shapes,
            _means(mu, _size(shapes)),
            _positive_number("step", step),
            None if sigma is None else _positive_number("sigma", sigma),
            int(whole),
        )
        if not whole.is_integer() or whole >= max(prior._grid):
            raise ValueError(f"order must be a whole number below the length, {max(prior._grid)}")
        return prior

    @property
    def _grid(self) -> tuple[int, ...]:
        return self.shapes[0] or (self.size,)

    @cached_property
    def _modes(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Each axis's eigenvectors, and the precision of each of their products."""
        bases = []
        penalties = []
        for length in self._grid:
            differences = np.diff(np.eye(length), self.order, axis=0)
            eigenvalues, eigenvectors = np.linalg.eigh(differences.T @ differences)
            # Polynomials below the order have no penalty, but rounding would give them a little.
            eigenvalues[: self.order] = 0
            bases.append(eigenvectors)
            penalties.append(np.maximum(eigenvalues, 0))
        precisions = reduce(np.add.outer, penalties) / self.step**2
        return bases, precisions if self.sigma is None else precisions + 1 / self.sigma**2

    @property
    def _rank(self) -> int:
        return int(np.count_nonzero(self._modes[1]))

    def _times_precision[Array: (np.ndarray, jax.Array)](self, flat: Array, power: float) -> Array:
        """Apply a power of the precision matrix, which no choice of eigenvectors changes."""
        bases, precisions = self._modes
        values = flat.reshape(flat.shape[:-1] + self._grid)
        for axis, basis in enumerate(bases, -len(bases)):
            values = (values.swapaxes(axis, -1) @ basis).swapaxes(axis, -1)
        values = values * np.power(precisions, power, where=precisions > 0, out=0 * precisions)
        for axis, basis in enumerate(bases, -len(bases)):
            values = (values.swapaxes(axis, -1) @ basis.T).swapaxes(axis, -1)
        return values.reshape(flat.shape)

    def _correlate[Array: (np.ndarray, jax.Array)](self, normals: Array) -> Array:
        return self._times_precision(normals, -0.5)

    def _whiten[Array: (np.ndarray, jax.Array)](self, offsets: Array) -> Array:
        return self._times_precision(offsets, 0.5)

    @property
    def _ln_determinant(self) -> float:
        precisions = self._modes[1]
        return float(-np.log(precisions[precisions > 0]).sum() / 2)

    def __str__(self) -> str:
        widths = {"step": self.step}
        if self.sigma is not None:
            widths["sigma"] = self.sigma
        return self._call("RandomWalk", **widths, order=self.order, mu=self._brief_mu)


#: What makes each joint prior, by the name that an entry calls.
JOINT_PRIORS: dict[str, Callable[..., JointPrior]] = {
    "Dirichlet": DirichletPrior.of,
    "MultivariateGaussian": MultivariateGaussianPrior.of,
    "RandomWalk": RandomWalkPrior.of,
}
