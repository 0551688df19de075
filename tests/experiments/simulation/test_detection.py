from dataclasses import replace

import bilby
import numpy as np
import pytest
from scipy import stats

from experiments.errors import InputError
from experiments.simulation.instrument import Instrument
from experiments.simulation.network import Network, band
from experiments.simulation.optimal_snr import coarse_snrs, segment_snrs
from experiments.simulation.snr_bound import SnrBound, aligned_sources
from experiments.simulation.strain import simulate_segment
from experiments.simulation.tables import search_shard
from experiments.simulation.waveforms import Waveform, rows_of
from experiments.studies.common.mocks.tasks import checked_counts
from tests.simulated import (
    bilby_parameters,
    bilby_waveforms,
    campaign,
    extreme_campaigns,
    make_instrument,
    source_of,
    without_prefilter,
)

EXTREMES = extreme_campaigns()


def bilby_snrs(instrument, source):
    segment = simulate_segment(instrument, source, 0)
    parameters, generator = bilby_parameters(source), bilby_waveforms(segment.duration)
    polarisations, snrs = generator.frequency_domain_strain(parameters), []
    for name, psd, ours in zip(instrument.network.names, segment.psds, segment.signal, strict=True):
        detector = bilby.gw.detector.get_empty_interferometer(name)
        detector.minimum_frequency, detector.maximum_frequency = 20, segment.frequencies[-1]
        detector.power_spectral_density = bilby.gw.detector.PowerSpectralDensity(
            frequency_array=segment.frequencies, psd_array=psd
        )
        detector.set_strain_data_from_zero_noise(2048, segment.duration, segment.start_time)
        signal = detector.get_detector_response(polarisations, parameters)
        assert np.linalg.norm(signal[detector.frequency_mask] - ours) < 0.01 * np.linalg.norm(ours)
        snrs.append(np.sqrt(detector.optimal_snr_squared(signal).real))
    return snrs


@pytest.mark.parametrize("name", ["paper", "heavy", "unequal", "high spin"])
def test_optimal_snr_agrees_with_bilby_and_pycbc(instrument, name):
    sources = rows_of(EXTREMES.get(name, campaign()).search(instrument, 0, 2000)[0], slice(4))
    for row, ours in enumerate(instrument.optimal_snrs(sources)):
        source = source_of(sources, row)
        for theirs in (
            bilby_snrs(instrument, source),
            simulate_segment(instrument, source, 0).matched_filter()[0],
        ):
            np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.linalg.norm(ours), rtol=0)


@pytest.mark.parametrize("name", ["heavy", "unequal", "high spin", "low threshold"])
def test_the_coarse_grid_agrees_with_the_full_one(instrument, name):
    found = rows_of(EXTREMES[name].search(instrument, 0, 3000)[0], slice(100))
    patterns = instrument.network.antenna_patterns(found)
    exact = segment_snrs(instrument.network, instrument.waveform, found, patterns)
    np.testing.assert_allclose(found["optimal_snr"], np.linalg.norm(exact, axis=1), rtol=1e-3)


@pytest.mark.parametrize(("f_low", "f_high"), [(5, 256), (10.03, 512), (20, 1024), (12.2, 31.77)])
def test_the_coarse_grid_is_accurate_with_sensitivity_at_the_bands_edge_and_lines(f_low, f_high):
    frequencies = band(f_low, f_high)
    psd = 1.6e-49 * (1 + (7 / frequencies) ** 6 + (frequencies / 400) ** 2)
    psd[5::40] *= 30
    sources = aligned_sources(np.array([12.0, 40, 110, 250]), 0.7, 0.4, 0.2, 0.8)
    network, waveform = Network.of(frequencies, {"H1": psd}), Waveform(f_low=f_low, f_high=f_high)
    given = network, waveform, sources, np.full((4, 1, 2), 0.5)
    np.testing.assert_allclose(coarse_snrs(*given), segment_snrs(*given), rtol=4e-4)


def assert_loses_nothing(instrument, original, draws):
    found, counts = original.search(instrument, 0, draws)
    everything, _ = without_prefilter(original).search(instrument, 0, draws)
    assert 5 < counts["found"] <= counts["waveforms"] < draws
    np.testing.assert_array_equal(found["draw_index"], everything["draw_index"])
    np.testing.assert_allclose(found["snr"], everything["snr"], rtol=1e-12)
    return counts


