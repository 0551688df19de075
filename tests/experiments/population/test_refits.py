"""Resampled catalogs and their refits, against catalogs whose rows are really repeated."""

from dataclasses import replace

import jax
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from experiments.errors import InputError
from experiments.labels import flat_values
from experiments.population import FitSettings, Likelihood, Priors, VarianceCut, combine
from experiments.population import fit_population as fit
from experiments.population.estimate import CatalogSize, shared_variance
from experiments.population.posterior import _as_dataset
from experiments.population.resampling.catalog_variance import VarianceSummary, summarise_refits
from experiments.population.resampling.peaks import PeakSearch
from experiments.population.resampling.realizations import (
    Realization,
    Segmentation,
    segment_catalog,
)
from experiments.population.resampling.refit import Refit, refit_catalog
from experiments.population.resampling.shared_pool import Inference, draw_common, run_pilot
from experiments.sampling import AdaptiveSampler, Evaluation, Posterior
from experiments.sampling.importance.refine import Refiner
from tests.support import MODEL, TRUTH, by_quadrature, duplicated, only_free, prior_points, timed

SEGMENTS = 8
PRIORS = Priors.parse(MODEL, only_free("alpha", "lamb"))
INFERENCE = Inference(MODEL, PRIORS, VarianceCut(1.0), seed=0)


@pytest.fixture(scope="module")
def data(small_catalog):
    events, injections = small_catalog
    event_times, found, missed = timed(events, injections)
    labelled = xr.DataArray(event_times, {"event": events["event"].values})
    return events, injections, segment_catalog(Segmentation(SEGMENTS, 7), labelled, found, missed)


@pytest.fixture(scope="module")
def original(data):
    return fit(FitSettings(MODEL, PRIORS, sampler=AdaptiveSampler(2000)), *data[:2])


@pytest.fixture(scope="module")
def pilot(data, original):
    return run_pilot(INFERENCE, *data, as_weighted(PRIORS, flat_values(original["posterior"])))


def as_weighted(priors, points):
    unit = priors.unit(points)
    zeros = np.zeros(len(unit))
    evaluation = Evaluation(zeros, zeros, {"ln_likelihood": zeros})
    return _as_dataset(Posterior(unit, zeros, evaluation, 0, 0, 0))


def refit(data, pilot, index, method="bootstrap", *common):
    settings = Refit(INFERENCE, Realization(method, index), Refiner(500), 1000)
    return refit_catalog(settings, *data, pilot, *common)


@given(st.integers(0, 10**6))
def test_multiplicities_equal_repeated_rows(data, index):
    events, injections, segments = data
    realization, points = Realization("bootstrap", index), prior_points(index, 8)
    copies = realization.multiplicities(segments, CatalogSize.of(events, injections))
    assert copies.injections.sum() == SEGMENTS
    quiet = injections.attrs["total_generated"] - int(segments["listed_injections"].sum())
    assert (
        copies.size.total_generated
        == quiet + copies.injections @ segments["listed_injections"].values
    )
    if not copies.events.any():
        return
    likelihood = Likelihood(MODEL, events, injections, segments["injection_segment"].values)
    sums = likelihood.group_sums(points).compact()
    estimate = combine(sums, copies.size, copies.events, copies.injections)
    expected = Likelihood(MODEL, *duplicated(*data, copies))(points)
    possible = np.isfinite(expected.ln_likelihood)
    np.testing.assert_allclose(estimate.ln_likelihood, expected.ln_likelihood, atol=1e-3)
    np.testing.assert_allclose(
        np.array(estimate)[1:, possible], np.array(expected)[1:, possible], rtol=1e-4
    )


def test_copies_share_their_error(data):
    likelihood = Likelihood(MODEL, *data[:2])
    sums, size = likelihood.group_sums(TRUTH), likelihood.size
    shared = shared_variance(sums, size, np.full(12, 3), np.array([3]))
    # Three times the same estimate has nine times its variance.
    assert shared == pytest.approx(9 * combine(sums, size).variance)


def test_the_jackknife_corrects_the_time_once(data):
    events, injections, segments = data
    likelihood = Likelihood(MODEL, events, injections, segments["injection_segment"].values)
    sums, volumes = likelihood.group_sums(TRUTH), []
    for index in range(SEGMENTS):
        copies = Realization("jackknife", index).multiplicities(segments, likelihood.size)
        assert copies.size.analysis_time == pytest.approx(7 / 8)
        estimate = combine(sums, copies.size, copies.events, copies.injections)
        volumes.append(estimate.sensitive_volume_time / copies.size.analysis_time)
    assert np.mean(volumes) == pytest.approx(likelihood(TRUTH).sensitive_volume_time, rel=1e-6)


def test_an_event_outside_the_injections_is_named(small_catalog):
    event_times, found, missed = timed(*small_catalog)
    event_times[3] = found.min() - 1e6
    labelled = xr.DataArray(event_times, {"event": list("abcdefghijkl")})
    with pytest.raises(InputError, match=r"event d is at GPS .* outside the injections' span"):
        segment_catalog(Segmentation(150, 7), labelled, found, missed)


@pytest.mark.parametrize("index", range(3))
def test_a_refit_agrees_with_quadrature_on_repeated_rows(data, pilot, index):
    result = refit(data, pilot, index)
    numbers = dict(zip(result.attrs["diagnostics"], result["diagnostics"].values, strict=True))
    assert numbers["converged"] and numbers["effective_samples"] >= 500
    copies = Realization("bootstrap", index).multiplicities(data[2], CatalogSize.of(*data[:2]))
    ln_evidence, means, widths = by_quadrature(*duplicated(*data, copies))
    assert numbers["ln_evidence"] == pytest.approx(
        ln_evidence, abs=4 * numbers["ln_evidence_error"]
    )
    rows = [result.attrs["posterior"].index(name) for name in ("alpha", "lamb", "rate")]
    draws = result["draws"].values[rows]
    assert (np.abs(draws.mean(axis=1) - means) < 4 * widths / np.sqrt(400)).all()
    np.testing.assert_allclose(draws[:2].std(axis=1), widths[:2], rtol=0.12)


