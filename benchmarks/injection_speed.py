"""CPU time per drawn source, against bilby with noise and a matched filter, in one run."""

import logging
import time
from tempfile import TemporaryDirectory

import bilby
import numpy as np

from benchmarks.common import run_experiments
from tests.simulated import bilby_parameters, bilby_waveforms, campaign, make_instrument, source_of

SOURCES = 300
DRAWS = 20_000_000


def bilby_seconds(instrument, sources):
    """The time per source, with the detectors and generators made beforehand."""
    network = instrument.network
    durations = instrument.waveform.duration(sources)
    set_ups = {}
    for duration in np.unique(durations):
        detectors = bilby.gw.detector.InterferometerList(list(network.names))
        for detector, psd in zip(detectors, network.psds, strict=True):
            detector.minimum_frequency = 20
            detector.maximum_frequency = network.frequencies[-1]
            detector.power_spectral_density = bilby.gw.detector.PowerSpectralDensity(
                frequency_array=network.frequencies, psd_array=psd
            )
        set_ups[duration] = detectors, bilby_waveforms(duration)
    started = time.process_time()
    for row, duration in enumerate(durations):
        (detectors, generator) = set_ups[duration]
        source = bilby_parameters(source_of(sources, row))
        start = source["geocent_time"] + 2 - duration
        detectors.set_strain_data_from_power_spectral_densities(2048, duration, start)
        polarisations = generator.frequency_domain_strain(source)
        for detector in detectors:
            signal = detector.get_detector_response(polarisations, source)
            detector.strain_data.frequency_domain_strain += signal
            detector.matched_filter_snr(signal)
    return (time.process_time() - started) / durations.size


def main():
    logging.getLogger("bilby").setLevel(logging.ERROR)
    instrument = make_instrument()
    paper = campaign()
    drawn = paper.population.draw(np.random.default_rng(0), 100_000)
    passing = np.flatnonzero(instrument.snr_bound.best_case(drawn) >= 11)
    per_source = bilby_seconds(
        instrument, {name: x[passing[:SOURCES]] for name, x in drawn.items()}
    )
    peer = per_source * passing.size / 100_000
    print(f"bilby: {per_source * 1e3:.1f} ms a source, {peer * 1e3:.2f} ms a draw after the cut")
    with TemporaryDirectory() as store:
        cost = run_experiments("study=injections", f"injections.draws={DRAWS}", f"store={store}")
    ours = cost.cpu / DRAWS
    print(f"whole command, {DRAWS} draws: {cost}: {ours * 1e6:.2f} us a draw, {peer / ours:.0f}x")


if __name__ == "__main__":
    main()
