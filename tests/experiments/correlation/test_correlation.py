"""The correlation model, against brute force, automatic differentiation and sampling."""

from itertools import groupby
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

from experiments.correlation.bias import checked_shifts
from experiments.correlation.catalogs import shared_draws
from experiments.correlation.configuration import Configuration, paper_configurations
from experiments.correlation.estimates import estimate
from experiments.correlation.exact import exact_verdicts
from experiments.correlation.power import required_size
from experiments.correlation.shards import by_configuration, simulate_shard
from experiments.correlation.summary import summary_table
from experiments.errors import InputError
from experiments.sampling import AdaptiveSampler, Evaluation
from experiments.sampling.weights import normalised
from experiments.studies.correlation.tasks import CORRELATION_SHARD
from experiments.studies.correlation.text import headline, table
from tests import correlation as plain


def own_bias(theta_1, theta_2, phi):
    return np.sin(theta_2), phi * theta_1**2


def estimates_of(configuration, catalog):
    entries = plain.plain_covariances(catalog[None])[:, [0, 0, 1], [0, 1, 1]].T
    return estimate(entries, configuration.noise_factor, len(catalog))[:, 0]


def ln_likelihood(parameters, catalog, noise):
    first, second, rho = parameters[2:]
    covariance = jnp.array([[first**2, rho * first * second], [rho * first * second, second**2]])
    return jax.scipy.stats.multivariate_normal.logpdf(
        catalog, parameters[:2], covariance + noise
    ).sum()


derivatives = jax.jit(lambda *x: (jax.grad(ln_likelihood)(*x), jax.hessian(ln_likelihood)(*x)))


@pytest.mark.parametrize(
    ("configuration", "bias"),
    [
        (Configuration(12, 0.9, 0.3, rho_pe=-0.7, rho_true=0.4), None),
        (Configuration(3, 0.5), None),
        (Configuration(3, 0.5, phi=0.3), None),
        (Configuration(4, 0.5, 0.8, phi=0.3), None),
        (
            Configuration(20, 0.9, 0.2, phi=-0.2, phi_width=0.5, phi_modulus=True, rho_true=-0.5),
            None,
        ),
        (Configuration(20, 0.4, population="exponential_power", shape=0.5), None),
        (Configuration(20, 0.4, population="exponential_power", shape=20), None),
        (Configuration(20, 0.4, phi=0.4, population="skew_normal", shape=-10), None),
        (Configuration(20, 0.6, phi=0.5), own_bias),
    ],
)
def test_shortcuts_give_the_distribution_of_whole_catalogs(configuration, bias):
    count = 40_000
    ours = simulate_shard([configuration], 0, 1, count, bias)["estimates"].values[0]
    catalogs = plain.plain_catalogs(configuration, np.random.default_rng(1), count, bias)
    for row, expected in zip(ours, plain.plain_estimates(configuration, catalogs), strict=True):
        # Catalogs without an estimate must be as frequent too.
        assert (
            stats.ks_2samp(np.nan_to_num(row, nan=1e9), np.nan_to_num(expected, nan=1e9)).pvalue
            > 1e-3
        )


@given(st.integers(0, 10**6), st.floats(0.01, 0.6), st.floats(0.01, 0.6), st.floats(-0.95, 0.95))
def test_sigma_rho_is_the_inverse_hessian_at_the_maximum(seed, first, second, rho_pe):
    configuration = Configuration(60, first, second, rho_pe, rho_true=0.4, phi=0.2)
    catalog = plain.plain_catalogs(configuration, np.random.default_rng(seed), 1)[0]
    rho, sigma, r = estimates_of(configuration, catalog)
    noise = plain.noise_covariance(configuration)
    peak = np.array([*catalog.mean(axis=0), *np.sqrt(catalog.var(axis=0) - np.diag(noise)), rho])
    with jax.enable_x64():
        slopes, hessian = map(np.asarray, derivatives(peak, catalog, noise))
    np.testing.assert_allclose(slopes, 0, atol=1e-9)
    assert sigma == pytest.approx(np.sqrt(np.linalg.inv(-hessian)[4, 4]), rel=1e-9)
    assert r == pytest.approx(abs(rho) / (1.645 * sigma))


