"""The factors from which population models are composed."""

from experiments.population.components.base import Component, Parameter
from experiments.population.components.mass import PowerLawPeak
from experiments.population.components.redshift import PowerLawRedshift
from experiments.population.components.spin import BetaSpins, TiltMixture, UniformSpins

#: Components by the `kind` that a model's YAML file names.
COMPONENTS: dict[str, type[Component]] = {
    "power_law_peak": PowerLawPeak,
    "beta_spins": BetaSpins,
    "uniform_spins": UniformSpins,
    "tilt_mixture": TiltMixture,
    "power_law_redshift": PowerLawRedshift,
}

__all__ = [
    "COMPONENTS",
    "BetaSpins",
    "Component",
    "Parameter",
    "PowerLawPeak",
    "PowerLawRedshift",
    "TiltMixture",
    "UniformSpins",
]
