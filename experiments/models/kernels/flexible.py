"""Kernels of the B-splines, of the binned rates, and of the masses that go with pixels."""

import numpy as np

from experiments.models.components.b_splines import (
    BSpline,
    BSplineMasses,
    BSplineRedshift,
    BSplineSpins,
    BSplineTilts,
    IdenticalBSplines,
)
from experiments.models.components.base import Samples, Values
from experiments.models.components.pixels import BinnedComponent, BinnedMasses, Pixels
from experiments.models.components.single_masses import PowerLawMassRatio, PowerLawPeakPrimary
from experiments.models.kernels.base import Kernel, Terms, kernel_for
from experiments.models.kernels.exponential import expm1
from experiments.models.kernels.masses import pairing_index
from experiments.models.kernels.redshift import RedshiftKernel


def _splines(features: Values, constants: Values) -> Terms:
    """Add up the splines, at the positions that were found for each."""
    pairs = zip(constants["polynomials"], features["positions"], strict=True)
    return sum(BSpline.at(polynomials, *position) for polynomials, position in pairs), 1.0


@kernel_for(BSplineMasses)
class BSplineMassKernel(Kernel[BSplineMasses]):
    """Finds each sample's pieces once, and the normalisation once for each point."""

    def ln_base(self, samples: Samples) -> np.ndarray:
        return np.where(self.part.inside(samples), 0, -np.inf)

    def features(self, samples: Samples) -> Values:
        mass, ratio = self.part.splines
        ln_mass = np.log(samples["mass_1"])
        return {"positions": [mass.locate(ln_mass), ratio.locate(samples["mass_ratio"])]}

    def constants(self, point: Values) -> Values:
        # The basis functions add up to 1, so a shift of all coefficients shifts the spline. Each
        # spline is kept near zero, where float32 is precise.
        level = point["ratio_spline"].mean()
        splines = (
            point["mass_spline"] + level - self.part.ln_norm(point),
            point["ratio_spline"] - level,
        )
        return {"polynomials": list(map(BSpline.polynomials, splines))}

    def terms(self, features: Values, constants: Values) -> Terms:
        return _splines(features, constants)


@kernel_for(BSplineSpins, BSplineTilts)
class IdenticalBSplineKernel(Kernel[IdenticalBSplines]):
    """Finds each sample's pieces once, and the normalisation once for each point."""

    def features(self, samples: Samples) -> Values:
        return {"positions": [self.part.spline.locate(samples[name]) for name in self.part.columns]}

    def constants(self, point: Values) -> Values:
        polynomials = BSpline.polynomials(point[self.part.name] - self.part.ln_norm(point))
        return {"polynomials": [polynomials, polynomials]}

    def terms(self, features: Values, constants: Values) -> Terms:
        return _splines(features, constants)


@kernel_for(BSplineRedshift)
class BSplineRedshiftKernel(RedshiftKernel[BSplineRedshift]):
    """Adds the power law to the spline, since a straight line is a B-spline too."""

    def features(self, samples: Samples) -> Values:
        return {"positions": [self.part.spline.locate(np.log1p(samples["redshift"]))]}

    def constants(self, point: Values) -> Values:
        spline = self.part.spline
        # Each basis function is centred on a knot, and the second on the start of the range.
        centres = (np.arange(spline.size) - 1) * spline.high / (spline.size - 3)
        line = (point["lamb"] - 1) * centres - self.part.ln_norm(point)
        return {"polynomials": [BSpline.polynomials(point["redshift_spline"] + line)]}

    def terms(self, features: Values, constants: Values) -> Terms:
        return _splines(features, constants)


@kernel_for(Pixels, BinnedMasses)
class BinnedKernel(Kernel[BinnedComponent]):
    """Finds each sample's bin and measure once, and then only looks the bin up."""

    def ln_base(self, samples: Samples) -> np.ndarray:
        return self.part.ln_measure(samples)

    def features(self, samples: Samples) -> Values:
        return {"bin": self.part.cells(samples).astype(np.int32)}

    def constants(self, point: Values) -> Values:
        return {"ln_densities": self.part.ln_densities(point).ravel()}

    def terms(self, features: Values, constants: Values) -> Terms:
        at_bins = constants["ln_densities"].at[features["bin"]]
        return at_bins.get(mode="promise_in_bounds", wrap_negative_indices=False), 1.0


@kernel_for(PowerLawMassRatio)
class MassRatioKernel(Kernel[PowerLawMassRatio]):
    """Uses the closed form (beta + 1) q^beta / (1 - lowest^(beta + 1))."""

    def ln_base(self, samples: Samples) -> np.ndarray:
        ratio = samples["mass_ratio"]
        return np.where((ratio >= self.part.lowest(samples["mass_1"])) & (ratio <= 1), 0, -np.inf)

    def features(self, samples: Samples) -> Values:
        lowest = self.part.lowest(samples["mass_1"])
        ratio = samples["mass_ratio"].clip(lowest, 1)
        return {"ln_ratio": np.log(ratio), "ln_lowest": np.log(lowest)}

    def constants(self, point: Values) -> Values:
        beta = point["beta"]
        return {"beta": beta, "index": pairing_index(beta)}

    def terms(self, features: Values, constants: Values) -> Terms:
        index = constants["index"]
        factor = -index / expm1(index * features["ln_lowest"])
        return constants["beta"] * features["ln_ratio"], factor


@kernel_for(PowerLawPeakPrimary)
class PrimaryKernel(Kernel[PowerLawPeakPrimary]):
    """Normalises the masses once for each point."""

    def constants(self, point: Values) -> Values:
        return {"point": super().constants(point), "amplitudes": self.part.paired.amplitudes(point)}

    def terms(self, features: Values, constants: Values) -> Terms:
        paired = self.part.paired
        ln_density = paired.ln_scaled(
            constants["point"], constants["amplitudes"], features["mass_1"]
        )
        return ln_density, 1.0
