"""Merger rates of a user's own, mixed and varying redshift models, against brute force."""

import numpy as np
import pytest
from astropy.cosmology import Planck15
from scipy import integrate, stats

from experiments.errors import InputError
from experiments.models.marginals import marginal, rate_density, spacetime_volume
from experiments.population import Likelihood
from tests.support import GWTC3, TRUTH, model_of

BASE = GWTC3.config.components
NO_SPINS = {"magnitude": None, "tilt": None}
SOURCE = """
import jax.numpy as jnp
from gwpopulation.models.redshift import PowerLawRedshift

def step(samples, point):
    return jnp.where(samples["redshift"] > 0.7, point["rise"], 0.0) + 3

def density(samples, point):
    return point["rise"] * jnp.log(samples["redshift"])

class Reshaped(PowerLawRedshift):
    def probability(self, dataset, **parameters):
        return dataset["redshift"]
"""


def varying(column, pivot, *parameters):
    return {"varies": {"column": column, "pivot": pivot, "parameters": list(parameters)}}


def theirs(name, **options):
    function = name if ":" in name else f"gwpopulation.models.redshift:{name}"
    return {"kind": "gwpopulation", "function": function, "columns": ["redshift"]} | (
        {"options": options} if options else {}
    )


def volume_element(redshift):
    """dVc / dz / (1 + z) in Gpc^3."""
    per_steradian = Planck15.differential_comoving_volume(redshift).to_value("Gpc3/sr")
    return 4 * np.pi * per_steradian / (1 + redshift)


def as_points(point):
    return {name: np.full(2, float(value)) for name, value in point.items()}


