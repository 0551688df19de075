"""Helpers for the tests and validations of parameter estimation."""

import numpy as np
from scipy import stats

from experiments.pe.analysis import analyse
from experiments.pe.event import PARAMETERS, EventData, as_sources
from experiments.pe.fast import FastPe
from experiments.pe.priors import TIME_HALF_WIDTH, EventPriors
from experiments.simulation.network import START_TIME
from experiments.simulation.sources import PERIODS
from experiments.simulation.strain import simulate_segment

FIXED_PRIORS = EventPriors((15.0, 45.0), (0.125, 1.0), (400.0, 1500.0), START_TIME)


def draw_source(seed, priors=FIXED_PRIORS, **changes):
    """One draw of all 15 parameters from the priors."""
    rng = np.random.default_rng([7, seed])
    ranges = {name: (0, period) for name, period in PERIODS.items()}
    ranges |= {"a_1": (0, 1), "a_2": (0, 1), "cos_tilt_1": (-1, 1), "cos_tilt_2": (-1, 1)}
    ranges |= {
        name: getattr(priors, name) for name in ("chirp_mass", "mass_ratio", "luminosity_distance")
    }
    ranges["geocent_time"] = priors.time - TIME_HALF_WIDTH, priors.time + TIME_HALF_WIDTH
    source = {name: rng.uniform(*ends) for name, ends in ranges.items()}
    angles = {"theta_jn": np.arccos(rng.uniform(-1, 1)), "dec": np.arcsin(rng.uniform(-1, 1))}
    return source | angles | {"draw_index": seed} | changes


def event_of(instrument, source, snr=None):
    """The source in Gaussian noise, moved to an optimal SNR if one is given."""
    if snr:
        columns = as_sources({name: np.array([value]) for name, value in source.items()})
        loudness = np.linalg.norm(instrument.optimal_snrs(columns)) / snr
        source = source | {"luminosity_distance": source["luminosity_distance"] * loudness}
    segment = simulate_segment(instrument, as_sources(source), seed=0)
    return EventData(segment, instrument.network, instrument.waveform, source)


def truth_ranks(event, priors, effective_samples=1000):
    """For a draw from the priors: each truth's rank, as it is and after narrowing by 1.5."""
    seed = event.reference["draw_index"]
    posterior = analyse(event, priors, FastPe(effective_samples), (0, seed), widen=False).posterior
    ranks = []
    for name in PARAMETERS:
        offsets = posterior.samples[name] - event.reference[name]
        mean = posterior.weights @ offsets
        ranks.append(
            [posterior.weights @ (x < 0) for x in (offsets, mean + (offsets - mean) / 1.5)]
        )
    return np.array(ranks).T


def largest_tension(first, second):
    """The largest difference of two posteriors at three quantiles a parameter, in sigma."""
    shares, scores = np.array([0.1, 0.5, 0.9]), []
    variance = shares * (1 - shares) * (1 / first.effective_samples + 1 / second.effective_samples)
    for name in PARAMETERS:
        edges = np.quantile(
            first.samples[name], shares, weights=first.weights, method="inverted_cdf"
        )
        below = second.weights @ (second.samples[name][:, None] <= edges)
        scores.append(np.abs(below - shares) / np.sqrt(variance))
    return float(np.max(scores))


def is_uniform(values, weights, low, high):
    """Whether weighted values pass a Kolmogorov-Smirnov test of a uniform distribution."""
    order, effective = np.argsort(values), weights.sum() ** 2 / np.sum(weights**2)
    gaps = np.cumsum(weights[order]) / weights.sum() - (values[order] - low) / (high - low)
    return stats.kstwobign.sf(np.abs(gaps).max() * np.sqrt(effective)) > 1e-3
