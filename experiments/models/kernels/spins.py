"""Kernels of the spin models. Each folds both spins into one or two features."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln

from experiments.models.components import shapes
from experiments.models.components.base import Samples, Values
from experiments.models.components.effective_spins import (
    GaussianChiEff,
    GaussianChiEffChiP,
    GaussianChiP,
)
from experiments.models.components.spin_magnitudes import (
    BetaSpins,
    GaussianSpins,
    SplineSpins,
    UniformSpins,
    beta_shapes,
)
from experiments.models.components.spin_tilts import (
    FreeTiltMixture,
    IndependentTilts,
    SplineTilts,
    TiltMixture,
)
from experiments.models.interpolation import interpolated, locate
from experiments.models.kernels.base import Kernel, Terms, kernel_for
from experiments.models.kernels.exponential import exp

_TABLE_NODES = 512


def _pair_features(first: np.ndarray, second: np.ndarray) -> Values:
    return {"middle": (first + second) / 2, "scatter": (first - second) ** 2 / 4}


def _pair_exponent(features: Values, constants: Values) -> jax.Array:
    """Compute the exponent of two values from one normal, whose `curvature` is -1 / width^2."""
    distance = (features["middle"] - constants["mean"]) ** 2 + features["scatter"]
    return constants["curvature"] * distance


@kernel_for(BetaSpins)
class BetaKernel(Kernel[BetaSpins]):
    """Takes the logarithms of the spins once."""

    def ln_base(self, samples: Samples) -> np.ndarray:
        spins = np.array([samples[name] for name in self.part.columns])
        return np.where(((spins > 0) & (spins < 1)).all(axis=0), 0, -np.inf)

    def features(self, samples: Samples) -> Values:
        spins = np.array([samples[name] for name in self.part.columns])
        spins = np.where((spins > 0) & (spins < 1), spins, 0.5)
        return {"ln_spins": np.log(spins).sum(axis=0), "ln_rests": np.log1p(-spins).sum(axis=0)}

    def constants(self, point: Values) -> Values:
        alpha, beta = beta_shapes(point)
        ln_norm = len(self.part.columns) * (gammaln(alpha) + gammaln(beta) - gammaln(alpha + beta))
        return {"spin_power": alpha - 1, "rest_power": beta - 1, "ln_norm": ln_norm}

    def terms(self, features: Values, constants: Values) -> Terms:
        exponent = constants["spin_power"] * features["ln_spins"] - constants["ln_norm"]
        return exponent + constants["rest_power"] * features["ln_rests"], 1.0


@kernel_for(GaussianSpins)
class GaussianSpinsKernel(Kernel[GaussianSpins]):
    """Uses the mean and the scatter of the two spins."""

    def features(self, samples: Samples) -> Values:
        return _pair_features(samples["a_1"], samples["a_2"])

    def constants(self, point: Values) -> Values:
        mean = point["mu_chi"]
        width = point["sigma_chi"]
        ln_norm = 2 * jnp.log(shapes.gaussian_integral(mean, width, 0, 1))
        return {"mean": mean, "curvature": -1 / width**2, "ln_norm": ln_norm}

    def terms(self, features: Values, constants: Values) -> Terms:
        return _pair_exponent(features, constants) - constants["ln_norm"], 1.0


@kernel_for(UniformSpins)
class UniformKernel(Kernel[UniformSpins]):
    """Does nothing, since a catalog has no magnitude outside their range."""

    def features(self, samples: Samples) -> Values:
        return {}

    def terms(self, features: Values, constants: Values) -> Terms:
        return 0.0, 1.0


@kernel_for(TiltMixture)
class TiltKernel(Kernel[TiltMixture]):
    """Adds up the two spins' squared distances from alignment once."""

    def features(self, samples: Samples) -> Values:
        return {"distance": (1 - samples["cos_tilt_1"]) ** 2 + (1 - samples["cos_tilt_2"]) ** 2}

    def constants(self, point: Values) -> Values:
        mode = self.part.mode(point)
        widths = self.part.widths(point)
        first, second = (shapes.gaussian_integral(mode, width, -1, 1) for width in widths)
        return {
            "isotropic": (1 - point["xi_spin"]) / 4,
            "aligned": point["xi_spin"] / (first * second),
            "mean": mode,
            "curvatures": [-0.5 / width**2 for width in widths],
        }

    def _exponent(self, features: Values, constants: Values) -> jax.Array:
        return constants["curvatures"][0] * features["distance"]

    def terms(self, features: Values, constants: Values) -> Terms:
        aligned = constants["aligned"] * exp(self._exponent(features, constants))
        return 0.0, constants["isotropic"] + aligned


@kernel_for(FreeTiltMixture)
class FreeTiltKernel(TiltKernel):
    """Uses the mean and the scatter of the two cosines."""

    def features(self, samples: Samples) -> Values:
        return _pair_features(samples["cos_tilt_1"], samples["cos_tilt_2"])

    def constants(self, point: Values) -> Values:
        return {**super().constants(point), "curvature": -1 / point["sigma_spin"] ** 2}

    def _exponent(self, features: Values, constants: Values) -> jax.Array:
        return _pair_exponent(features, constants)


@kernel_for(IndependentTilts)
class IndependentTiltsKernel(TiltKernel):
    """Keeps each spin's squared distance from alignment."""

    def features(self, samples: Samples) -> Values:
        return {name: (1 - samples[name]) ** 2 for name in self.part.columns}

    def _exponent(self, features: Values, constants: Values) -> jax.Array:
        first, second = constants["curvatures"]
        return first * features["cos_tilt_1"] + second * features["cos_tilt_2"]


@kernel_for(SplineSpins, SplineTilts)
class SplineKernel(Kernel[SplineSpins]):
    """Tabulates the normalised spline."""

    def features(self, samples: Samples) -> Values:
        part = self.part
        return {
            name: locate(samples[name], *part.span(name), _TABLE_NODES) for name in part.columns
        }

    def constants(self, point: Values) -> Values:
        spline = self.part.spline
        grid = np.linspace(spline.low, spline.high, _TABLE_NODES)
        values = spline(grid, point)
        return {"table": values - jnp.log(jnp.trapezoid(jnp.exp(values), grid))}

    def terms(self, features: Values, constants: Values) -> Terms:
        return sum(interpolated(constants["table"], own) for own in features.values()), 1.0


@kernel_for(GaussianChiEff, GaussianChiP)
class EffectiveSpinKernel(Kernel[GaussianChiEff]):
    """Normalises once for each point."""

    def constants(self, point: Values) -> Values:
        normal = self.part.normal(point, self.part.columns[0])
        return {"mean": normal[0], "width": normal[1], "norm": shapes.gaussian_integral(*normal)}

    def terms(self, features: Values, constants: Values) -> Terms:
        offsets = (features[self.part.columns[0]] - constants["mean"]) / constants["width"]
        return -0.5 * offsets**2, 1 / constants["norm"]


@kernel_for(GaussianChiEffChiP)
class EffectiveSpinsKernel(Kernel[GaussianChiEffChiP]):
    """Normalises once for each point."""

    def constants(self, point: Values) -> Values:
        return {**super().constants(point), "norm": self.part.norm(point)}

    def terms(self, features: Values, constants: Values) -> Terms:
        return self.part.exponent(constants, features), 1 / constants["norm"]