@pytest.fixture
def own(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    return lambda name: {
        "kind": "python",
        "function": f"{tmp_path}/mine.py:{name}",
        "columns": ["redshift"],
        "parameters": ["rise"],
    }


def test_a_gwpopulation_redshift_model_plugs_in_unchanged(small_catalog):
    plugged = model_of(redshift=theirs("MadauDickinsonRedshift", z_max=1.9))
    built_in = model_of(redshift={"kind": "madau_dickinson_redshift", "z_max": 1.9})
    points = as_points(TRUTH | {"gamma": 2.7, "kappa": 5, "z_peak": 0.8})
    assert plugged.parameters.keys() == built_in.parameters.keys()
    np.testing.assert_allclose(
        *(Likelihood(model, *small_catalog)(points) for model in (plugged, built_in)), rtol=1e-5
    )


def test_a_users_rate_is_normalised_and_drawn_from(own):
    model = model_of(mass=None, **NO_SPINS, redshift=own("step") | {"z_max": 1.5})
    point = {"rise": np.log(4)}
    near, far = (integrate.quad(volume_element, *ends)[0] for ends in ((0, 0.7), (0.7, 1.5)))
    volume = near + 4 * far
    assert spacetime_volume(model, as_points(point)) == pytest.approx([volume] * 2, rel=2e-3)
    rates = rate_density(model, redshifts := np.array([0.1, 1, 1.6]), as_points(point))[0]
    np.testing.assert_allclose(rates * volume, [1, 4, 0], rtol=2e-3)
    density = model.density({"redshift": redshifts}, point)
    np.testing.assert_allclose(density, rates * volume_element(redshifts), rtol=1e-5)
    drawn = model.sample(np.random.default_rng(0), point, 20_000)["redshift"]
    assert stats.binomtest((drawn < 0.7).sum(), drawn.size, near / volume).pvalue > 0.01


COUPLED = {
    "with mass": (
        {"redshift": BASE["redshift"] | varying("mass_1", 10, "lamb")},
        {"lamb_slope": 0.08},
    ),
    "with q": (
        {"redshift": BASE["redshift"] | varying("mass_ratio", 1, "lamb")},
        {"lamb_slope": 5},
    ),
    "mixed": (
        {
            "redshift": None,
            "mass": {
                "kind": "mixture",
                "shared": ["mpp", "sigpp", "lam", "mmin", "mmax", "delta_m", "beta"],
                "parts": {
                    "a": {"mass": BASE["mass"], "redshift": BASE["redshift"] | {"z_max": 0.8}},
                    "b": {
                        "mass": BASE["mass"] | varying("redshift", 0, "alpha"),
                        "redshift": BASE["redshift"],
                    },
                },
            },
        },
        {"fraction_a": 0.1, "alpha_a": 1, "alpha_b": 4, "alpha_slope_b": -1}
        | {"lamb_a": 4, "lamb_b": 1},
    ),
}


@pytest.mark.parametrize("case", COUPLED)
def test_rates_are_integrals_of_the_joint_density(case):
    changes, point = COUPLED[case]
    model, points = model_of(**NO_SPINS, **changes), as_points(point := TRUTH | point)
    masses, ratios = np.geomspace(2, 100, 500), np.linspace(0.001, 1, 300)
    mesh = dict(zip(("mass_1", "mass_ratio"), np.meshgrid(masses, ratios), strict=True))

    def joint_rate(redshift):
        samples = {name: values.ravel() for name, values in mesh.items()}
        samples["redshift"] = np.full(masses.size * ratios.size, redshift)
        return model.density(samples, point).reshape(ratios.size, -1) / volume_element(redshift)

    redshifts = np.array([1e-4, 0.2, 1.5])
    totals = [np.trapezoid(np.trapezoid(joint_rate(z), masses), ratios) for z in redshifts]
    np.testing.assert_allclose(rate_density(model, redshifts, points)[1], totals, rtol=2e-3)
    assert spacetime_volume(model, points)[1] * totals[0] == pytest.approx(1, rel=2e-3)
    for column, grid, expected in (
        ("mass_1", masses, np.trapezoid(joint_rate(0.2), ratios, axis=0)),
        ("mass_ratio", ratios, np.trapezoid(joint_rate(0.2), masses)),
    ):
        found = marginal(model, column, grid, points, 0.2)[1]
        assert np.trapezoid(np.abs(found - expected), grid) < 3e-3 * totals[1]

    drawn = model.sample(np.random.default_rng(0), point, 20_000)["redshift"]
    grid = np.linspace(0, 2.3, 1000)
    density = marginal(model, "redshift", grid, points)[1]
    cumulative = integrate.cumulative_trapezoid(density, grid, initial=0)
    assert stats.kstest(drawn, lambda z: np.interp(z, grid, cumulative)).pvalue > 0.01


def test_a_slope_of_zero_changes_neither_the_likelihood_nor_the_rate(small_catalog):
    points = as_points(TRUTH | {"lamb_slope": 0})
    models = model_of(**COUPLED["with mass"][0]), model_of()
    np.testing.assert_allclose(*(Likelihood(m, *small_catalog)(points) for m in models), rtol=1e-5)


def test_redshift_models_without_one_clear_rate_are_refused(own):
    other = {"kind": "power_law_redshift", "cosmology": "Planck18"}
    parts = {"a": {"z": BASE["redshift"]}, "b": {"z": other}}
    for changes, message in (
        ({"redshift": own("density")}, "ln R.z., the rate per comoving volume"),
        ({"redshift": own("step") | {"ranges": {"redshift": [0, 1]}}}, "may have shapes, z_max"),
        ({"redshift": theirs(own("Reshaped")["function"])}, "defines no merger rate"),
        ({"redshift": theirs("PowerLawRedshift", cosmo_model="FlatwCDM")}, "cannot be fitted"),
        ({"redshift": theirs("PowerLawRedshift", zmax=2)}, "unexpected keyword argument 'zmax'"),
        ({"redshift": {"kind": "mixture", "parts": parts}}, "one cosmology"),
        ({"redshift": BASE["redshift"] | varying("a_1", 0, "lamb")}, "only with mass_1 or"),
        (
            {"mass": BASE["mass"] | varying("a_1", 0, "mpp")} | COUPLED["with q"][0],
            "whose component must be steady",
        ),
    ):
        with pytest.raises(InputError, match=message):
            model_of(**changes)
