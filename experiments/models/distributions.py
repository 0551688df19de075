"""Priors on one number, written as bilby users write them and read without bilby.

SciPy gives their quantiles, for samplers on the unit cube, and JAX their log densities. SciPy's
distributions are slow to import and uniform priors never need them, so they are imported late.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from inspect import signature
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from scipy.special import ndtr

from experiments.errors import InputError
from experiments.models.expressions import Call, evaluate

_ALIASES = {
    "Normal": "Gaussian",
    "TruncatedNormal": "TruncatedGaussian",
    "HalfNormal": "HalfGaussian",
}
# Quantiles stay this far inside 0 and 1, where an unbounded prior is infinite: 7 sigma of a normal.
_EPSILON = 1e-12


def inside_unit_interval(unit: np.ndarray) -> np.ndarray:
    """Move coordinates of the unit cube off its faces, so that every quantile is finite."""
    return unit.clip(_EPSILON, 1 - _EPSILON)


def tabulated_quantiles(
    quantiles: Callable[[np.ndarray], np.ndarray], normals: jax.Array
) -> jax.Array:
    """Map standard `normals` to a distribution in JAX, through a table of its `quantiles`.

    The values are good to about 1e-5 of its width, and serve only where an approximation will do.
    """
    nodes = np.linspace(-7, 7, 2048)
    return jnp.interp(normals, nodes, quantiles(ndtr(nodes)))


class _Quantiles(Protocol):
    """What is used of a frozen distribution of SciPy's."""

    def support(self) -> tuple[float, float]: ...
    def cdf(self, x: np.ndarray) -> np.ndarray: ...
    def ppf(self, unit: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class _PowerLawPrior:
    """p(x) ~ x^alpha between two limits. SciPy has no single family for every alpha."""

    alpha: float
    minimum: float
    maximum: float

    def support(self) -> tuple[float, float]:
        proper = 0 <= self.minimum < self.maximum and (self.minimum > 0 or self.alpha > -1)
        return (self.minimum, self.maximum) if proper else (np.nan, np.nan)

    def _integral(self, x: np.ndarray | tuple[float, float]) -> np.ndarray:
        """The antiderivative of x^alpha, but for the factor 1 / (alpha + 1)."""
        return np.log(x) if self.alpha == -1 else np.power(x, self.alpha + 1)

    def cdf(self, x: np.ndarray) -> np.ndarray:
        low, high = self._integral(self.support())
        return (self._integral(x) - low) / (high - low)

    def ppf(self, unit: np.ndarray) -> np.ndarray:
        integral = np.interp(unit, (0, 1), self._integral(self.support()))
        return np.exp(integral) if self.alpha == -1 else integral ** (1 / (self.alpha + 1))

    def log_prob(self, x: jax.Array) -> jax.Array:
        low, high = self._integral(self.support())
        norm = high - low if self.alpha == -1 else (high - low) / (self.alpha + 1)
        return jax.scipy.special.xlogy(self.alpha, x) - np.log(norm)


class _Family(NamedTuple):
    """A family of distributions. Both functions take bilby's arguments, the second after x."""

    quantiles: Callable[..., _Quantiles]
    log_prob: Callable[..., jax.Array]


@cache
def _families() -> dict[str, _Family]:
    from jax.scipy import stats as jax_stats
    from scipy import stats

    def standardised(mu: float, sigma: float, minimum: float, maximum: float) -> np.ndarray:
        return np.divide([minimum - mu, maximum - mu], sigma or np.nan)

    return {
        "Uniform": _Family(
            lambda minimum, maximum: stats.uniform(minimum, maximum - minimum),
            lambda x, low, high: jax_stats.uniform.logpdf(x, low, high - low),
        ),
        "LogUniform": _Family(
            lambda minimum, maximum: _PowerLawPrior(-1, minimum, maximum),
            lambda x, low, high: _PowerLawPrior(-1, low, high).log_prob(x),
        ),
        "PowerLaw": _Family(
            _PowerLawPrior, lambda x, *arguments: _PowerLawPrior(*arguments).log_prob(x)
        ),
        "Gaussian": _Family(lambda mu, sigma: stats.norm(mu, sigma), jax_stats.norm.logpdf),
        "TruncatedGaussian": _Family(
            lambda mu, sigma, minimum, maximum: stats.truncnorm(
                *standardised(mu, sigma, minimum, maximum), mu, sigma
            ),
            lambda x, mu, sigma, low, high: jax_stats.truncnorm.logpdf(
                x, *standardised(mu, sigma, low, high), mu, sigma
            ),
        ),
        "HalfGaussian": _Family(
            lambda sigma: stats.halfnorm(0, sigma),
            lambda x, sigma: np.log(2) + jax_stats.norm.logpdf(x, 0, sigma),
        ),
        "LogNormal": _Family(
            lambda mu, sigma: stats.lognorm(sigma, 0, np.exp(mu)),
            lambda x, mu, sigma: jnp.where(
                x > 0, jax_stats.norm.logpdf(jnp.log(x), mu, sigma) - jnp.log(x), -jnp.inf
            ),
        ),
        "Exponential": _Family(
            lambda mu: stats.expon(0, mu), lambda x, mu: jax_stats.expon.logpdf(x, 0, mu)
        ),
        "Beta": _Family(
            lambda alpha, beta, minimum=0, maximum=1: stats.beta(
                alpha, beta, minimum, maximum - minimum
            ),
            lambda x, alpha, beta, low, high: jax_stats.beta.logpdf(
                x, alpha, beta, low, high - low
            ),
        ),
        "Gamma": _Family(
            lambda k, theta=1: stats.gamma(k, 0, theta),
            lambda x, k, theta: jax_stats.gamma.logpdf(x, k, 0, theta),
        ),
    }


@dataclass(frozen=True)
class Distribution:
    """One of bilby's priors on one number.

    Attributes
    ----------
    family
        The name of bilby's class.
    arguments
        All of its numbers, in bilby's order.
    """

    family: str
    arguments: tuple[float, ...]

    @classmethod
    def parse(cls, label: str, text: str) -> "Distribution":
        """Read a call such as `Gaussian(mu=0, sigma=1)`, which messages name by its `label`.

        Raises
        ------
        InputError
            If the text is not such a call, or the distribution cannot be normalised.
        """
        try:
            call = evaluate(text)
            if not isinstance(call, Call):
                raise ValueError("it is a number")
            family = _ALIASES.get(call.name, call.name)
            if family not in _families():
                raise ValueError(f"{family} is not among them")
            bound = signature(_families()[family].quantiles).bind(*call.arguments, **call.named)
            bound.apply_defaults()
            if any(isinstance(argument, tuple) for argument in bound.args):
                raise ValueError("it has a list")
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{label} is {text!r}, but must be one of bilby's {', '.join(_families())} or "
                f"DeltaFunction, with numbers for its arguments, or a joint prior: {error}"
            ) from error
        parsed = cls(family, tuple(map(float, bound.args)))
        # Only a normal distribution stays proper without its limits.
        finite = parsed.arguments[:2] if family == "TruncatedGaussian" else parsed.arguments
        if not np.isfinite(finite).all() or np.isnan(parsed.support).any():
            raise InputError(f"{label} is {text!r}, which is not a proper distribution")
        return parsed

    def __str__(self) -> str:
        names = signature(_families()[self.family].quantiles).parameters
        pairs = zip(names, self.arguments, strict=True)
        return f"{self.family}({', '.join(f'{name}={value!r}' for name, value in pairs)})"

    @property
    def support(self) -> tuple[float, float]:
        """The least and the greatest value."""
        low, high = _frozen(self).support()
        # Rounding must not take an end past the model's own limit.
        return round(float(low), 12), round(float(high), 12)

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        """Give the quantiles at some probabilities."""
        return _frozen(self).ppf(inside_unit_interval(unit))

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        """Give the cumulative probabilities of some values. This inverts `from_unit`."""
        return _frozen(self).cdf(values)

    def log_prob(self, values: ArrayLike) -> jax.Array:
        """Compute the log density of each value in JAX. It is -inf outside the support."""
        low, high = self.support
        x = jnp.asarray(values, float)
        inside = (x >= low) & (x <= high)
        # Outside, the formula sees the median, so that no NaN reaches the gradient.
        safe = jnp.where(inside, x, float(self.from_unit(np.array(0.5))))
        return jnp.where(inside, _families()[self.family].log_prob(safe, *self.arguments), -jnp.inf)


@cache
def _frozen(distribution: Distribution) -> _Quantiles:
    return _families()[distribution.family].quantiles(*distribution.arguments)
