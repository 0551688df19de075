"""A stand-in for parameter estimation, exact for a simple measurement model.

An event's data are the observed SNR that selected it, and noisy copies of its detector-frame
chirp mass, mass ratio, spins and orientation, with errors that scale as one over that SNR.
Selection then depends on the data alone. Every sample gets its own waveform, to find the
distance at which it would be as loud as the event.
"""

from collections.abc import Mapping

import numpy as np

from experiments.catalogs.cosmology import Z_TOP, Cosmology
from experiments.errors import InputError
from experiments.models.components.shapes import draw_truncated_normal
from experiments.simulation.instrument import Instrument
from experiments.simulation.sources import INTRINSIC, PERIODS, pe_prior
from experiments.simulation.waveforms import chirp_per_primary, detector_frame_chirp_mass

COLUMNS = (*INTRINSIC, "luminosity_distance", "theta_jn", "optimal_snr", "prior", "weight")

# Each quantity's error at SNR 1, and the range of its flat prior. The errors are round numbers
# that give widths of the order of real posteriors'. They define the model, and are not fitted.
_BOUNDED = {
    "ln_chirp_mass": (0.9, -np.inf, np.inf),
    "mass_ratio": (2.2, 0.01, 1.0),
    "a_1": (4.0, 0.0, 1.0),
    "a_2": (5.0, 0.0, 1.0),
    "cos_tilt_1": (6.0, -1.0, 1.0),
    "cos_tilt_2": (8.0, -1.0, 1.0),
    "cos_theta_jn": (3.0, -1.0, 1.0),
    "sin_dec": (1.0, -1.0, 1.0),
}
# Errors at SNR 1 on a circle. The other azimuths are not measured, and the time is known.
_WRAPPED = {"ra": 1.0, "psi": 4.0}
# The optimal SNR is tabulated this many standard deviations to either side of the observed one.
_SNR_REACH = 10.0
_SNR_NODES = 4001


def _draw_optimal_snr(rng: np.random.Generator, snr: float, freedom: int, size: int) -> np.ndarray:
    """Draw optimal SNRs under a flat prior, given that the observed one is a noncentral chi."""
    from scipy.stats import ncx2

    edges = np.linspace(max(snr - _SNR_REACH, 0), snr + _SNR_REACH, _SNR_NODES)
    likelihood = ncx2.pdf(snr**2, freedom, ((edges[1:] + edges[:-1]) / 2) ** 2)
    cumulative = np.append(0, likelihood.cumsum())
    return np.interp(rng.random(size) * cumulative[-1], cumulative, edges)


def approximate_posterior(
    rng: np.random.Generator,
    instrument: Instrument,
    cosmology: Cosmology,
    source: Mapping[str, float],
    freedom: int,
    size: int,
) -> dict[str, np.ndarray]:
    """Measure a source with noise, and sample its posterior.

    The prior is flat in the distance, the detector-frame chirp mass and the mass ratio, and has
    uniform and isotropic spins.

    Parameters
    ----------
    rng
        The random stream of the measurement's noise and of the samples.
    instrument
        It gives each sample's SNR at a known distance.
    cosmology
        It turns distances into redshifts.
    source
        The true parameters, with the observed `snr`.
    freedom
        The number of unit normals in that SNR.
    size
        The number of samples.

    Returns
    -------
    dict
        The `COLUMNS`. The samples are weighted.

    Raises
    ------
    InputError
        If the waveform fails for any sample.
    """
    snr = source["snr"]
    true = {
        **source,
        "ln_chirp_mass": np.log(detector_frame_chirp_mass(source)),
        "cos_theta_jn": np.cos(source["theta_jn"]),
        "sin_dec": np.sin(source["dec"]),
    }
    # All data are drawn before any sample, so that they do not depend on the number of samples.
    errors = {name: shape[0] for name, shape in _BOUNDED.items()} | _WRAPPED
    data = {name: rng.normal(true[name], error / snr) for name, error in errors.items()}
    samples = {
        name: draw_truncated_normal(rng, data[name], error / snr, low, high, size)
        for name, (error, low, high) in _BOUNDED.items()
    }
    for name, period in PERIODS.items():
        if name in _WRAPPED:
            samples[name] = rng.normal(data[name], _WRAPPED[name] / snr, size) % period
        else:
            samples[name] = rng.uniform(0, period, size)
    chirp_masses = np.exp(samples["ln_chirp_mass"])
    samples |= {
        "mass_1": chirp_masses / chirp_per_primary(samples["mass_ratio"]),
        "theta_jn": np.arccos(samples["cos_theta_jn"]),
        "dec": np.arcsin(samples["sin_dec"]),
        "geocent_time": np.full(size, source["geocent_time"]),
        "redshift": np.zeros(size),
        "luminosity_distance": np.ones(size),
    }
    at_one_mpc = np.linalg.norm(instrument.optimal_snrs(samples), axis=1)
    if (failed := np.isnan(at_one_mpc)).any():
        raise InputError(
            f"{instrument.waveform.approximant} failed for {failed.sum()} of {size} samples of "
            f"the event with mass_1 = {source['mass_1']:.1f}; approximate PE needs all of them"
        )
    optimal = _draw_optimal_snr(rng, snr, freedom, size)
    distance = np.maximum(at_one_mpc / optimal, 1e-9)
    redshift = cosmology.redshift(distance)
    # The samples are flat in ln(chirp mass) and in the optimal SNR; the weights undo both.
    weight = chirp_masses * distance / optimal * (redshift < Z_TOP * (1 - 1e-9))
    samples |= {
        "mass_1": samples["mass_1"] / (1 + redshift),
        "redshift": redshift,
        "luminosity_distance": distance,
        "optimal_snr": optimal,
        "prior": pe_prior(cosmology, samples["mass_ratio"], redshift),
        "weight": weight / weight.mean(),
    }
    return {name: samples[name] for name in COLUMNS}
