"""Priors written as bilby users write them, read without bilby and without running anything."""

from dataclasses import dataclass
from functools import cache
from inspect import signature
from typing import Any

import numpy as np

from experiments.errors import InputError
from experiments.models.expressions import Call, evaluate

_ALIASES = {
    "Normal": "Gaussian",
    "TruncatedNormal": "TruncatedGaussian",
    "HalfNormal": "HalfGaussian",
}
_TINY = 1e-12


@dataclass(frozen=True)
class _PowerLaw:
    alpha: float
    minimum: float
    maximum: float

    def support(self) -> tuple[float, float]:
        proper = 0 <= self.minimum < self.maximum and (self.minimum > 0 or self.alpha > -1)
        return (self.minimum, self.maximum) if proper else (np.nan, np.nan)

    def _stretched(self, x: Any) -> Any:
        return np.log(x) if self.alpha == -1 else np.power(x, self.alpha + 1)

    def cdf(self, x: np.ndarray) -> np.ndarray:
        low, high = self._stretched(self.support())
        return (self._stretched(x) - low) / (high - low)

    def ppf(self, unit: np.ndarray) -> np.ndarray:
        stretched = np.interp(unit, (0, 1), self._stretched(self.support()))
        return np.exp(stretched) if self.alpha == -1 else stretched ** (1 / (self.alpha + 1))


@cache
def _families() -> dict[str, Any]:
    from scipy import stats  # slow to import, and uniform priors never need it

    return {
        "Uniform": lambda minimum, maximum: stats.uniform(minimum, maximum - minimum),
        "DeltaFunction": lambda peak: None,
        "LogUniform": lambda minimum, maximum: _PowerLaw(-1, minimum, maximum),
        "PowerLaw": _PowerLaw,
        "Gaussian": lambda mu, sigma: stats.norm(mu, sigma),
        "TruncatedGaussian": lambda mu, sigma, minimum, maximum: stats.truncnorm(
            *np.divide([minimum - mu, maximum - mu], sigma or np.nan), mu, sigma
        ),
        "HalfGaussian": lambda sigma: stats.halfnorm(0, sigma),
        "LogNormal": lambda mu, sigma: stats.lognorm(sigma, 0, np.exp(mu)),
        "Exponential": lambda mu: stats.expon(0, mu),
        "Beta": lambda alpha, beta, minimum=0, maximum=1: stats.beta(
            alpha, beta, minimum, maximum - minimum
        ),
        "Gamma": lambda k, theta=1: stats.gamma(k, 0, theta),
    }


@dataclass(frozen=True)
class Distribution:
    """One of bilby's priors, with all of its arguments in order."""

    kind: str
    arguments: tuple[float, ...]

    @classmethod
    def parse(cls, key: str, text: str) -> "Distribution":
        """From a call such as `Gaussian(mu=0, sigma=1)`."""
        try:
            if not isinstance(call := evaluate(text), Call):
                raise ValueError("it is a number")
            kind = _ALIASES.get(call.name, call.name)
            if kind not in _families():
                raise ValueError(f"{kind} is not among them")
            bound = signature(_families()[kind]).bind(*call.arguments, **call.named)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{key} is {text!r}, but must be one of bilby's {', '.join(_families())}, with "
                f"numbers for its arguments: {error}"
            ) from error
        bound.apply_defaults()
        parsed = cls(kind, tuple(map(float, bound.args)))
        # Only a normal distribution stays proper without its limits.
        finite = parsed.arguments[:2] if kind == "TruncatedGaussian" else parsed.arguments
        if not np.isfinite(finite).all() or np.isnan(parsed.support).any():
            raise InputError(f"{key} is {text!r}, which is not a proper distribution")
        return parsed

    def __str__(self) -> str:
        names = signature(_families()[self.kind]).parameters
        pairs = zip(names, self.arguments, strict=True)
        return f"{self.kind}({', '.join(f'{name}={value!r}' for name, value in pairs)})"

    @property
    def support(self) -> tuple[float, float]:
        """The least and the greatest value."""
        if self.kind == "DeltaFunction":
            return self.arguments[0], self.arguments[0]
        low, high = _frozen(self).support()
        # Rounding must not take an end past the model's own limit.
        return round(float(low), 12), round(float(high), 12)

    def values(self, unit: np.ndarray) -> np.ndarray:
        """The quantiles."""
        return _frozen(self).ppf(unit.clip(_TINY, 1 - _TINY))

    def unit(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `values`."""
        return _frozen(self).cdf(values)


@cache
def _frozen(distribution: Distribution) -> Any:
    return _families()[distribution.kind](*distribution.arguments)
