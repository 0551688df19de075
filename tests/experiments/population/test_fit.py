import json

import numpy as np
import pytest
from scipy import special, stats

from experiments.errors import InputError
from experiments.population import (
    EffectiveSamplesCut,
    FitSettings,
    Likelihood,
    Priors,
    VarianceCut,
    fit_population,
)
from experiments.sampling import AdaptiveSampler, DynestySampler
from tests.support import MODEL, PRIORS, RANGES, TRUTH, only_free


def fit(catalog, entries, **settings):
    return fit_population(FitSettings(MODEL, Priors.parse(MODEL, entries), **settings), *catalog)


def test_gwtc3_posterior(shared, gwtc3):
    reference = json.loads((shared / "reference/gwtc3_posterior.json").read_text())
    reference = reference["effective_samples"]
    tree = fit_population(FitSettings(MODEL, PRIORS, EffectiveSamplesCut(), seed=1), *gwtc3)
    assert tree["diagnostics"]["converged"]
    assert tree["diagnostics"]["effective_samples"] >= 5000
    assert float(tree["diagnostics"]["ln_evidence"]) == pytest.approx(
        reference["ln_evidence"], abs=0.2
    )
    assert tree["sample_stats"]["effective_samples_events"].min() > 69
    assert tree["sample_stats"]["effective_samples_selection"].min() > 4 * 69
    for name, draws in tree["posterior"].data_vars.items():
        expected = np.array(reference["quantiles_5_50_95"][name])
        errors = np.abs(np.quantile(draws, [0.05, 0.5, 0.95]) - expected) / np.ptp(expected)
        assert (errors < [0.12, 0.05, 0.12]).all(), name


@pytest.mark.parametrize(
    ("sampler", "tolerance"), [(AdaptiveSampler(), 0.04), (DynestySampler(150), 0.15)]
)
def test_two_free_parameters_against_a_grid(small_catalog, sampler, tolerance):
    entries = only_free("mu_chi", "sigma_chi")
    priors = Priors.parse(MODEL, entries)
    axis = (np.arange(200) + 0.5) / 200
    points = priors.points(np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2))
    estimate = Likelihood(MODEL, *small_catalog)(points)
    # A limit that removes much of the posterior.
    limit = float(np.quantile(estimate.variance[np.argsort(estimate.ln_likelihood)[-400:]], 0.4))
    ln_kept = np.where(estimate.variance < limit, estimate.ln_likelihood, -np.inf)
    weights = special.softmax(ln_kept)

    tree = fit(small_catalog, entries, cut=VarianceCut(limit), sampler=sampler)
    diagnostics, draws = tree["diagnostics"], tree["posterior"]["mu_chi"]
    ln_evidence = special.logsumexp(ln_kept) - np.log(MODEL.allows(points).sum())
    assert (
        abs(diagnostics["ln_evidence"] - ln_evidence) < 3 * diagnostics["ln_evidence_error"] + 0.01
    )
    assert abs(draws.mean() - weights @ points["mu_chi"]) < tolerance * draws.std()
    at_edge = weights @ (estimate.variance > 0.9 * limit)
    assert float(diagnostics["cut_edge_fraction"]) == pytest.approx(at_edge, abs=tolerance / 2)
    assert tree["sample_stats"]["variance"].max() < limit
    assert (tree["posterior"]["alpha"] == TRUTH["alpha"]).all()


def test_with_everything_fixed_the_rate_is_a_gamma_variable(small_catalog):
    estimate = Likelihood(MODEL, *small_catalog)(TRUTH)
    tree = fit(small_catalog, TRUTH)
    assert tree["diagnostics"]["ln_evidence"] == estimate.ln_likelihood[0]
    expected = stats.gamma(12, scale=1 / estimate.sensitive_volume_time[0])
    assert stats.kstest(tree["posterior"]["rate"].values.ravel(), expected.cdf).pvalue > 0.01


def test_an_event_without_support_is_named(small_catalog):
    events, injections = small_catalog
    masses = events["mass_1"].values.copy()
    masses[3 * 400 : 4 * 400] = 1.6
    with pytest.raises(InputError, match=r"event 3 has no support.*mass_1 1\.6 to 1\.6"):
        fit((events.assign(mass_1=("sample", masses)), injections), RANGES)


def test_a_cut_that_nothing_passes_is_explained(small_catalog):
    with pytest.raises(InputError, match=r"max_variance=0\.001.*times its limit"):
        fit(small_catalog, only_free("alpha"), cut=VarianceCut(0.001))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mmax": [30, 150]}, r"model.priors.mmax = \[30, 150\] reaches outside \[2, 100\].*grid"),
        ({"mmin": 1}, "model.priors.mmin = 1 reaches outside"),
        ({"lam": [0, 2]}, "model.priors.lam"),
        ({"alpah": 3}, "model.priors.alpah is not a parameter"),
        ({"alpha": [5, 1]}, "model.priors.alpha is"),
        ({"alpha": "steep"}, "model.priors.alpha is"),
        ({"alpha": None}, "model.priors.alpha is"),
        ({"alpha": [0, np.inf]}, "model.priors.alpha is"),
        ({"sigma_chi": 0.2}, "Beta shapes"),
    ],
)
def test_bad_priors(change, message):
    with pytest.raises(InputError, match=message):
        Priors.parse(MODEL, RANGES | change, key="model.priors")
