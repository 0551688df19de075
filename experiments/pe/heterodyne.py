"""Inner products from a waveform at a few frequencies: relative binning with cubic splines.

A waveform over a fixed carrier varies slowly, so its values at some nodes suffice.
Arrival times stay exact, in a table. Relative binning is from Zackay, Dai and Venumadhav,
arXiv:1806.08792.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, interpolate

from experiments.models.components.base import Samples
from experiments.pe.event import EventData, EventFailedError, as_sources

#: Arrival times in the table lie this close to its centre.
TABLE_HALF_WIDTH = 0.2

# Steps of the table in one cycle of the highest frequency, which suffice for cubic interpolation.
_STEPS_PER_TOP_CYCLE = 8
# Below this share of its largest amplitude, the phase of the reference is noise.
_FAINT = 1e-3


@dataclass(frozen=True, eq=False)
class Heterodyne:
    """An event's data, reduced to weights on a few frequencies.

    Attributes
    ----------
    event
        The data.
    centre, step
        The GPS time in the middle of the table of arrival times, and its step.
    nodes, carrier
        The frequencies, and the carrier at each.
    overlaps
        The weights that give a waveform's overlap with the data, shaped (detector, time, node). The
        times start at `centre - TABLE_HALF_WIDTH`.
    norms
        The weights that give its squared norm, shaped (detector, node).
    """

    event: EventData
    centre: float
    step: float
    nodes: np.ndarray
    carrier: np.ndarray
    overlaps: np.ndarray
    norms: np.ndarray

    @classmethod
    def of(cls, event: EventData, centre: float, count: int) -> Heterodyne:
        """Reduce an event's data.

        Parameters
        ----------
        event
            The data.
        centre
            The GPS time about which signals arrive.
        count
            The number of nodes, which are evenly spaced in the log of the frequency.
        """
        segment = event.segment
        frequencies = event.segment.frequencies
        nodes = np.geomspace(frequencies[0], frequencies[-1], count)
        phases = _carrier_phases(event)
        carrier = frequencies ** (-7 / 6) * np.exp(1j * phases)
        at_nodes = interpolate.CubicSpline(frequencies, phases)(nodes)
        spline = interpolate.make_interp_spline(np.log(nodes), np.eye(count))
        bases = interpolate.BSpline.design_matrix(np.log(frequencies), spline.t, 3, True).T.tocsr()

        start = centre - segment.start_time - TABLE_HALF_WIDTH
        terms = (
            segment.weights
            * segment.strain
            * carrier.conj()
            * np.exp(2j * np.pi * frequencies * start)
        )
        bins = segment.bins
        length = _STEPS_PER_TOP_CYCLE * 2 ** int(bins[-1]).bit_length()
        step = segment.duration / length
        overlaps = np.empty((len(terms), int(2 * TABLE_HALF_WIDTH / step), count), complex)
        spectrum = np.zeros((len(terms), length), np.complex64)
        scale = np.abs(terms).max()
        for node in range(count):
            entries = slice(*bases.indptr[node : node + 2])
            rows = bases.indices[entries]
            spectrum[:, bins[rows]] = terms[:, rows] * bases.data[entries] / scale
            overlaps[..., node] = fft.ifft(spectrum, norm="forward")[:, : overlaps.shape[1]]
            spectrum[:, bins[rows]] = 0
        norms = (bases @ (segment.weights * np.abs(carrier) ** 2).T).T @ spline.c
        on_nodes = nodes ** (-7 / 6) * np.exp(1j * at_nodes)
        return cls(event, centre, step, nodes, on_nodes, scale * overlaps @ spline.c, norms)

    def ratios(self, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
        """Compute the waveforms of some samples over the carrier, at 1 Mpc.

        Returns
        -------
        ratios
            numpy.ndarray: Both polarisations, shaped (sample, 2, node). Each is delayed by its
            lead.
        leads
            numpy.ndarray: The delay that best aligns each waveform with the carrier. With it, all
            waveforms that fit the data arrive at nearly one time.

        Raises
        ------
        EventFailedError
            If LAL fails at a sample.
        """
        ratios = self.event.waveform.at_frequencies(as_sources(samples), self.nodes) / self.carrier
        if (failed := ~np.isfinite(ratios).all(axis=(1, 2))).any():
            point = {name: round(float(values[failed][0]), 4) for name, values in samples.items()}
            raise EventFailedError(
                f"{self.event.waveform.approximant} fails inside the prior, at {point}"
            )
        turns = np.angle(np.sum(ratios[..., 1:] * ratios[..., :-1].conj(), axis=1))
        phases = np.cumsum(np.pad(turns, ((0, 0), (1, 0))), axis=1)
        weights = np.abs(self.norms.sum(axis=0)) * np.sum(np.abs(ratios) ** 2, axis=1) + 1e-300
        weights /= weights.sum(axis=1, keepdims=True)
        offsets = self.nodes - (weights @ self.nodes)[:, None]
        slopes = np.sum(weights * offsets * phases, axis=1) / (
            np.sum(weights * offsets**2, axis=1) + 1e-6
        )
        shifts = np.outer(slopes, self.nodes).astype(np.float32)
        return ratios * (np.cos(shifts) - 1j * np.sin(shifts))[:, None], slopes / (2 * np.pi)


def polarisation_powers(ratios: np.ndarray) -> np.ndarray:
    """Compute the three terms of |h|^2 that `pattern_products` multiply, as (sample, 3, node)."""
    plus = ratios[:, 0]
    cross = ratios[:, 1]
    return np.stack([np.abs(plus) ** 2, np.abs(cross) ** 2, 2 * (plus * cross.conj()).real], 1)


def pattern_products(patterns: np.ndarray) -> np.ndarray:
    """Compute F+^2, Fx^2 and F+ Fx from the antenna patterns, along the last axis."""
    return patterns[..., [0, 1, 0]] * patterns[..., [0, 1, 1]]


def _carrier_phases(event: EventData) -> np.ndarray:
    """The phase of the reference without precession, continued straight once that has faded."""
    reference = event.reference
    frequencies = event.segment.frequencies
    aligned: dict[str, float] = {}
    for index in (1, 2):
        along = reference[f"a_{index}"] * reference[f"cos_tilt_{index}"]
        aligned |= {f"a_{index}": abs(along), f"cos_tilt_{index}": np.copysign(1, along)}
    source = as_sources(event.near_reference(**aligned, theta_jn=0.3))
    plus = event.waveform.on_segment(source, event.segment.duration)[0, 0]
    amplitudes = np.abs(plus) * frequencies ** (7 / 6)
    if not amplitudes.max() > 0:
        raise EventFailedError(
            f"{event.waveform.approximant} gives no signal in the band at {dict(reference)}"
        )
    last = int(np.flatnonzero(amplitudes > _FAINT * amplitudes.max())[-1])
    # A long signal turns by more than half a cycle a bin, but always in one direction.
    turns = np.unwrap(np.angle(plus[1 : last + 1] * plus[:last].conj())[::-1])[::-1]
    return np.append(0, np.cumsum(np.pad(turns, (0, frequencies.size - 1 - last), "edge")))
