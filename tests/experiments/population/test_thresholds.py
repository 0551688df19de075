"""Nested thresholds and the error statistic, against plain cuts, brute force and other code."""

import jax
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from experiments.errors import InputError
from experiments.population import Likelihood, Priors
from experiments.population.error_statistic import error_statistics
from experiments.population.estimate import Multiplicities
from experiments.population.recovery import joint_credible_level, pp_p_values
from experiments.population.thresholds.fractions import Ranges
from experiments.population.thresholds.injection_need import fewest, worst_variance
from experiments.population.thresholds.selection import Loudness, Selection, Subset, Thresholds
from experiments.population.thresholds.stages import plan_stages
from tests.support import MODEL, TRUTH, duplicated, event_arrays, injection_arrays, only_free


@pytest.fixture(scope="module")
def draws():
    rng = np.random.default_rng(0)
    centre = TRUTH | {"mu_chi": 0.4}
    return {name: value * rng.uniform(0.8, 1, 70) for name, value in centre.items()}


def test_the_error_statistic_equals_population_errors(small_catalog, draws):
    found, events = injection_arrays(small_catalog[1]), event_arrays(small_catalog[0])
    by_shape = {table["prior"].shape: table for table in (found, events)}

    def density(dataset, point):
        shape = dataset["mass_1"].shape
        rows = {name: by_shape[shape][name].ravel() for name in MODEL.columns}
        stages = (
            MODEL.kernel.ln_base(rows),
            MODEL.kernel.features(rows),
            MODEL.kernel.constants(point),
        )
        return MODEL.kernel.evaluate(*stages).reshape(shape)

    ours = error_statistics(Likelihood(MODEL, *small_catalog), draws)
    was_x64 = jax.config.jax_enable_x64
    try:
        import population_error

        jax.config.update("jax_enable_x64", True)
        inputs = dict(found), dict(events), pd.DataFrame(draws)
        theirs = population_error.error_statistics(density, *inputs, verbose=False)
    finally:
        jax.config.update("jax_enable_x64", was_x64)
    precision = ours["error_events"] + ours["error_selection"]
    assert precision == pytest.approx(theirs["precision_statistic"], rel=1e-3)
    assert ours["error_accuracy"] == pytest.approx(theirs["accuracy_statistic"], rel=1e-3)
    assert ours["error_statistic"] == pytest.approx(theirs["error_statistic"], rel=1e-3)


def test_copies_count_as_rows_or_share_their_error(small_catalog, draws):
    groups = np.arange(small_catalog[1]["prior"].size) % 3
    likelihood = Likelihood(MODEL, *small_catalog, groups)
    copies = Multiplicities(np.arange(12) % 3, np.array([2, 0, 1]), likelihood.size)
    segments = {"injection_segment": xr.DataArray(groups)}
    rows = Likelihood(MODEL, *duplicated(*small_catalog, segments, copies))
    ours = error_statistics(likelihood, draws, copies)
    for name, expected in error_statistics(rows, draws).items():
        assert ours[name] == pytest.approx(expected, rel=1e-3)

    # Twice the same events and injections repeat one error, of four times the variance.
    once = error_statistics(likelihood, draws)
    twice = error_statistics(
        likelihood, draws, Multiplicities(np.full(12, 2), np.full(3, 2), likelihood.size)
    )
    precision = once["error_events"] + once["error_selection"]
    assert twice["error_statistic_shared"] == pytest.approx(4 * precision, rel=0.05)


def test_the_injection_bootstrap_equals_resampling_row_by_row():
    rng, total, size = np.random.default_rng(1), 60_000, 20_000
    weights = rng.lognormal(0, 1, 3000)
    everything = np.pad(weights, (0, total - weights.size))
    resampled = everything[rng.integers(total, size=(400, size))]
    variances = np.sum(resampled**2, axis=1) / resampled.sum(axis=1) ** 2 - 1 / size
    ours = [worst_variance(weights, total, 1, seed)(size) for seed in range(400)]
    assert stats.ks_2samp(ours, variances).pvalue > 0.01
    assert worst_variance(weights, total, 4000, 0)(size) > np.quantile(variances, 0.99)


