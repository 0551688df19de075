"""Priors written as bilby users write them, read without bilby and without running anything."""

import ast
from dataclasses import dataclass
from functools import cache
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np

from experiments.errors import InputError

_ALIASES = {
    "Normal": "Gaussian",
    "TruncatedNormal": "TruncatedGaussian",
    "HalfNormal": "HalfGaussian",
}
_LABELS = ("name", "latex_label", "unit", "boundary")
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
            call: Any = ast.parse(text.strip(), mode="eval").body
            kind = ast.unparse(call.func).rpartition(".")[2]
            family = _families()[kind := _ALIASES.get(kind, kind)]
            named = {
                k.arg: ast.literal_eval(k.value) for k in call.keywords if k.arg not in _LABELS
            }
            bound = signature(family).bind(*map(ast.literal_eval, call.args), **named)
            bound.apply_defaults()
            parsed = cls(kind, tuple(map(float, bound.args)))
        except (SyntaxError, AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{key} is {text!r}, but must be one of bilby's {', '.join(_families())}, with "
                "numbers for its arguments"
            ) from error
        if not np.isfinite(parsed.arguments).all() or np.isnan(parsed.support).any():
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


def read_prior_file(path: Path) -> dict[str, float | str]:
    """The entries of one of bilby's `.prior` files."""
    entries: dict[str, float | str] = {}
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        name, equals, text = map(str.strip, line.partition("="))
        if not equals or not name.isidentifier() or name in entries:
            raise InputError(f"{path}, line {number}: expected NAME = PRIOR, once for each name")
        try:
            entries[name] = float(text.partition("#")[0])
        except ValueError:
            entries[name] = text
    return entries
