import json
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.catalogs import event_catalog, injection_set
from experiments.population import (
    EffectiveSamplesCut,
    Likelihood,
    Model,
    TiltMixture,
    VarianceCut,
    combine,
    sums,
)
from experiments.population.gwpopulation_adapter import GwpopulationLikelihood
from tests.support import GWTC4, INJECTED, MODEL, TRUTH, prior_point, prior_points


def random_data(seed, counts, found=3000):
    """Events with unequal counts and weights, and weighted injections."""
    rng = np.random.default_rng(seed)

    def table(size):
        drawn = MODEL.sample(rng, INJECTED, size)
        prior = MODEL.density(drawn, INJECTED) * rng.uniform(0.5, 2, size)
        return drawn | {"prior": prior, "weight": rng.exponential(size=size)}

    return event_catalog(table(sum(counts)), counts), injection_set(table(found), 10 * found, 1.5)


def columns(table, rows=slice(None)):
    return {name: table[name].values[rows] for name in (*MODEL.columns, "prior", "weight")}


def assert_agrees(ours, ln_likelihood, variance):
    np.testing.assert_allclose(ours.ln_likelihood, ln_likelihood, atol=0.03, rtol=0)
    np.testing.assert_allclose(ours.variance, variance, rtol=0.01)


@pytest.fixture
def restore_jax_precision():
    yield
    jax.config.update("jax_enable_x64", False)


def test_gwtc3_reference_points(shared, gwtc3):
    reference = json.loads((shared / "reference/gwtc3_likelihood.json").read_text())
    points = {name: [row["parameters"][name] for row in reference] for name in MODEL.parameters}
    expected = ([row[name] for row in reference] for name in ("ln_likelihood", "variance"))
    assert_agrees(Likelihood(MODEL, *gwtc3)(points), *expected)


@pytest.mark.usefixtures("restore_jax_precision")
def test_agrees_with_gwpopulation_on_random_data():
    data, points = random_data(1, [700, 45, 2100, 333]), prior_points(2, 8)
    ours = Likelihood(MODEL, *data)(points)
    theirs = GwpopulationLikelihood(MODEL, *data, mass_grid=(1000, 4000))(points)
    assert np.isfinite(theirs.ln_likelihood).all()
    assert_agrees(ours, theirs.ln_likelihood, theirs.variance)
    for name in ours._fields[1:]:
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=0.01)


@pytest.mark.usefixtures("restore_jax_precision")
def test_gwtc4_agrees_with_an_oracle_from_gwpopulations_parts():
    data, points = random_data(1, [700, 45, 2100, 333]), prior_points(2, 8, "gwtc4")
    ours = Likelihood(GWTC4.model, *data)(points)
    theirs = GwpopulationLikelihood(GWTC4.model, *data, mass_grid=(3000, 2000))(points)
    assert np.isfinite(theirs.ln_likelihood).all()
    assert_agrees(ours, theirs.ln_likelihood, theirs.variance)
    np.testing.assert_allclose(ours.sensitive_volume_time, theirs.sensitive_volume_time, rtol=0.01)


@given(st.integers(0, 10**6), st.lists(st.integers(20, 300), min_size=1, max_size=90))
def test_equals_the_plain_float64_sums(seed, counts):
    events, injections = random_data(seed, [*counts, 9000 - sum(counts) % 9000 + 2], found=500)
    point = prior_point(seed)

    def weights(table):
        values = columns(table)
        return MODEL.density(values, point) * values["weight"] / values["prior"]

    cuts = events["sample_count"].values.cumsum()[:-1]
    parts = np.split(weights(events), cuts)
    means = [
        w.sum() / u.sum()
        for w, u in zip(parts, np.split(events["weight"].values, cuts), strict=True)
    ]
    found = weights(injections)
    with np.errstate(divide="ignore"):
        expected = np.log(means).sum() - len(parts) * np.log(found.sum() / 5000)
    estimate = Likelihood(MODEL, events, injections)(point)
    assert estimate.ln_likelihood[0] == pytest.approx(expected, abs=2e-3)
    if np.isfinite(expected):
        variance = sum(np.sum((w / w.sum()) ** 2) - 1 / w.size for w in parts)
        selection = len(parts) ** 2 * (np.sum((found / found.sum()) ** 2) - 1 / 5000)
        assert estimate.variance_events[0] == pytest.approx(variance, rel=1e-3)
        assert estimate.variance_selection[0] == pytest.approx(selection, rel=1e-3)


