"""Helpers for the tests and validations of simulations."""

from dataclasses import replace
from functools import cache

import bilby
import numpy as np

from experiments.models.components.spin_magnitudes import UniformSpins
from experiments.population import BetaSpins, Model, PowerLawPeak, PowerLawRedshift, TiltMixture
from experiments.population.recovery import pp_p_values
from experiments.simulation.approximate_pe import approximate_posterior
from experiments.simulation.detection import Campaign, DetectionRule
from experiments.simulation.instrument import Instrument
from experiments.simulation.network import Network, band
from experiments.simulation.noise_curves import named_psd
from experiments.simulation.sources import Population
from experiments.simulation.waveforms import Waveform

DRAW_MODEL = Model((PowerLawPeak(2, 150), UniformSpins(), TiltMixture(), PowerLawRedshift(1.45)))
DRAW_POINT = {"alpha": 3.4, "beta": 1.1, "mpp": 34, "sigpp": 3.6, "lam": 0.04, "mmin": 2.4}
DRAW_POINT |= {"mmax": 150, "delta_m": 10, "xi_spin": 0, "sigma_spin": 1, "lamb": 2.73}


def campaign(changes=None, model=DRAW_MODEL, seed=0, **rule):
    """The paper's injection campaign, or a variant of it."""
    population = Population(model, DRAW_POINT | (changes or {}), 10.0)
    return Campaign(population, DetectionRule(**rule), "catalog", seed)


def extreme_campaigns():
    spinning = Model((PowerLawPeak(2, 150), BetaSpins(), TiltMixture(), PowerLawRedshift(1.45)))
    high_spin = {"mu_chi": 0.95, "sigma_chi": 0.001, "alpha": 2}
    return {
        "heavy": campaign({"alpha": -2, "lam": 0, "mmin": 40}),
        "unequal": campaign({"alpha": 0, "beta": -2, "mmin": 2, "delta_m": 0, "lamb": -6}),
        "high spin": campaign(high_spin, spinning),
        "high aligned spin": campaign(high_spin | {"xi_spin": 1, "sigma_spin": 0.1}, spinning),
        "low threshold": campaign(threshold=4.0),
        "low real threshold": campaign(threshold=3.0, statistic="real"),
    }


def without_prefilter(original):
    return replace(original, rule=replace(original.rule, prefilter="none"))


@cache
def make_instrument(approximant="IMRPhenomXP"):
    frequencies = band(20, 1024)
    ligo, virgo = (named_psd(n, frequencies) for n in ("aLIGO175MpcT1800545", "AdVO4T1800545"))
    network = Network.of(frequencies, {"H1": ligo, "L1": ligo, "V1": virgo})
    return Instrument.calibrate(network, Waveform(approximant))


def source_of(found, row):
    return {name: column[row] for name, column in found.items() if name != "noise"}


def posterior_of(instrument, observed, found, row, size):
    return approximate_posterior(
        np.random.default_rng([observed.seed, row]),
        instrument,
        observed.population.cosmology,
        source_of(found, row),
        observed.rule.degrees_of_freedom(3),
        size,
    )


def pp_test(instrument, observed, events, samples):
    """The p-values of a P-P test under the population as prior, and with posteriors narrowed."""
    found, _ = observed.search(instrument, 0, 150 * events)
    model, point = observed.population.model, observed.population.point
    names = (*model.columns, "theta_jn", "optimal_snr")
    ranks = np.empty((2, len(names), events))
    for row in range(events):
        drawn = posterior_of(instrument, observed, found, row, samples)
        weights = model.density(drawn, point) * drawn["weight"] / drawn["prior"]
        weights /= weights.sum()
        for column, name in enumerate(names):
            mean = weights @ drawn[name]
            for case, values in enumerate([drawn[name], mean + (drawn[name] - mean) / 1.5]):
                ranks[case, column, row] = weights @ (values < found[name][row])

    return pp_p_values(ranks[0])[1:], pp_p_values(ranks[1])[1:]


def bilby_parameters(source):
    redshift_factor = 1 + source["redshift"]
    return source | {
        "mass_1": source["mass_1"] * redshift_factor,
        "mass_2": source["mass_1"] * source["mass_ratio"] * redshift_factor,
        "tilt_1": np.arccos(source["cos_tilt_1"]),
        "tilt_2": np.arccos(source["cos_tilt_2"]),
    }


def bilby_waveforms(duration):
    return bilby.gw.WaveformGenerator(
        duration,
        2048,
        frequency_domain_source_model=bilby.gw.source.lal_binary_black_hole,
        parameter_conversion=lambda values: (values, []),
        waveform_arguments={
            "waveform_approximant": "IMRPhenomXP",
            "reference_frequency": 20,
            "minimum_frequency": 20,
            "PhenomXPrecVersion": 104,
        },
    )
