"""The factors from which population models are composed."""

from experiments.models.components import mass_shapes, more_spins
from experiments.models.components.base import Component, Parameter
from experiments.models.components.broken_two_peaks import BrokenPowerLawTwoPeaks
from experiments.models.components.power_law_peak import PowerLawPeak
from experiments.models.components.redshift import MadauDickinsonRedshift, PowerLawRedshift
from experiments.models.components.spin import (
    BetaSpins,
    FreeTiltMixture,
    GaussianSpins,
    TiltMixture,
    UniformSpins,
)
from experiments.models.components.truncated import TruncatedMasses

#: Components by the `kind` that a model's YAML file names.
COMPONENTS: dict[str, type[Component]] = {
    "power_law_peak": PowerLawPeak,
    "broken_power_law_two_peaks": BrokenPowerLawTwoPeaks,
    "truncated_power_law": TruncatedMasses,
    "broken_power_law": mass_shapes.BrokenPowerLaw,
    "broken_power_law_peak": mass_shapes.BrokenPowerLawPeak,
    "multi_peak": mass_shapes.MultiPeak,
    "spline_power_law": mass_shapes.SplinePowerLaw,
    "beta_spins": BetaSpins,
    "gaussian_spins": GaussianSpins,
    "uniform_spins": UniformSpins,
    "tilt_mixture": TiltMixture,
    "free_tilt_mixture": FreeTiltMixture,
    "independent_tilts": more_spins.IndependentTilts,
    "spline_spins": more_spins.SplineSpins,
    "spline_tilts": more_spins.SplineTilts,
    "gaussian_chi_eff": more_spins.GaussianChiEff,
    "gaussian_chi_p": more_spins.GaussianChiP,
    "gaussian_chi_eff_chi_p": more_spins.GaussianChiEffChiP,
    "power_law_redshift": PowerLawRedshift,
    "madau_dickinson_redshift": MadauDickinsonRedshift,
}

__all__ = [
    "COMPONENTS",
    "BetaSpins",
    "BrokenPowerLawTwoPeaks",
    "Component",
    "FreeTiltMixture",
    "GaussianSpins",
    "Parameter",
    "PowerLawPeak",
    "PowerLawRedshift",
    "TiltMixture",
    "TruncatedMasses",
    "UniformSpins",
]