def test_the_likelihood_is_finite_wherever_the_data_have_support():
    estimate = Likelihood(MODEL, *random_data(2, [500, 500], found=500))(prior_points(3, 3000))
    assert np.isfinite(estimate).all()


def test_a_density_that_is_nan_is_an_error_and_never_a_zero():
    @dataclass(frozen=True)
    class Broken(TiltMixture):
        def log_prob(self, point, columns):
            return jnp.log(columns["cos_tilt_1"])

    with pytest.raises(FloatingPointError, match="xi_spin"):
        Likelihood(Model((Broken(), MODEL.component_of("redshift"))), *random_data(2, [50]))(TRUTH)


def test_weights_beyond_the_range_of_float32_are_exact():
    events, injections = random_data(3, [50])
    heavy = columns(events) | {"mass_1": np.linspace(50, 51, 50), "mass_ratio": np.full(50, 0.8)}
    point = TRUTH | {"mmax": 30, "mpp": 30, "sigpp": 1}
    weights = MODEL.density(heavy, point) * heavy["weight"] / heavy["prior"]
    assert weights.max() < 1e-80
    result = Likelihood(MODEL, event_catalog(heavy, [50]), injections).group_sums(point)
    expected = np.log(weights.sum() / heavy["weight"].sum())
    assert result.ln_event_means[0, 0] == pytest.approx(expected, abs=1e-3)


def test_the_units_of_an_event_prior_only_shift_the_likelihood():
    events, injections = random_data(4, [300, 200])
    before = Likelihood(MODEL, events, injections)(TRUTH)
    after = Likelihood(MODEL, events.assign(prior=events["prior"] * 1e60), injections)(TRUTH)
    assert after.ln_likelihood == pytest.approx(before.ln_likelihood - 2 * np.log(1e60))
    assert after.variance == pytest.approx(before.variance)


def test_reweighted_groups_equal_duplicated_rows():
    counts, rng = np.array([400, 130, 250]), np.random.default_rng(5)
    events, injections = random_data(5, counts)
    groups, copies = rng.integers(0, 200, 3000), rng.poisson(1, 200)
    likelihood, points = Likelihood(MODEL, events, injections, groups), prior_points(5, 5)
    reweighted = combine(
        likelihood.group_sums(points), likelihood.size, np.array([2, 0, 1]), copies
    )

    rows = np.r_[0:400, 0:400, 530:780]
    duplicated = Likelihood(
        MODEL,
        event_catalog(columns(events, rows), [400, 400, 250]),
        injection_set(columns(injections, np.repeat(np.arange(3000), copies[groups])), 30_000, 1.5),
    )(points)
    np.testing.assert_allclose(reweighted, duplicated, rtol=1e-5)


def test_a_value_does_not_depend_on_its_batch(small_catalog):
    likelihood, points = Likelihood(MODEL, *small_catalog), prior_points(6, 150)
    some = likelihood({name: values[140:60:-1] for name, values in points.items()})
    np.testing.assert_allclose(np.array(likelihood(points))[:, 140:60:-1], some, rtol=1e-12)


def test_new_data_compile_nothing():
    points = {name: np.full(3, value) for name, value in TRUTH.items()}
    Likelihood(MODEL, *random_data(7, [500, 500]))(points)
    compiled = sums._slab_sums._cache_size(), sums._exact_constants._cache_size()
    other = random_data(8, [700] * 80, found=40_000)
    Likelihood(MODEL, *other, np.arange(40_000) % 1500)(
        {k: np.tile(v, 30) for k, v in points.items()}
    )
    assert (sums._slab_sums._cache_size(), sums._exact_constants._cache_size()) == compiled


def test_accelerator_blocking_gives_the_same_numbers(small_catalog, monkeypatch):
    points = prior_points(9, 4)
    expected = Likelihood(MODEL, *small_catalog)(points)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    np.testing.assert_allclose(Likelihood(MODEL, *small_catalog)(points), expected, rtol=1e-4)


@pytest.mark.parametrize("cut", [VarianceCut(), VarianceCut(np.inf), EffectiveSamplesCut()])
@pytest.mark.parametrize("change", [{"sigma_chi": 0.24}, {"mmin": 99.0, "mmax": 100.0}])
def test_undefined_or_unsupported_points_fail_every_cut(small_catalog, cut, change):
    estimate = Likelihood(MODEL, *small_catalog)(TRUTH | change)
    assert estimate.ln_likelihood[0] == -np.inf
    assert cut.excess(estimate, 12)[0] == np.inf
