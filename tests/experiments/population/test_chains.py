"""Population fits by the gradient sampler, against quadrature and the exact gradient."""

import jax
import numpy as np
import pytest
import xarray as xr
from scipy.special import ndtr

from experiments import population as pop
from experiments.labels import flat_values
from experiments.population.approximation import ApproximateLikelihood
from experiments.population.estimate import CatalogSize, Multiplicities
from experiments.population.posterior import sample_posterior
from experiments.population.resampling.realizations import (
    Realization,
    Segmentation,
    segment_catalog,
)
from experiments.population.resampling.refit import Refit, refit_catalog
from experiments.population.resampling.shared_pool import Inference
from experiments.population.summary import summarise_posterior
from experiments.sampling import AdaptiveSampler, GradientSampler
from tests.support import MODEL, PRIORS, Preset, by_quadrature, duplicated, only_free, timed


def test_the_sampler_is_chosen_by_the_number_of_free_parameters():
    splines = Preset("b_splines")
    assert pop.FitSettings(splines.model, splines.priors).sampler == GradientSampler()
    assert pop.FitSettings(MODEL, PRIORS).sampler == AdaptiveSampler()


@pytest.mark.parametrize("name", ["b_splines", "pixels_mass_redshift"])
def test_the_approximation_and_its_gradient_are_near_the_exact_likelihood(name, small_catalog):
    model, priors = Preset(name).model, Preset(name).priors
    groups = np.arange(small_catalog[1]["prior"].size) % 3
    catalog = Multiplicities(np.arange(12) % 3, np.array([2, 0, 1]), CatalogSize.of(*small_catalog))
    approximate = ApproximateLikelihood.of(
        model, priors, pop.VarianceCut(), *small_catalog, groups
    ).resampled(catalog)
    likelihood = pop.Likelihood(model, *small_catalog, groups, batch=8)

    def exact(normals):
        sums = likelihood.group_sums(priors.points(ndtr(normals)))
        estimate = pop.combine(sums, catalog.size, catalog.events, catalog.injections)
        return estimate.ln_likelihood + np.log(estimate.variance)

    def total(normals, approximation):
        values = sum(approximation(normals))
        return values.sum(), values

    normals, directions = 0.3 * np.random.default_rng(0).normal(size=(2, 8, priors.dimensions))
    with jax.enable_x64():
        gradients, values = jax.jit(jax.grad(total, has_aux=True))(normals, approximate)
    np.testing.assert_allclose(values, exact(normals), atol=0.15)
    slopes = (exact(normals + 0.01 * directions) - exact(normals - 0.01 * directions)) / 0.02
    ours = np.sum(np.asarray(gradients) * directions, axis=1)
    np.testing.assert_allclose(ours, slopes, atol=0.03 * np.abs(slopes).max())


def test_a_fit_and_a_refit_agree_with_quadrature_under_the_cut(small_catalog):
    def check(draws, catalog):
        _, means, widths = by_quadrature(*catalog)
        for name, mean, width in zip(("alpha", "lamb", "rate"), means, widths, strict=True):
            assert np.mean(draws[name]) == pytest.approx(mean, abs=0.15 * width)
            assert np.std(draws[name]) == pytest.approx(width, rel=0.15)

    priors = pop.Priors.parse(MODEL, only_free("alpha", "lamb"))
    settings = pop.FitSettings(MODEL, priors, sampler=GradientSampler(), draws=1600)
    weighted = sample_posterior(settings, *small_catalog)
    tree = summarise_posterior(settings, weighted, *small_catalog)
    assert tree["diagnostics"]["converged"]
    assert tree["diagnostics"]["r_hat"] < 1.01
    assert dict(tree["posterior"].sizes) == {"chain": 16, "draw": 100}
    assert tree["sample_stats"]["variance"].max() < 1
    check(flat_values(tree["posterior"]), small_catalog)

    times, *others = timed(*small_catalog)
    times = xr.DataArray(times, {"event": small_catalog[0]["event"].values})
    segments = segment_catalog(Segmentation(20, 30), times, *others)
    realization = Realization("bootstrap", 0)
    refit = Refit(Inference(MODEL, priors, settings.cut, 0), realization, GradientSampler(), 1600)
    packed = refit_catalog(refit, *small_catalog, segments, weighted)
    assert not packed.attrs["problems"]
    copies = realization.multiplicities(segments, CatalogSize.of(*small_catalog))
    draws = dict(zip(packed.attrs["posterior"], packed["draws"].values, strict=False))
    check(draws, duplicated(*small_catalog, segments, copies))
