"""Detector data: a signal in coloured Gaussian noise, and PyCBC's matched filter on it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from experiments.seeding import stream
from experiments.simulation.instrument import Instrument
from experiments.simulation.network import band
from experiments.simulation.waveforms import POST_MERGER_SECONDS


@dataclass(frozen=True)
class Segment:
    """A stretch of simulated detector data, in the frequency domain.

    Attributes
    ----------
    frequencies
        Those of its Fourier transform that lie in the band.
    duration, start_time
        Its length in seconds, and the GPS time at which it starts.
    psds, signal, noise
        The noise spectra, and the two parts of the data, each shaped (detector, frequency).
    """

    frequencies: np.ndarray
    duration: float
    start_time: float
    psds: np.ndarray
    signal: np.ndarray
    noise: np.ndarray

    @property
    def strain(self) -> np.ndarray:
        """What the detectors record."""
        return self.signal + self.noise

    @property
    def bins(self) -> np.ndarray:
        """Where the frequencies lie in the segment's whole Fourier transform."""
        return np.rint(self.frequencies * self.duration).astype(int)

    @property
    def weights(self) -> np.ndarray:
        """The weights of the noise-weighted inner product, shaped (detector, frequency)."""
        return 4 / self.duration / self.psds

    def matched_filter(self) -> tuple[np.ndarray, np.ndarray]:
        """Filter the data with the true signal, at the true time, using PyCBC.

        Returns
        -------
        optimal, observed
            For each detector, the optimal SNR and the complex matched-filter SNR.
        """
        from pycbc.filter import matched_filter_core
        from pycbc.types import FrequencySeries

        bins = self.bins
        length = 2 ** int(bins[-1]).bit_length() + 1

        def series(values: np.ndarray, outside: float = 0.0) -> FrequencySeries:
            padded = np.full(length, outside, values.dtype)
            padded[bins] = values
            return FrequencySeries(padded, delta_f=1 / self.duration)

        optimal = np.zeros(len(self.psds))
        observed = np.zeros(len(self.psds), complex)
        for row, (signal, strain, psd) in enumerate(
            zip(self.signal, self.strain, self.psds, strict=True)
        ):
            if signal.any():
                snr, _, norm = matched_filter_core(series(signal), series(strain), series(psd, 1.0))
                optimal[row] = 4 / self.duration / norm
                observed[row] = snr[0] * norm
        return optimal, observed


def simulate_segment(instrument: Instrument, source: Mapping[str, float], seed: int) -> Segment:
    """Put one source into coloured Gaussian noise.

    Parameters
    ----------
    instrument
        The detectors and the waveform.
    source
        Its parameters, and its `draw_index`.
    seed
        With the `draw_index`, this alone decides the noise.
    """
    network = instrument.network
    waveform = instrument.waveform
    sources = {name: np.atleast_1d(value) for name, value in source.items()}
    duration = float(waveform.duration(sources)[0])
    frequencies = band(waveform.f_low, waveform.f_high, 1 / duration)
    merger = duration - POST_MERGER_SECONDS
    arrivals = np.exp(-2j * np.pi * np.outer(merger + network.delays(sources)[0], frequencies))
    signal = network.antenna_patterns(sources)[0] @ waveform.on_segment(sources, duration)[0]
    psds = network.psds_at(frequencies)
    rng = stream(seed, "strain noise", int(source["draw_index"]))
    noise = (
        np.sqrt(psds * duration / 4) * rng.standard_normal((*psds.shape, 2)).view(complex)[..., 0]
    )
    start_time = source["geocent_time"] - merger
    return Segment(frequencies, duration, start_time, psds, signal * arrivals, noise)


def selected_segment(
    instrument: Instrument, source: Mapping[str, float], seed: int, selected: np.ndarray
) -> Segment:
    """Rebuild the data in which a source was found.

    The noise is fresh but for its two components along the template. The other components are
    independent of those.

    Parameters
    ----------
    instrument, source, seed
        As for `simulate_segment`.
    selected
        Those two components when the source was selected, as a complex number a detector.
    """
    segment = simulate_segment(instrument, source, seed)
    weights = segment.weights
    norms = np.sqrt(np.sum(weights * np.abs(segment.signal) ** 2, axis=1, keepdims=True))
    template = segment.signal / norms
    drawn = np.sum(weights * segment.noise * template.conj(), axis=1)
    return replace(segment, noise=segment.noise + (selected - drawn)[:, None] * template)


def event_segment(catalog: xr.DataTree, event: int) -> Segment:
    """Rebuild the data in which an event of a mock catalog was found.

    Parameters
    ----------
    catalog
        The result of a mock catalog, with its nodes `truth` and `instrument`.
    event
        The event's number.
    """
    truth = catalog["truth"].to_dataset().sel(event=event)
    source = {str(name): float(value) for name, value in truth.items() if not value.ndim}
    instrument = Instrument.from_dataset(catalog["instrument"].to_dataset())
    selected = truth["noise_in_phase"].values + 1j * truth["noise_quadrature"].values
    return selected_segment(instrument, source, int(truth["noise_seed"]), selected)