def test_equal_weights_need_the_binomial_number_of_injections():
    # The variance is 1 / found - 1 / size, and the worst of 1000 finds about 3.2 sigma too few.
    needed = fewest(worst_variance(np.ones(2000), 100_000, 1000, 0), 1e-4, 1e5)
    assert needed == pytest.approx(0.98 * 1e4 / 0.02 * 1.032, rel=0.012)


def test_fractions_equal_those_of_drawn_sources():
    entries = [["mass_1", 6, 12], ["mass_1", 50, 500], ["a_1", 0.5, 1], ["cos_tilt_1", 0.98, 1]]
    entries += [["mass_ratio", 0, 0.5], ["redshift", 0, 1]]
    point = {name: np.array([value], float) for name, value in TRUTH.items()}
    ours = Ranges.parse(MODEL, entries).fractions(MODEL, point)[:, 0]
    drawn = MODEL.sample(np.random.default_rng(0), TRUTH, 10**6)
    shares = np.array([np.mean((drawn[c] > low) & (drawn[c] < high)) for c, low, high in entries])
    assert (np.abs(ours - shares) < 4 * np.sqrt(shares / 10**6)).all()


@pytest.mark.parametrize("entry", [["mass", 1, 2], ["a_1", 0.9, 0.1], ["a_1", 2, 3], 5, ["a_1", 1]])
def test_a_bad_range_is_named(entry):
    with pytest.raises(InputError, match=r"threshold\.fractions holds"):
        Ranges.parse(MODEL, [entry])


@given(st.integers(0, 10**6), st.integers(1, 3000), st.integers(1, 12))
def test_the_stages_hold_every_level_and_never_leap(seed, size, count):
    rng = np.random.default_rng(seed)
    snrs = 11 * rng.random(size) ** (-1 / 3)
    levels = sorted(set(rng.choice(snrs, count) - 1e-9))
    stages = plan_stages(snrs, levels)
    assert set(levels) <= {level for stage in stages for level in stage}
    sizes = [np.sum(snrs > stage[0]) for stage in stages]
    assert 0 < sizes[0] <= 64 and stages[-1][0] == levels[0]
    assert all(1 < ratio < 4 for ratio in np.divide(sizes[1:], sizes[:-1]))


def test_subsets_are_disjoint_and_their_injections_a_known_share():
    events, injections = np.arange(1000.0), np.arange(10**5) / 100
    rows = [
        Selection("snr", 299.5, Subset(20, n, 0)).rows(Loudness(events, injections))
        for n in range(35)
    ]
    assert np.array_equal(sum(kept for kept, *_ in rows), events > 299.5)
    _, found, share = rows[0]
    assert share < 0.02 and injections[found].min() > 299.5
    assert found.sum() == pytest.approx(share * 70_000, rel=0.1)


def test_a_false_alarm_rate_cuts_from_above():
    thresholds = Thresholds.parse("far", [0.01, 1, 1])
    assert thresholds.values == (1, 0.01)
    assert thresholds.counts(-np.array([0, 0.01, 0.5, 2]), "event").tolist() == [3, 1]
    with pytest.raises(
        InputError, match=r"no event passes the threshold 0.01: the best far is 0.5"
    ):
        thresholds.counts(-np.array([0.5]), "event")


def test_railing_names_only_the_priors_own_ends():
    priors, rng = Priors.parse(MODEL, only_free("alpha", "lam", "lamb")), np.random.default_rng(0)
    assert priors.railing(MODEL, rng.random((2000, 3))) == ""
    assert priors.railing(MODEL, rng.beta([5, 1, 8], [5, 8, 1], (2000, 3))) == "lamb (upper)"


def test_the_recovery_tests_tell_right_posteriors_from_narrow_ones():
    rng = np.random.default_rng(0)
    errors = rng.standard_normal((13, 100))
    assert min(pp_p_values(stats.norm.cdf(errors))[1:]) > 0.01
    assert max(pp_p_values(stats.norm.cdf(1.5 * errors))[1:]) < 1e-4
    posterior = dict(zip("abc", rng.standard_normal((3, 20_000)), strict=True)) | {
        "d": np.ones(20_000)
    }
    level = joint_credible_level(posterior, {"a": 1, "b": -2, "c": 0, "d": 1})
    assert level == pytest.approx(stats.chi2(3).cdf(5), abs=0.015)
