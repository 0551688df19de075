"""The factors from which population models are composed."""

from experiments.population.components.base import Component, Parameter
from experiments.population.components.broken_two_peaks import BrokenPowerLawTwoPeaks
from experiments.population.components.power_law_peak import PowerLawPeak
from experiments.population.components.redshift import PowerLawRedshift
from experiments.population.components.spin import (
    BetaSpins,
    FreeTiltMixture,
    GaussianSpins,
    TiltMixture,
    UniformSpins,
)

#: Components by the `kind` that a model's YAML file names.
COMPONENTS: dict[str, type[Component]] = {
    "power_law_peak": PowerLawPeak,
    "broken_power_law_two_peaks": BrokenPowerLawTwoPeaks,
    "beta_spins": BetaSpins,
    "gaussian_spins": GaussianSpins,
    "uniform_spins": UniformSpins,
    "tilt_mixture": TiltMixture,
    "free_tilt_mixture": FreeTiltMixture,
    "power_law_redshift": PowerLawRedshift,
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
    "UniformSpins",
]
