"""The pure JAX likelihood, against the batched one, finite differences and quadrature."""

import runpy

import jax
import numpy as np
import pytest

from experiments import population as pop
from experiments.errors import InputError
from tests.support import MODEL, ROOT, TRUTH, by_quadrature


@pytest.fixture
def float64():
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", before)


def test_it_equals_the_batched_likelihood_and_its_gradient_finite_differences(
    small_catalog, float64
):
    data = pop.likelihood_data(MODEL, *small_catalog)
    compute = jax.jit(jax.value_and_grad(pop.ln_likelihood_and_variance, has_aux=True))
    point, once = {name: float(value) for name, value in TRUTH.items()}, np.ones(12)
    (value, variance), gradient = compute(point, data, once)
    likelihood = pop.Likelihood(MODEL, *small_catalog)
    estimate = likelihood(point)
    np.testing.assert_allclose(
        [value, variance], [*estimate.ln_likelihood, *estimate.variance], 1e-5
    )
    for name in point:
        above, below = (
            compute(point | {name: point[name] + h}, data, once)[0][0] for h in (1e-6, -1e-6)
        )
        np.testing.assert_allclose(gradient[name], (above - below) / 2e-6, rtol=1e-4, atol=1e-6)

    counts = np.arange(12.0) % 3
    resampled = pop.combine(likelihood.group_sums(point), likelihood.size, counts)
    np.testing.assert_allclose(compute(point, data, counts)[0][0], resampled.ln_likelihood[0], 1e-5)
    assert compute(point | {"sigma_chi": 0.2}, data, once)[0][0] == -np.inf
    with pytest.raises(InputError, match="the point has no alpha"):
        pop.ln_likelihood({name: point[name] for name in point if name != "alpha"}, data)


def test_it_refuses_float32(small_catalog):
    with jax.enable_x64(False), pytest.raises(InputError, match="needs float64"):
        pop.likelihood_data(MODEL, *small_catalog)


def test_the_numpyro_example_agrees_with_quadrature(small_catalog, float64):
    example = runpy.run_path(str(ROOT / "examples/numpyro_nuts/nuts.py"))
    fixed = {name: float(value) for name, value in TRUTH.items() if name not in example["RANGES"]}
    assert fixed.keys() == example["FIXED"].keys()
    draws = example["sample"](*small_catalog, fixed, warmup=100, draws=400).get_samples()
    _, means, widths = by_quadrature(*small_catalog, limit=np.inf)
    for name, mean, width in zip(("alpha", "lamb"), means, widths, strict=False):
        assert np.mean(draws[name]) == pytest.approx(mean, abs=0.25 * width)
        assert np.std(draws[name]) == pytest.approx(width, rel=0.2)