@pytest.mark.parametrize("name", ["paper", *EXTREMES])
def test_the_prefilter_loses_nothing(instrument, name):
    counts = assert_loses_nothing(instrument, EXTREMES.get(name, campaign()), 6000)
    assert counts["ceiling_breaches"] == counts["waveform_failures"] == 0


@pytest.mark.parametrize("approximant", ["IMRPhenomD", "IMRPhenomXPHM"])
def test_other_approximants(instrument, approximant):
    other = make_instrument(approximant)
    assert_loses_nothing(other, campaign({"alpha": 1, "mmin": 10}), 400)
    sources = rows_of(campaign().search(instrument, 0, 2000)[0], slice(20))
    ours, patterns = other.optimal_snrs(sources), other.network.antenna_patterns(sources)
    exact = segment_snrs(other.network, other.waveform, sources, patterns)
    np.testing.assert_allclose(*np.linalg.norm([ours, exact], axis=2), rtol=1e-3)
    assert np.median(np.linalg.norm(ours, axis=1) / sources["optimal_snr"]) == pytest.approx(1, 0.1)


def test_a_bound_that_is_too_low_corrects_itself(instrument):
    low = replace(
        instrument, snr_bound=SnrBound(instrument.snr_bound.ln_snrs - 0.5, instrument.waveform)
    )
    assert assert_loses_nothing(low, campaign(), 6000)["ceiling_breaches"] > 0


def test_the_best_case_cut_counts_what_it_loses(instrument):
    safe, counts = campaign(threshold=4.0).search(instrument, 0, 5000)
    cut, cut_counts = campaign(threshold=4.0, prefilter="best_case").search(instrument, 0, 5000)
    assert set(cut["draw_index"]) < set(safe["draw_index"])
    assert counts["found"] - cut_counts["found"] == counts["best_case_lost"]


def test_the_found_share_is_the_references(instrument):
    _, counts = campaign().search(instrument, 0, 300_000)
    assert counts["found"] / 300_000 == pytest.approx(0.0194, rel=3 * np.hypot(0.01, 0.013))
    assert counts["best_case_passed"] / 300_000 == pytest.approx(0.40, abs=0.03)


def test_a_source_does_not_depend_on_its_shard_or_the_threshold(instrument):
    whole, _ = campaign().search(instrument, 45_000, 55_000)
    part, _ = campaign(threshold=13.0).search(instrument, 48_000, 55_000)
    rows = (whole["draw_index"] >= 48_000) & (whole["snr"] > 13)
    for name, column in part.items():
        np.testing.assert_allclose(column, whole[name][rows], rtol=1e-12)


def test_real_noise_gives_the_same_distribution_of_snr(instrument):
    heavy = {"mmin": 15, "lamb": -8}
    strain, _ = campaign(heavy, kind="strain", threshold=0.0).search(instrument, 0, 250)
    analytic, _ = campaign(heavy, threshold=0.0).search(instrument, 0, 250)
    np.testing.assert_allclose(strain["optimal_snr"], analytic["optimal_snr"], rtol=1e-3)
    for found in (strain, analytic):
        ranks = stats.ncx2.cdf(found["snr"] ** 2, 6, found["optimal_snr"] ** 2)
        assert stats.kstest(ranks, "uniform").pvalue > 0.01
        assert stats.kstest(found["noise"].view(float).ravel(), "norm").pvalue > 0.01


def test_a_waveform_failure_is_not_a_miss(instrument, monkeypatch):
    working = Waveform.at_frequencies

    def fails_for_high_spin(self, sources, frequencies):
        result = working(self, sources, frequencies)
        result[sources["a_1"] > 0.9] = np.nan
        return result

    monkeypatch.setattr(Waveform, "at_frequencies", fails_for_high_spin)
    shards = [search_shard(campaign(), instrument, 0, 3000)]
    with pytest.raises(InputError, match="neither found nor missed"):
        checked_counts(shards, max_failures=0)
    assert 5 < checked_counts(shards, max_failures=99)["waveform_failures"] < 60


def test_what_lal_refuses_is_nan(instrument):
    sources = rows_of(campaign().search(instrument, 0, 1000)[0], slice(2))
    sources["mass_ratio"] = np.array([0.5, 1e-4])
    assert np.isnan(instrument.optimal_snrs(sources)[:, 0]).tolist() == [False, True]


@pytest.mark.parametrize("approximant", ["IMRPhenomQ", "SpinTaylorT1x", "SEOBNRv4"])
def test_an_unusable_approximant_is_named(instrument, approximant):
    with pytest.raises(InputError, match=approximant):
        Instrument.calibrate(instrument.network, Waveform(approximant))