def test_a_refit_is_checked_for_railing_and_for_the_range_of_the_injections(data):
    events, injections, segments = data
    near = injections["redshift"].values < 0.6
    cropped = events, injections.isel(injection=near), segments.isel(injection=near)
    priors = Priors.parse(MODEL, only_free("alpha") | {"alpha": [-4, 0]})
    inference = replace(INFERENCE, priors=priors, cut=VarianceCut(np.inf))
    start = prior_points(0, 500) | {"alpha": np.linspace(-2, -0.01, 500)}
    shared = run_pilot(inference, *cropped, as_weighted(inference.priors, start))
    refit = Refit(inference, Realization("bootstrap", 0), Refiner(), 1000)
    result = refit_catalog(refit, *cropped, shared)
    assert result.attrs["railing"] == "alpha (upper)"
    assert result.attrs["uncovered_edge"].startswith("redshift above 0.")


def test_a_second_realization_compiles_nothing(small_catalog, data, caplog):
    # Four parameters, so that the flow is trained too.
    inference = replace(
        INFERENCE, priors=Priors.parse(MODEL, only_free("alpha", "beta", "lamb", "lam"))
    )
    start = prior_points(0, 500) | {"alpha": np.linspace(2, 5, 500)}
    shared = run_pilot(inference, *data, as_weighted(inference.priors, start))
    counts = []
    for index in range(3):
        caplog.clear()
        with jax.log_compiles():
            refit_catalog(
                Refit(inference, Realization("bootstrap", index), Refiner(), 1000), *data, shared
            )
        counts.append(sum("Compiling" in record.message for record in caplog.records))
    assert counts[0] > 0
    assert counts[1:] == [0, 0]


def test_a_catalog_that_cannot_pass_the_cut_is_kept_as_unconverged(data, original, pilot):
    strict = replace(INFERENCE, cut=VarianceCut(1e-6))
    hopeless = refit_catalog(
        Refit(strict, Realization("bootstrap", 1), Refiner(500, 1500), 1000), *data, pilot
    )
    settings = VarianceSummary(MODEL, "bootstrap", 0, PeakSearch.parse(MODEL, [25, 45], 0.9))
    tree = summarise_refits(settings, original, data[2], [refit(data, pilot, 0), hopeless])
    assert tree["diagnostics"]["converged"].values.tolist() == [True, False]
    assert "passed the cut" in tree["diagnostics"]["problems"].values[1]
    assert tree["posterior"]["alpha"].sel(realization=1).isnull().all()
    assert not tree["summary"]["converged"]


def test_jackknife_shifts_agree_with_quadrature(data, original, pilot):
    common = draw_common(INFERENCE, *data, pilot)
    refits = [refit(data, pilot, index, "jackknife", common) for index in range(SEGMENTS)]
    settings = VarianceSummary(MODEL, "jackknife", 0, PeakSearch((), 0.9))
    tree = summarise_refits(settings, original, data[2], refits)
    assert tree["diagnostics"]["reweighted"].sum() >= 6
    summary = tree["summary"].to_dataset().sel(parameter=["alpha", "lamb", "rate"])

    size, (_, means, widths) = CatalogSize.of(*data[:2]), by_quadrature(*data[:2])
    catalogs = (
        duplicated(*data, Realization("jackknife", i).multiplicities(data[2], size))
        for i in range(SEGMENTS)
    )
    shifts = np.array([by_quadrature(*catalog)[1] - means for catalog in catalogs])
    # The grid's own error, at the cut's edge, is under 1% of a width.
    assert (np.abs(summary["shift"] - shifts) < 4 * summary["shift_error"] + 0.01 * widths).all()
    assert np.median(summary["shift_error"] / widths) < 0.01
    spread = np.sqrt(SEGMENTS - 1) * shifts.std(axis=0)
    np.testing.assert_allclose(summary["spread"], spread, rtol=0.08)
    top = summary.sel(parameter="alpha", rank=1)
    assert top["influential_segment"] == np.abs(shifts[:, 0]).argmax()
    inside = data[2]["event"].values[data[2]["event_segment"] == top["influential_segment"]]
    assert top["influential_events"] == ", ".join(inside)


def test_peaks_are_local_maxima():
    search = PeakSearch.parse(MODEL, [[25, 45], [4, 15], [45, 95]], 0.9)
    draws = {name: np.full(4, float(value)) for name, value in TRUTH.items()}
    # A clear bump twice, a mere shoulder, and a plain power law.
    draws["lam"] = np.array([0.04, 0.04, 0.002, 0])
    assert search.probabilities(MODEL, draws).tolist() == [0.5, 1, 0]
    with pytest.raises(InputError, match=r"\[50, 500\].*2 to 100"):
        PeakSearch.parse(MODEL, [[50, 500]], 0.9)


def test_rates_follow_their_gamma_distribution(data, pilot):
    result = refit(data, pilot, 0)
    rows = dict(
        zip(
            result.attrs["posterior"] + result.attrs["sample_stats"],
            result["draws"].values,
            strict=True,
        )
    )
    count = result["diagnostics"].values[result.attrs["diagnostics"].index("event_count")]
    assert (
        stats.kstest(rows["rate"] * rows["sensitive_volume_time"], stats.gamma(count).cdf).pvalue
        > 0.01
    )
