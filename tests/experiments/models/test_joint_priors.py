"""The priors' log densities and their maps from the unit cube, against SciPy and bilby."""

from dataclasses import dataclass

import bilby
import jax
import numpy as np
import pytest
from scipy import stats

from experiments.errors import InputError
from experiments.models.components.spin_magnitudes import UniformSpins
from experiments.population import Model, Parameter, Priors
from tests.support import GWTC4, MODEL, RANGES, TRUTH


@dataclass(frozen=True)
class WithArray(UniformSpins):
    shape: tuple = (4,)

    @property
    def parameters(self):
        return {"x": Parameter("x", shape=self.shape, dims=("row", "column")[: len(self.shape)])}


def log_probs(priors, model, points):
    with jax.enable_x64():
        return np.asarray(jax.vmap(lambda point: priors.log_prob(model, point))(points))


def drawn(entry, shape=(4,)):
    model = Model((WithArray(shape),))
    priors = Priors.parse(model, {"x": entry})
    unit = np.random.default_rng(0).random((4000, priors.dimensions))
    points = priors.points(unit)
    np.testing.assert_allclose(priors.unit(points), unit, atol=1e-7)
    assert Priors.parse(model, {"x": str(priors.factors[0])}) == priors
    return points["x"].reshape(4000, -1), log_probs(priors, model, points)


def test_a_dirichlet_prior():
    values, ln_density = drawn("Dirichlet([1, 2, 3, 4])")
    expected = stats.dirichlet([1, 2, 3, 4])
    np.testing.assert_allclose(ln_density, expected.logpdf(values.T), atol=1e-8)
    np.testing.assert_allclose(values.mean(axis=0), expected.mean(), atol=0.01)


def differences(length, order):
    steps = np.diff(np.eye(length), order, axis=0)
    return steps.T @ steps


@pytest.mark.parametrize(
    ("entry", "shape", "precision"),
    [
        ("MultivariateGaussian(mu=1, cov=[[2, 1], [1, 1]])", (2,), np.linalg.inv([[2, 1], [1, 1]])),
        ("RandomWalk(0.5, 3, order=2, mu=1)", (5,), 4 * differences(5, 2) + np.eye(5) / 9),
        (
            "RandomWalk(step=1, sigma=2, mu=1)",
            (2, 3),
            np.kron(differences(2, 1), np.eye(3))
            + np.kron(np.eye(2), differences(3, 1))
            + np.eye(6) / 4,
        ),
    ],
)
def test_correlated_normal_priors(entry, shape, precision):
    values, ln_density = drawn(entry, shape)
    covariance = np.linalg.inv(precision)
    expected = stats.multivariate_normal(np.ones(len(precision)), covariance)
    np.testing.assert_allclose(ln_density, expected.logpdf(values), atol=1e-8)
    np.testing.assert_allclose(np.cov(values.T), covariance, atol=0.08 * covariance.max())


@pytest.mark.parametrize(
    "text",
    [
        *("LogUniform(0.1, 9)", "PowerLaw(-2.5, 1, 5)", "Normal(3, 2)", "HalfNormal(2)"),
        *("TruncatedGaussian(3, 2, 0, 4)", "LogNormal(1, 0.3)", "Exponential(3)"),
        *("Beta(2, 5, 1, 4)", "Gamma(2, 3)"),
    ],
)
def test_a_log_density_is_bilbys(text):
    priors = Priors.parse(MODEL, TRUTH | {"alpha": text})
    values = priors.points(np.linspace(0.01, 0.99, 20)[:, None])["alpha"]
    expected = bilby.core.prior.PriorDict({"alpha": str(priors.factors[0])})["alpha"].ln_prob(
        values
    )
    np.testing.assert_allclose(log_probs(priors, MODEL, {"alpha": values}), expected, atol=1e-9)


def test_the_density_is_normalised_where_the_constraints_hold():
    truth = GWTC4.config.simulated
    priors = Priors.parse(GWTC4.model, truth | {"lam_0": [0, 1], "lam_1": [0, 1]})
    points = {"lam_0": np.array([0.2, 0.7, -0.1]), "lam_1": np.array([0.3, 0.7, 0.5])}
    np.testing.assert_allclose(
        log_probs(priors, GWTC4.model, points), [np.log(2), -np.inf, -np.inf], atol=0.01
    )


def test_scalars_can_share_a_prior():
    entry = "MultivariateGaussian(mu=[3, 1], cov=[[1, 0.9], [0.9, 1]], names=[alpha, beta])"
    priors = Priors.parse(MODEL, RANGES | {"alpha": entry, "beta": "joint"})
    points = priors.draw(MODEL, np.random.default_rng(0), 3000)
    assert np.corrcoef(points["alpha"], points["beta"])[0, 1] == pytest.approx(0.9, abs=0.02)
    with pytest.raises(InputError, match="beta has another too"):
        Priors.parse(MODEL, RANGES | {"alpha": entry})


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("Dirichlet([1, 1])", "must list at least 2 numbers: 4"),
        ("MultivariateGaussian(0, [[1]])", "4 rows of 4"),
        ("RandomWalk(step=1, order=2)", "sigma"),
        ("RandomWalk(1, 1, order=4)", "order must be"),
        ([1, 2, 3], r"of the shape \(4,\)"),
    ],
)
def test_bad_joint_priors(entry, message):
    with pytest.raises(InputError, match=message):
        Priors.parse(Model((WithArray(),)), {"x": entry})
