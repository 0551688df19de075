"""Population curves, against histograms of the models' draws."""

import numpy as np
import pytest
from scipy import integrate

from experiments.models.marginals import marginal
from experiments.population.curves import CURVES, curve_grids, quantile_curves
from tests.support import GWTC4, MODEL, TRUTH, prior_point


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ["power_law_peak", "gwtc4"])
def test_marginals_follow_the_draws(name, seed):
    model, point = GWTC4.model if name == "gwtc4" else MODEL, prior_point(seed, name)
    drawn = model.sample(np.random.default_rng(seed), point, 100_000)
    points = {key: np.array([value]) for key, value in point.items()}
    for column in (CURVES[curve].column for curve in curve_grids(model)):
        grid = np.linspace(
            *model.component_of(column).span(column), 4001 if column == "mass_1" else 401
        )
        density = marginal(model, column, grid, points)[0]
        expected = np.searchsorted(np.sort(drawn[column]), grid) / 100_000
        cumulative = integrate.cumulative_trapezoid(density, grid, initial=0)
        np.testing.assert_allclose(cumulative, expected, atol=0.008, err_msg=column)


def test_rates_are_quoted_at_redshift_one_fifth():
    draws = {name: np.full(101, float(value)) for name, value in TRUTH.items()}
    curves, grids = quantile_curves(MODEL, draws | {"rate": np.arange(101.0)}), curve_grids(MODEL)
    rates = np.array([5, 50, 95])
    for name in ("rate_mass_1", "rate_mass_ratio"):
        total = np.trapezoid(curves[name], grids[name])
        np.testing.assert_allclose(total, rates * 1.2 ** TRUTH["lamb"], rtol=3e-3)
    np.testing.assert_allclose(curves["rate_redshift"][:, -1], rates * 3.3 ** TRUTH["lamb"])
    np.testing.assert_allclose(
        np.trapezoid(curves["density_spin"], grids["density_spin"]), 1, rtol=0.02
    )
