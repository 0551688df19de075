"""Spin magnitude and tilt distributions."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln

from experiments.errors import InputError
from experiments.models.components import shapes
from experiments.models.components.base import Component, Parameter, Samples, Values


def beta_shapes(point: Values) -> tuple[Any, Any]:
    """The Beta shapes that have mean `mu_chi` and variance `sigma_chi`."""
    mean = point["mu_chi"]
    total = mean * (1 - mean) / point["sigma_chi"] - 1
    return mean * total, (1 - mean) * total


def _pair_features(first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
    return {"middle": (first + second) / 2, "scatter": (first - second) ** 2 / 4}


def _pair_exponent(features: Values, constants: Values) -> jax.Array:
    """The exponent of two values from one normal, whose `curvature` is -1 / width^2."""
    distance = (features["middle"] - constants["mean"]) ** 2 + features["scatter"]
    return constants["curvature"] * distance


@dataclass(frozen=True)
class BetaSpins(Component):
    """Both magnitudes from one Beta distribution with shapes above 1.

    p(a) ~ a^(alpha - 1) (1 - a)^(beta - 1). Wysocki, Lange & O'Shaughnessy 2019, arXiv:1805.06442.
    """

    constraint = "both Beta shapes above 1 (mu_chi is the mean, sigma_chi the variance)"

    #: 1 or 2 describes that spin alone.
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

    def allows(self, point: Values) -> Any:
        with np.errstate(divide="ignore", invalid="ignore"):
            alpha, beta = beta_shapes(point)
        return (alpha > 1) & (beta > 1) & (point["sigma_chi"] > 0)

    def ln_base(self, samples: Samples) -> np.ndarray:
        spins = np.array([samples[name] for name in self.columns])
        return np.where(((spins > 0) & (spins < 1)).all(axis=0), 0, -np.inf)

    def features(self, samples: Samples) -> dict[str, np.ndarray]:
        spins = np.array([samples[name] for name in self.columns])
        spins = np.where((spins > 0) & (spins < 1), spins, 0.5)
        return {"ln_spins": np.log(spins).sum(axis=0), "ln_rests": np.log1p(-spins).sum(axis=0)}

    def constants(self, point: Values) -> Values:
        alpha, beta = beta_shapes(point)
        ln_norm = gammaln(alpha) + gammaln(beta) - gammaln(alpha + beta)
        return {
            "spin_power": alpha - 1,
            "rest_power": beta - 1,
            "ln_norm": len(self.columns) * ln_norm,
        }

    def terms(self, features: Values, constants: Values) -> tuple[jax.Array, float]:
        exponent = constants["spin_power"] * features["ln_spins"] - constants["ln_norm"]
        return exponent + constants["rest_power"] * features["ln_rests"], 1.0

    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        return {name: rng.beta(*beta_shapes(point), size) for name in self.columns}


@dataclass(frozen=True)
class GaussianSpins(Component):
    """Both magnitudes from one truncated normal: p(a) = TN(a; mu_chi, sigma_chi, 0, 1)."""

    constraint = "sigma_chi > 0"

    @property
    def columns(self) -> tuple[str, ...]:
        return ("a_1", "a_2")

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {
            "mu_chi": Parameter("mode of the spin magnitude", low=0, high=1),
            "sigma_chi": Parameter("width of the spin magnitude", low=0),
        }

    def allows(self, point: Values) -> Any:
        return point["sigma_chi"] > 0

    def features(self, samples: Samples) -> dict[str, np.ndarray]:
        return _pair_features(samples["a_1"], samples["a_2"])

    def constants(self, point: Values) -> Values:
        mean, width = point["mu_chi"], point["sigma_chi"]
        ln_norm = 2 * jnp.log(shapes.gaussian_integral(mean, width, 0, 1))
        return {"mean": mean, "curvature": -1 / width**2, "ln_norm": ln_norm}

    def terms(self, features: Values, constants: Values) -> tuple[jax.Array, float]:
        return _pair_exponent(features, constants) - constants["ln_norm"], 1.0

    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        normal = point["mu_chi"], point["sigma_chi"], 0, 1
        return {name: shapes.draw_truncated_normal(rng, *normal, size) for name in self.columns}


@dataclass(frozen=True)
class UniformSpins(Component):
    """Both magnitudes uniform between 0 and 1: p(a) = 1."""

    @property
    def columns(self) -> tuple[str, ...]:
        return ("a_1", "a_2")

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {}

    def features(self, samples: Samples) -> dict[str, np.ndarray]:
        return {}

    def constants(self, point: Values) -> Values:
        return {}

    def terms(self, features: Values, constants: Values) -> tuple[float, float]:
        return 0.0, 1.0

    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        return {name: rng.random(size) for name in self.columns}


@dataclass(frozen=True)
class TiltMixture(Component):
    """Each binary is isotropic, or has both spins near alignment.

    p(c1, c2) = (1 - xi)/4 + xi TN(c1; 1, sigma, -1, 1) TN(c2; 1, sigma, -1, 1), with c the
    cosine of the tilt. Talbot & Thrane 2017, arXiv:1704.08370.
    """

    constraint = "sigma_spin > 0"

    @property
    def columns(self) -> tuple[str, ...]:
        return ("cos_tilt_1", "cos_tilt_2")

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {
            "xi_spin": Parameter("fraction of binaries with aligned spins", low=0, high=1),
            "sigma_spin": Parameter("width of the aligned spins in cos(tilt)", low=0),
        }

    def allows(self, point: Values) -> Any:
        return point["sigma_spin"] > 0

    def _mode(self, point: Values) -> Any:
        return 1.0

    def features(self, samples: Samples) -> dict[str, np.ndarray]:
        return {"misalignment": (1 - samples["cos_tilt_1"]) ** 2 + (1 - samples["cos_tilt_2"]) ** 2}

    def constants(self, point: Values) -> Values:
        share, width = point["xi_spin"], point["sigma_spin"]
        return {
            "isotropic": (1 - share) / 4,
            "aligned": share / shapes.gaussian_integral(self._mode(point), width, -1, 1) ** 2,
            "curvature": -0.5 / width**2,
        }

    def _exponent(self, features: Values, constants: Values) -> jax.Array:
        return constants["curvature"] * features["misalignment"]

    def terms(self, features: Values, constants: Values) -> tuple[float, jax.Array]:
        aligned = constants["aligned"] * shapes.exp(self._exponent(features, constants))
        return 0.0, constants["isotropic"] + aligned

    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        normal = self._mode(point), point["sigma_spin"], -1, 1
        aligned = shapes.draw_truncated_normal(rng, *normal, (2, size))
        cosines = np.where(
            rng.random(size) < point["xi_spin"], aligned, rng.uniform(-1, 1, (2, size))
        )
        return dict(zip(self.columns, cosines, strict=True))


@dataclass(frozen=True)
class FreeTiltMixture(TiltMixture):
    """`TiltMixture` with its normal centred on `mu_spin`, not on alignment."""

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {
            "xi_spin": Parameter("fraction of binaries with a preferred tilt", low=0, high=1),
            "mu_spin": Parameter("preferred cos(tilt)", low=-1, high=1),
            "sigma_spin": Parameter("width about the preferred cos(tilt)", low=0),
        }

    def _mode(self, point: Values) -> Any:
        return point["mu_spin"]

    def features(self, samples: Samples) -> dict[str, np.ndarray]:
        return _pair_features(samples["cos_tilt_1"], samples["cos_tilt_2"])

    def constants(self, point: Values) -> Values:
        pair = {"mean": point["mu_spin"], "curvature": -1 / point["sigma_spin"] ** 2}
        return {**super().constants(point), **pair}

    def _exponent(self, features: Values, constants: Values) -> jax.Array:
        return _pair_exponent(features, constants)
