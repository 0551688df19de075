"""Generic tests, which every registered component gets."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from experiments.errors import InputError
from experiments.models.components import COMPONENTS
from experiments.models.kernels.exponential import exp, expm1
from experiments.models.marginals import spacetime_volume
from experiments.population import Model, PowerLawPeak, PowerLawRedshift, Priors
from tests.support import GWTC4, MODEL, TRUTH, component_point, prior_point


def cell_masses(model, point, cells=1500):
    """The probability in each cell of a grid, and the grid's edges."""
    edges = []
    for name in model.columns:
        low, high = model.components[0].span(name)
        # Closer cells at the ends, where Beta densities are steep and mass ratios pile up.
        grid = low + (high - low) * np.sin(np.linspace(0, np.pi / 2, cells)) ** 2
        if name == "mass_1":
            lowest = point.get("mmin") or point.get("mlow_1", low)
            grid = lowest * (high / lowest) ** ((grid - low) / (high - low))
            grid = np.union1d(grid, point.get("mmax", high))
        edges.append(grid)
    middles = np.meshgrid(*[(e[1:] + e[:-1]) / 2 for e in edges], indexing="ij")
    areas = np.prod(np.meshgrid(*map(np.diff, edges), indexing="ij"), axis=0)
    samples = {name: values.ravel() for name, values in zip(model.columns, middles, strict=True)}
    return model.density(samples, point).reshape(areas.shape) * areas, edges


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", [kind for kind in COMPONENTS if not COMPONENTS[kind]().given])
def test_density_is_normalised_and_draws_follow_it(kind, seed):
    model = Model((COMPONENTS[kind](),))
    point = component_point(kind, seed)
    masses, edges = cell_masses(model, point)
    assert masses.sum() == pytest.approx(1, abs=1e-3)

    drawn = model.sample(np.random.default_rng(seed), point, 40_000)
    counts, _ = np.histogramdd([drawn[name] for name in model.columns], edges)
    assert counts.sum() == 40_000
    # The joint cumulative distribution also catches a wrong correlation between the columns.
    difference = counts / counts.sum() - masses
    for axis in range(difference.ndim):
        difference = difference.cumsum(axis)
    assert np.abs(difference).max() < 2.2 / np.sqrt(40_000)


def plain_power_law_peak(mass_1, mass_ratio, p):
    """The definition, by adaptive quadrature."""

    def taper(m):
        x = (m - p["mmin"]) / p["delta_m"] if p["delta_m"] else np.sign(m - p["mmin"])
        return float(x > 0) if not 0 < x < 1 else special.expit(1 / (1 - x) - 1 / x)

    def quad(function, high):
        breaks = [b for b in (p["mmin"] + p["delta_m"], p["mmax"], p["mpp"]) if b < high]
        return integrate.quad(function, p["mmin"], high, points=breaks, limit=200, epsabs=0)[0]

    power_norm = quad(lambda m: m ** -p["alpha"], p["mmax"])
    limits = (np.array([p["mmin"], 100]) - p["mpp"]) / p["sigpp"]
    peak_norm = np.diff(special.ndtr(limits))[0] * p["sigpp"] * np.sqrt(2 * np.pi)

    def primary(m):
        power = (m <= p["mmax"]) * m ** -p["alpha"] / power_norm
        peak = np.exp(-0.5 * ((m - p["mpp"]) / p["sigpp"]) ** 2) / peak_norm
        return taper(m) * ((1 - p["lam"]) * power + p["lam"] * peak)

    def secondary(m):
        return m ** p["beta"] * taper(m)

    pairing = mass_1 * secondary(mass_1 * mass_ratio) / quad(secondary, mass_1)
    return primary(mass_1) / quad(primary, 100) * pairing


SPECIAL_CASES = [
    {},
    {"delta_m": 0.0},
    {"delta_m": 1e-3},
    {"alpha": 1.0, "beta": -1.0},
    {"lam": 0.0},
    {"lam": 1.0},
    {"mpp": 9.0, "sigpp": 0.2, "delta_m": 10.0, "lam": 0.5},
]