def test_sigma_rho_is_the_width_of_the_sampled_posterior():
    configuration = Configuration(100)
    catalog = plain.plain_catalogs(configuration, np.random.default_rng(0), 1)[0]
    noise, low, high = (
        plain.noise_covariance(configuration),
        np.array([-1, -1, 0, 0, -1]),
        np.array([1, 1, 3, 3, 1]),
    )
    batched = jax.jit(jax.vmap(ln_likelihood, (0, None, None)))

    def evaluate(unit):
        padded = np.resize(low + (high - low) * unit, (-(-len(unit) // 8192) * 8192, 5))
        values = np.asarray(batched(padded, catalog, noise), float)[: len(unit)]
        return Evaluation(values, np.full(len(unit), -1.0), {})

    target = SimpleNamespace(
        dimensions=5, allows=lambda unit: np.ones(len(unit), bool), evaluate=evaluate
    )
    posterior = AdaptiveSampler(30_000).sample(target, np.random.default_rng(0))
    sampled = plain.width_of(2 * posterior.unit[:, 4] - 1, normalised(posterior.ln_weights))
    assert sampled == pytest.approx(
        plain.width_of(*plain.posterior_of_rho(configuration, catalog)), rel=0.012
    )
    assert estimates_of(configuration, catalog)[1] == pytest.approx(sampled, rel=0.02)


def test_the_gaussian_approximation_fails_for_a_noisy_catalog():
    configuration = Configuration(50, 0.9)
    catalogs = plain.plain_catalogs(configuration, np.random.default_rng(0), 2000)
    catalog = next(catalog for catalog in catalogs if estimates_of(configuration, catalog)[0] < -1)
    exact = plain.width_of(*plain.posterior_of_rho(configuration, catalog))
    assert estimates_of(configuration, catalog)[1] > 1.5 * exact


def summary_of(configuration, count):
    shard = by_configuration(simulate_shard([configuration], 0, 0, count))[0]
    return summary_table([configuration], [[shard]])


def test_without_noise_the_exact_rate_follows_from_students_t():
    size = 10

    def mass_below_zero(r):
        # With s1 / s2 = exp(u), the product of the widths integrates out in closed form.
        def density(u, rho):
            return (1 - rho**2) ** ((size - 3) / 2) / (np.cosh(u) - rho * r) ** (size - 2)

        below, above = (integrate.dblquad(density, *ends, 0, 8)[0] for ends in ((-1, 0), (0, 1)))
        return below / (below + above)

    critical = optimize.brentq(lambda r: mass_below_zero(r) - 0.05, 0.3, 0.8, xtol=1e-5)
    expected = 2 * stats.t(size - 2).sf(critical * np.sqrt((size - 2) / (1 - critical**2)))
    summary = summary_of(Configuration(size, 0), 200_000)
    rate, error = summary["exact_false_positive_rate"], summary["exact_false_positive_rate_error"]
    assert abs(rate - expected) < 3 * error < 0.002
    assert summary["false_positive_rate"] > 3 * rate

    scalars = {f"summary/{name}": x.item() for name, x in summary.items() if not x.ndim}
    exact = f"{100 * rate:.2f} +- {100 * error:.2f}%"
    assert "Gaussian approximation, false positives in 21." in headline(scalars)
    assert f"(exact posterior: {exact})" in headline(scalars)
    assert table(xr.DataTree.from_dict({"summary": summary})).count("+-") == 2


@pytest.mark.parametrize(
    ("configuration", "rho"),
    [
        (Configuration(50, 0.9), 0.0),
        (Configuration(20, 0.6, 0.2, rho_pe=-0.5, rho_true=-0.5), -0.5),
        (Configuration(20, 0.3, rho_true=0.4, phi=0.3), 0.0),
    ],
)
def test_exact_verdicts_change_where_a_gridded_posterior_leaves_five_per_cent(configuration, rho):
    catalogs = plain.plain_catalogs(configuration, np.random.default_rng(0), 3000)
    entries = plain.plain_covariances(catalogs)[:, [0, 0, 1], [0, 1, 1]].T
    verdicts = exact_verdicts(configuration, entries, rho)
    assert verdicts.error < 1e-3
    rows = np.r_[np.flatnonzero(verdicts.sides)[:40], np.flatnonzero(verdicts.sides == 0)[:60]]
    for row in rows:
        values, weights = plain.posterior_of_rho(configuration, catalogs[row], (24, 24, 80))
        below = weights[values < rho].sum()
        if min(abs(below - 0.05), abs(below - 0.95)) > 0.005:
            assert verdicts.sides[row] == int(below < 0.05) - int(below > 0.95)


@pytest.mark.parametrize("count", [1, 10])
def test_few_catalogs_that_all_detect_still_have_an_error(count):
    summary = summary_of(Configuration(500, rho_true=-0.8), count)
    for name in ("detection_rate", "exact_detection_rate"):
        assert summary[name] == 1
        assert summary[f"{name}_error"] >= 0.5 / (count + 1)


def test_shards_add_up_and_count_the_unphysical():
    configuration = Configuration(10, 1.5)
    shards = [
        by_configuration(simulate_shard([configuration], 0, index, n))[0]
        for index, n in enumerate((50_000, 20_000, 1))
    ]
    summary = summary_table([configuration], [shards])
    rho, _, r = np.hstack([shard["estimates"] for shard in shards])
    assert summary["nonpositive_variance"] == np.isnan(rho).sum() > 0
    assert summary["rho_beyond_one"] == np.sum(np.abs(rho) > 1) > 0
    assert summary["false_positive_rate"] == np.sum(r > 1) / np.isfinite(r).sum()
    np.testing.assert_allclose(summary["rho"], np.nanquantile(rho, [0.05, 0.5, 0.95]), rtol=2e-3)


@pytest.mark.parametrize(("rho_true", "phi"), [(0.05, 0), (-0.2, 1e-6)])
def test_the_required_size_matches_fishers_formula(rho_true, phi):
    configuration = Configuration(sigma_pe=0, rho_true=rho_true, phi=phi)
    expected = ((1.645 + stats.norm.ppf(0.9)) / np.arctanh(rho_true)) ** 2
    assert required_size(configuration, 0.9, seed=0) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rho_pe": -1}, "rho_pe must lie strictly between"),
        ({"rho_true": 1.0}, "rho_true must lie strictly between"),
        ({"catalog_size": 2}, "catalog_size must be at least 3"),
        ({"sigma_pe": -0.1}, "sigma_pe must be at least 0"),
        ({"rho_pe": np.nan}, "rho_pe must be finite"),
        ({"population": "skew_normal"}, "needs a correlation.shape"),
    ],
)
def test_impossible_settings(settings, message):
    with pytest.raises(InputError, match=message):
        Configuration(**settings)


@pytest.mark.parametrize(
    ("bias", "message"),
    [
        (lambda a, b, phi: a * b, "must return two shifts"),
        (lambda a, b: (a, b), "raised TypeError"),
        (lambda a, b, phi: (np.where(a > 0, np.nan, 0), 0), "not finite at theta"),
    ],
)
def test_unusable_biases(bias, message):
    with pytest.raises(InputError, match=message):
        checked_shifts(bias, np.ones((2, 2, 5)), np.ones((2, 5)))


def test_golden_numbers():
    """See test_golden.py."""
    sums = [
        float(simulate_shard([Configuration(phi=phi)], 0, 0, 100)["estimates"].sum())
        for phi in (0, 0.5)
    ]
    assert (CORRELATION_SHARD.version, sums) == (3, pytest.approx([61.1132, 120.5326], rel=1e-5))


def test_sharing_draws_changes_no_configurations_numbers():
    for _, group in groupby(paper_configurations(), shared_draws):
        group = list(group)
        together = simulate_shard(group, 3, 1, 500)["estimates"].values
        alone = [simulate_shard([each], 3, 1, 500)["estimates"].values[0] for each in group]
        np.testing.assert_array_equal(together, alone)
