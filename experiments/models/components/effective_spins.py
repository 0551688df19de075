"""Distributions of the effective spins chi_eff and chi_p."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from experiments.models.components import shapes
from experiments.models.components.base import Component, Number, Parameter, Samples, Values

# The normalisation follows chi_p this many widths from its mean, with this many nodes.
_REACH = 9.0
_ORDER = 96


@dataclass(frozen=True)
class GaussianChiEff(Component):
    """p(chi_eff) = TN(chi_eff; mu_chi_eff, sigma_chi_eff, -1, 1).

    References
    ----------
    Miller, Callister & Farr 2020, arXiv:2001.06051.
    """

    kind: ClassVar[str] = "gaussian_chi_eff"
    constraint = "a width above 0"
    columns: ClassVar[tuple[str, ...]] = ("chi_eff",)

    @property
    def parameters(self) -> dict[str, Parameter]:
        parameters = {}
        for name in self.columns:
            parameters[f"mu_{name}"] = Parameter(f"mode of {name}", "1", *self.span(name))
            parameters[f"sigma_{name}"] = Parameter(f"width of {name}", low=0)
        return parameters

    def normal(self, point: Values, column: str) -> tuple[Number, Number, float, float]:
        """Give the mean, the width and the range of a column's normal at a point."""
        return point[f"mu_{column}"], point[f"sigma_{column}"], *self.span(column)

    def allows(self, point: Values) -> Number:
        return point[f"sigma_{self.columns[0]}"] > 0

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        (name,) = self.columns
        return shapes.ln_truncated_normal(columns[name], *self.normal(point, name))

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        (name,) = self.columns
        return {name: shapes.draw_truncated_normal(rng, *self.normal(point, name), size)}


@dataclass(frozen=True)
class GaussianChiP(GaussianChiEff):
    """p(chi_p) = TN(chi_p; mu_chi_p, sigma_chi_p, 0, 1)."""

    kind: ClassVar[str] = "gaussian_chi_p"
    columns = ("chi_p",)


@dataclass(frozen=True)
class GaussianChiEffChiP(GaussianChiEff):
    """A normal in both, with the correlation spin_covariance, truncated to their ranges."""

    kind: ClassVar[str] = "gaussian_chi_eff_chi_p"
    constraint = "widths above 0 and |spin_covariance| < 1"
    columns = ("chi_eff", "chi_p")

    @property
    def parameters(self) -> dict[str, Parameter]:
        correlation = Parameter("correlation of chi_eff and chi_p", low=-1, high=1)
        return super().parameters | {"spin_covariance": correlation}

    def allows(self, point: Values) -> Number:
        positive = (point["sigma_chi_eff"] > 0) & (point["sigma_chi_p"] > 0)
        return positive & (abs(point["spin_covariance"]) < 1)

    @staticmethod
    def _conditional(point: Values, chi_p: Number) -> tuple[Number, Number, Number]:
        """Give chi_p in its own widths from its mean, and the mean and width of chi_eff there."""
        offsets = (chi_p - point["mu_chi_p"]) / point["sigma_chi_p"]
        rho = point["spin_covariance"]
        width = point["sigma_chi_eff"]
        return offsets, point["mu_chi_eff"] + rho * width * offsets, width * (1 - rho**2) ** 0.5

    def exponent(self, point: Values, columns: Values) -> jax.Array:
        """Compute the exponent of the bivariate normal for some sources at a point."""
        offsets, mean, width = self._conditional(point, columns["chi_p"])
        return -0.5 * (offsets**2 + ((columns["chi_eff"] - mean) / width) ** 2)

    def norm(self, point: Values) -> jax.Array:
        """Integrate exp(`exponent`) over both ranges, at a point."""

        def marginal(chi_p: jax.Array) -> jax.Array:
            offsets, mean, width = self._conditional(point, chi_p)
            return jnp.exp(-0.5 * offsets**2) * shapes.gaussian_integral(mean, width, -1, 1)

        reach = _REACH * point["sigma_chi_p"]
        low, high = (jnp.clip(point["mu_chi_p"] + step, 0, 1) for step in (-reach, reach))
        return shapes.gauss_legendre(marginal, low, high, _ORDER)

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        inside = (abs(columns["chi_eff"]) <= 1) & (columns["chi_p"] >= 0) & (columns["chi_p"] <= 1)
        return jnp.where(
            inside, self.exponent(point, columns) - jnp.log(self.norm(point)), -jnp.inf
        )

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        kept = np.empty((2, 0))
        while kept.shape[1] < size:
            chi_p = shapes.draw_truncated_normal(rng, *self.normal(point, "chi_p"), size)
            _, mean, width = self._conditional(point, chi_p)
            chi_eff = rng.normal(mean, width)
            kept = np.hstack([kept, np.array([chi_eff, chi_p])[:, np.abs(chi_eff) < 1]])
        return dict(zip(self.columns, kept[:, :size], strict=True))
