"""Population models, their likelihood, and fits."""

from experiments.catalogs import SourceParameter
from experiments.models.components import Component, Parameter
from experiments.models.components.power_laws import BrokenPowerLawTwoPeaks, PowerLawPeak
from experiments.models.components.redshift import PowerLawRedshift, Redshift
from experiments.models.components.spin_magnitudes import BetaSpins, GaussianSpins
from experiments.models.components.spin_tilts import FreeTiltMixture, TiltMixture
from experiments.models.model import Model
from experiments.models.priors import Priors
from experiments.population.cuts import EffectiveSamplesCut, VarianceCut
from experiments.population.differentiable import (
    likelihood_data,
    ln_likelihood,
    ln_likelihood_and_variance,
)
from experiments.population.estimate import combine
from experiments.population.fit import fit_population
from experiments.population.likelihood import Likelihood
from experiments.population.settings import FitSettings

__all__ = [
    "BetaSpins",
    "BrokenPowerLawTwoPeaks",
    "Component",
    "EffectiveSamplesCut",
    "FitSettings",
    "FreeTiltMixture",
    "GaussianSpins",
    "Likelihood",
    "Model",
    "Parameter",
    "PowerLawPeak",
    "PowerLawRedshift",
    "Priors",
    "Redshift",
    "SourceParameter",
    "TiltMixture",
    "VarianceCut",
    "combine",
    "fit_population",
    "likelihood_data",
    "ln_likelihood",
    "ln_likelihood_and_variance",
]
