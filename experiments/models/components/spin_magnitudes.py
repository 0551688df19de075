"""Distributions of the spin magnitudes."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import stats

from experiments.errors import InputError
from experiments.models.components import shapes
from experiments.models.components.base import Component, Number, Parameter, Samples, Values
from experiments.models.components.spline import Spline

# The spline is normalised with this many Gauss-Legendre nodes, and drawn from this many cells.
_SPLINE_ORDER = 256
_DRAW_NODES = 4096


def beta_shapes(point: Values) -> tuple[Number, Number]:
    """Find the two shapes of the Beta distribution of mean `mu_chi` and variance `sigma_chi`."""
    mean = point["mu_chi"]
    total = mean * (1 - mean) / point["sigma_chi"] - 1
    return mean * total, (1 - mean) * total


@dataclass(frozen=True)
class BetaSpins(Component):
    """Both magnitudes from one Beta distribution, p(a) ~ a^(alpha - 1) (1 - a)^(beta - 1).

    Attributes
    ----------
    only
        With 1 or 2, it describes that spin alone.

    References
    ----------
    Wysocki, Lange & O'Shaughnessy 2019, arXiv:1805.06442.
    """

    kind: ClassVar[str] = "beta_spins"
    constraint = "both Beta shapes above 1 (mu_chi is the mean, sigma_chi the variance)"

    only: int | None = None

    def __post_init__(self) -> None:
        if self.only not in (None, 1, 2):
            raise InputError(f"only must be 1 or 2, got {self.only}")

    @property
    def columns(self) -> tuple[str, ...]:
        return (f"a_{self.only}",) if self.only else ("a_1", "a_2")

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {
            "mu_chi": Parameter("mean spin magnitude", low=0, high=1),
            "sigma_chi": Parameter("variance of the spin magnitude", low=0, high=0.25),
        }

    def allows(self, point: Values) -> Number:
        with np.errstate(divide="ignore", invalid="ignore"):
            alpha, beta = beta_shapes(point)
        return (alpha > 1) & (beta > 1) & (point["sigma_chi"] > 0)

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        spins = jnp.array([columns[name] for name in self.columns])
        inside = (spins > 0) & (spins < 1)
        each = stats.beta.logpdf(jnp.where(inside, spins, 0.5), *beta_shapes(point))
        return jnp.where(inside, each, -jnp.inf).sum(axis=0)

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        return {name: rng.beta(*beta_shapes(point), size) for name in self.columns}


@dataclass(frozen=True)
class GaussianSpins(Component):
    """Both magnitudes from one truncated normal: p(a) = TN(a; mu_chi, sigma_chi, 0, 1)."""

    kind: ClassVar[str] = "gaussian_spins"
    constraint = "sigma_chi > 0"
    columns = ("a_1", "a_2")

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {
            "mu_chi": Parameter("mode of the spin magnitude", low=0, high=1),
            "sigma_chi": Parameter("width of the spin magnitude", low=0),
        }

    def allows(self, point: Values) -> Number:
        return point["sigma_chi"] > 0

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        spins = jnp.array([columns[name] for name in self.columns])
        return shapes.ln_truncated_normal(spins, point["mu_chi"], point["sigma_chi"], 0, 1).sum(0)

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        normal = point["mu_chi"], point["sigma_chi"], 0, 1
        return {name: shapes.draw_truncated_normal(rng, *normal, size) for name in self.columns}


@dataclass(frozen=True)
class UniformSpins(Component):
    """Both magnitudes uniform between 0 and 1: p(a) = 1."""

    kind: ClassVar[str] = "uniform_spins"
    columns = ("a_1", "a_2")

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {}

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        return stats.uniform.logpdf(columns["a_1"]) + stats.uniform.logpdf(columns["a_2"])

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        return {name: rng.random(size) for name in self.columns}


@dataclass(frozen=True)
class SplineSpins(Component):
    """Both magnitudes from p(a) ~ exp(f(a)), with f a cubic spline.

    Attributes
    ----------
    nodes
        The number of its nodes, which are evenly spaced.

    References
    ----------
    Golomb & Talbot, arXiv:2210.12287.
    """

    kind: ClassVar[str] = "spline_spins"
    columns = ("a_1", "a_2")

    nodes: int = 5

    @property
    def spline(self) -> Spline:
        """The spline f."""
        return Spline(f"f{self._subject}", self.nodes, *self.span(self.columns[0]))

    @property
    def _subject(self) -> str:
        return self.columns[0].removesuffix("_1")

    @property
    def parameters(self) -> dict[str, Parameter]:
        return self.spline.parameters(self._subject)

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        spline = self.spline
        norm = shapes.gauss_legendre(
            lambda x: jnp.exp(spline(x, point)), spline.low, spline.high, _SPLINE_ORDER
        )
        values = jnp.array([columns[name] for name in self.columns])
        inside = (values >= spline.low) & (values <= spline.high)
        return jnp.where(inside, spline(values, point) - jnp.log(norm), -jnp.inf).sum(axis=0)

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        edges = np.linspace(self.spline.low, self.spline.high, _DRAW_NODES)
        densities = np.exp(self.spline((edges[1:] + edges[:-1]) / 2, point))
        return {name: shapes.draw_tabulated(rng, edges, densities, size) for name in self.columns}
