"""bilby's relative-binning likelihood of an event's strain (arXiv:1806.08792).

bilby has no type annotations, so its objects are `Any`.
"""

from typing import Any

import numpy as np

from experiments.pe.event import PARAMETERS, EventData
from experiments.sampling.nested.running import quiet_bilby


def bilby_likelihood(
    event: EventData, epsilon: float, stock: bool = False, **options: object
) -> Any:
    """Build bilby's likelihood of an event, binned about its reference.

    Parameters
    ----------
    event
        The strain and the waveform.
    epsilon
        The dephasing that is allowed within one frequency bin.
    stock
        Whether to use bilby's class as it is. Otherwise a waveform's norm gets one more term.
    **options
        Further options of that class.

    Returns
    -------
    bilby.gw.likelihood.RelativeBinningGravitationalWaveTransient
        The likelihood.
    """
    gw = quiet_bilby().gw
    segment = event.segment
    waveform = event.waveform
    bins = segment.bins
    top = 2 ** int(bins[-1]).bit_length()
    rate = 2 * top / segment.duration
    detectors = []
    for name, strain, psd in zip(event.network.names, segment.strain, segment.psds, strict=True):
        detector = gw.detector.get_empty_interferometer(name)
        padded = np.zeros(top + 1, complex)
        padded[bins] = strain
        detector.power_spectral_density = gw.detector.PowerSpectralDensity(
            frequency_array=segment.frequencies, psd_array=psd
        )
        detector.minimum_frequency, detector.maximum_frequency = segment.frequencies[[0, -1]]
        detector.set_strain_data_from_frequency_domain_strain(
            padded, rate, segment.duration, segment.start_time
        )
        detectors.append(detector)
    arguments = {
        "waveform_approximant": waveform.approximant,
        "reference_frequency": waveform.f_reference,
        "minimum_frequency": waveform.f_low,
    }
    if waveform.takes_precession_version:
        arguments["PhenomXPrecVersion"] = waveform.precession_version
    generator = gw.WaveformGenerator(
        segment.duration,
        rate,
        segment.start_time,
        frequency_domain_source_model=gw.source.lal_binary_black_hole_relative_binning,
        waveform_arguments=arguments,
    )
    fiducial = {name: event.reference[name] for name in PARAMETERS}
    binning = gw.likelihood.RelativeBinningGravitationalWaveTransient
    if not stock:
        binning = _with_whole_norm(binning)
    return binning(detectors, generator, fiducial_parameters=fiducial, epsilon=epsilon, **options)


def _with_whole_norm(binning: Any) -> Any:
    """bilby leaves the square of the ratio's slope out of a waveform's norm.

    Far from the reference, that makes false peaks which can outgrow the posterior's own.
    """

    class WholeNorm(binning):
        def compute_summary_data(self) -> None:
            super().compute_summary_data()
            self.second_moments = {}
            starts = self.bin_inds[:-1] - self.bin_inds[0]
            rows = slice(self.bin_inds[0], self.bin_inds[-1])
            middles = np.repeat(self.bin_centers, np.diff(self.bin_inds))
            for detector in self.interferometers:
                powers = np.abs(self.per_detector_fiducial_waveforms[detector.name][rows]) ** 2
                powers *= 4 / detector.duration / detector.power_spectral_density_array[rows]
                offsets = detector.frequency_array[rows] - middles
                self.second_moments[detector.name] = np.add.reduceat(powers * offsets**2, starts)

        def compute_waveform_ratio_per_interferometer(self, *args: Any, **named: Any) -> Any:
            ratios = super().compute_waveform_ratio_per_interferometer(*args, **named)
            self.slopes = ratios[1]
            return ratios

        def calculate_snrs(
            self, waveform_polarizations: Any, interferometer: Any, **named: Any
        ) -> Any:
            snrs = super().calculate_snrs(waveform_polarizations, interferometer, **named)
            snrs.optimal_snr_squared += (
                self.second_moments[interferometer.name] @ np.abs(self.slopes) ** 2
            )
            return snrs

    return WholeNorm