@given(st.integers(0, 10**6), st.sampled_from(SPECIAL_CASES))
def test_mass_density_matches_quadrature(seed, special_case):
    point, model = prior_point(seed) | special_case, Model((PowerLawPeak(),))
    drawn = model.sample(np.random.default_rng(seed), point, 6)
    expected = [plain_power_law_peak(*row, point) for row in zip(*drawn.values(), strict=True)]
    np.testing.assert_allclose(model.density(drawn, point), expected, rtol=3e-3)


def test_mass_density_in_the_foot_of_the_taper():
    point = TRUTH | {"mmin": 6.78, "delta_m": 9.5}
    samples = {"mass_1": np.array([6.93, 7.1, 7.4]), "mass_ratio": np.full(3, 0.99)}
    expected = [plain_power_law_peak(*row, point) for row in zip(*samples.values(), strict=True)]
    np.testing.assert_allclose(
        Model((PowerLawPeak(),)).density(samples, point), expected, rtol=0.02
    )


def test_a_prior_range_can_end_at_another_parameter():
    unit = np.random.default_rng(0).random((20_000, GWTC4.priors.dimensions))
    points = GWTC4.priors.points(unit)
    np.testing.assert_allclose(GWTC4.priors.unit(points), unit, atol=1e-9)
    kept = {name: values[GWTC4.model.allows(points)] for name, values in points.items()}
    assert stats.kstest(kept["mlow_1"], stats.uniform(3, 7).cdf).pvalue > 0.01
    assert stats.kstest((kept["mlow_2"] - 3) / (kept["mlow_1"] - 3), "uniform").pvalue > 0.01
    assert stats.kstest(kept["lam_1"], stats.beta(1, 2).cdf).pvalue > 0.01
    for bad in ([4, "mlow_1"], [3, "beta"]):
        with pytest.raises(InputError, match="earlier parameter"):
            Priors.parse(GWTC4.model, GWTC4.config.priors | {"mlow_2": bad})


def test_density_is_zero_outside_the_support():
    inside = MODEL.sample(np.random.default_rng(0), TRUTH, 1)
    for change in (
        {"mass_1": 101},
        {"mass_1": 4},
        {"mass_ratio": 0.01},
        {"redshift": 2.4},
        {"a_1": 1},
    ):
        outside = inside | {name: np.array([value]) for name, value in change.items()}
        assert MODEL.density(outside, TRUTH)[0] == 0


def test_the_quick_exponential():
    x = np.linspace(-86, 88, 100_001, dtype=np.float32)
    # Rounding the argument to float32 alone costs |x| / 2^24.
    errors = np.abs(np.asarray(jax.jit(exp)(x)) / np.exp(x.astype(float)) - 1)
    assert (errors < 4e-7 + np.abs(x) / 2**23).all()
    ends = jax.jit(exp)(np.float32([-np.inf, -500, 500, np.inf, np.nan]))
    np.testing.assert_array_equal(ends, [0, 0, np.inf, np.inf, np.nan])
    small = np.outer([-1, 1], np.geomspace(1e-20, 3, 10_001)).astype(np.float32)
    np.testing.assert_allclose(jax.jit(expm1)(small), np.expm1(small.astype(float)), rtol=1e-6)


def test_spin_magnitudes_have_the_stated_mean_and_variance():
    drawn = COMPONENTS["beta_spins"]().sample(np.random.default_rng(0), TRUTH, 200_000, {})
    summary = stats.describe(drawn["a_2"])
    assert (summary.mean, summary.variance) == pytest.approx((0.3, 0.04), rel=0.01)


@pytest.mark.parametrize("z_max", [0.5, 2.3, 10])
def test_spacetime_volume_at_lamb_1_is_the_comoving_volume(z_max):
    from astropy.cosmology import Planck15

    volume = spacetime_volume(Model((PowerLawRedshift(z_max),)), {"lamb": np.ones(1)})[0]
    assert volume == pytest.approx(Planck15.comoving_volume(z_max).to_value("Gpc3"), rel=1e-5)
