"""An event's data, and its exact likelihood."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from experiments.models.components.base import Samples
from experiments.simulation.network import Network
from experiments.simulation.strain import Segment
from experiments.simulation.waveforms import Waveform, chirp_per_primary, rows_of

#: The 15 parameters, with the chirp mass in the detector frame.
PARAMETERS = (
    "chirp_mass",
    "mass_ratio",
    "a_1",
    "a_2",
    "cos_tilt_1",
    "cos_tilt_2",
    "phi_12",
    "phi_jl",
    "theta_jn",
    "luminosity_distance",
    "ra",
    "dec",
    "psi",
    "phase",
    "geocent_time",
)


class EventFailedError(RuntimeError):
    """An event has no posterior that can be trusted."""


def as_sources(samples: Samples) -> dict[str, np.ndarray]:
    """Turn samples into what a `Waveform` takes. A missing distance is 1 Mpc, and a phase 0."""
    zeros = np.zeros_like(samples["chirp_mass"])
    mass_1 = samples["chirp_mass"] / chirp_per_primary(samples["mass_ratio"])
    return {
        "luminosity_distance": zeros + 1,
        "phase": zeros,
        **samples,
        "mass_1": mass_1,
        "redshift": zeros,
    }


@dataclass(frozen=True, eq=False)
class EventData:
    """An event's strain, and what is needed to analyse it.

    Attributes
    ----------
    segment, network
        The strain, and the detectors that recorded it.
    waveform
        The waveform of the analysis.
    reference
        Parameters near the signal's. They make the analysis quick, and do not enter the posterior.
    """

    segment: Segment
    network: Network
    waveform: Waveform
    reference: Mapping[str, float]

    def near_reference(self, **changes: float) -> dict[str, np.ndarray]:
        """Give the reference as one sample, with the values in `changes` replaced."""
        return {
            name: np.array([changes.get(name, self.reference[name])], float) for name in PARAMETERS
        }

    def ln_likelihood(self, samples: Samples) -> np.ndarray:
        """Compute ln L of each sample over that of noise alone, from every frequency."""
        segment = self.segment
        values = []
        for row in range(len(samples["chirp_mass"])):
            source = as_sources(rows_of(samples, slice(row, row + 1)))
            both = self.waveform.on_segment(source, segment.duration)[0]
            arrivals = source["geocent_time"] - segment.start_time + self.network.delays(source)[0]
            signal = self.network.antenna_patterns(source)[0] @ both
            signal *= np.exp(-2j * np.pi * np.outer(arrivals, segment.frequencies))
            values.append(
                np.sum(segment.weights * ((segment.strain - signal / 2) * signal.conj()).real)
            )
        return np.array(values)
