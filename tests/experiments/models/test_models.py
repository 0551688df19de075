"""Models beside the defaults, their combinations, plug-ins and priors."""

import bilby
import jax
import numpy as np
import pytest
from gwpopulation import models as theirs
from scipy import integrate, stats

from experiments.catalogs import injection_set
from experiments.config.model import ModelConfig
from experiments.errors import InputError
from experiments.models.components import COMPONENTS
from experiments.models.gwpopulation_backend import jax_gwpopulation
from experiments.models.marginals import marginal
from experiments.population import Likelihood, Model, Priors
from experiments.population.coverage import uncovered_detections
from experiments.population.predictive import predictive_node
from experiments.studies.common.models import build_priors
from orchestrator.keys import content_key
from tests.support import GWTC3, INJECTED, MODEL, RANGES, TRUTH, component_point, model_of

BASE = GWTC3.config.components
GRID = {"normalization_shape": (2000, 800), "cache": False}
COUNTERPARTS = {
    "truncated_power_law": lambda: theirs.mass.power_law_primary_mass_ratio,
    "broken_power_law": lambda: theirs.mass.BrokenPowerLawSmoothedMassDistribution(**GRID),
    "broken_power_law_peak": lambda: theirs.mass.BrokenPowerLawPeakSmoothedMassDistribution(**GRID),
    "multi_peak": lambda: theirs.mass.MultiPeakSmoothedMassDistribution(**GRID),
    "spline_power_law": lambda: theirs.mass.InterpolatedPowerlaw(
        20, normalization_shape=(2000, 800)
    ),
    "independent_tilts": lambda: theirs.spin.independent_spin_orientation_gaussian_isotropic,
    "spline_spins": theirs.spin.SplineSpinMagnitudeIdentical,
    "spline_tilts": theirs.spin.SplineSpinTiltIdentical,
    "gaussian_chi_eff": lambda: theirs.spin.gaussian_chi_eff,
    "gaussian_chi_p": lambda: theirs.spin.gaussian_chi_p,
    "gaussian_chi_eff_chi_p": theirs.spin.GaussianChiEffChiP,
    "madau_dickinson_redshift": lambda: theirs.redshift.MadauDickinsonRedshift().probability,
}
NODES = {
    "spline_power_law": ("mass", np.geomspace(2, 100, 20)),
    "spline_spins": ("a", np.linspace(0, 1, 5)),
    "spline_tilts": ("cos_tilt", np.linspace(-1, 1, 5)),
}


@pytest.mark.parametrize("kind", COUNTERPARTS)
def test_each_component_equals_gwpopulations(kind):
    model, point = Model((COMPONENTS[kind](),)), component_point(kind, 0)
    # With a correlation, gwpopulation's is not the bivariate normal of those widths.
    point |= {"spin_covariance": 0.0} if "spin_covariance" in point else {}
    drawn = model.sample(np.random.default_rng(0), point, 300)
    prefix, places = NODES.get(kind, ("", []))
    jax_gwpopulation("the tests")
    with jax.enable_x64():
        nodes = {f"{prefix}{node}": place for node, place in enumerate(places)}
        expected = COUNTERPARTS[kind]()(jax.device_put(drawn), **point, **nodes)
    # gwpopulation's grids are poor in the foot of a taper, and its cosmology has no neutrinos.
    errors = np.abs(model.density(drawn, point) / np.asarray(expected) - 1)
    assert np.quantile(errors, 0.95) < 0.005


@pytest.mark.parametrize("beta", [-6, -1, -1 + 1e-7, 0, 9])
def test_truncated_masses_keep_their_accuracy_in_float32(small_catalog, beta):
    model = model_of(mass={"kind": "truncated_power_law"})
    point, (events, injections) = TRUTH | {"beta": beta, "mmax": 99}, small_catalog
    mass, ratio = injections["mass_1"].values, injections["mass_ratio"].values
    primary = stats.truncpareto(point["alpha"] - 1, 99 / point["mmin"], scale=point["mmin"])
    lows = np.minimum(point["mmin"] / mass, 0.999)
    norms = [integrate.quad(lambda q: q**beta, low, 1)[0] for low in lows]
    density = primary.pdf(mass) * ratio**beta * (mass * ratio > point["mmin"]) / norms
    weights = density * model_of(mass=None).density(injections, point) / injections["prior"].values
    sums = Likelihood(model, events, injections).group_sums(point | {"lamb": [point["lamb"]] * 2})
    assert sums.injection_sums[0, 0] == pytest.approx(weights.sum(), rel=1e-5)


def test_correlated_effective_spins_are_a_truncated_bivariate_normal():
    model = Model((COMPONENTS["gaussian_chi_eff_chi_p"](),))
    point = dict(zip(model.parameters, (0.1, 0.4, 0.3, 0.25, 0.5), strict=True))
    drawn = model.sample(np.random.default_rng(0), point, 50)
    normal = stats.multivariate_normal([0.1, 0.3], [[0.16, 0.05], [0.05, 0.0625]])
    expected = normal.pdf(np.column_stack([*drawn.values()])) / normal.cdf(
        [1, 1], lower_limit=[-1, 0]
    )
    np.testing.assert_allclose(model.density(drawn, point), expected, rtol=1e-4)


def assert_consistent(model, point, columns):
    """Draws follow the marginals, and the density reweights them to another point's draws."""
    rng, points = np.random.default_rng(0), {k: np.array([v], float) for k, v in point.items()}
    drawn = model.sample(rng, point, 40_000)
    for column in columns:
        grid = np.linspace(*model.component_of(column).span(column), 801)
        cumulative = integrate.cumulative_trapezoid(marginal(model, column, grid, points)[0], grid)
        np.testing.assert_allclose(
            cumulative, np.searchsorted(np.sort(drawn[column]), grid[1:]) / 40_000, atol=0.012
        )
    return drawn


def test_a_spin_that_varies_with_the_mass_ratio_is_the_plain_formula():
    varies = {"column": "mass_ratio", "pivot": 1, "parameters": ["mu_chi_eff", "sigma_chi_eff"]}
    model = model_of(magnitude={"kind": "gaussian_chi_eff", "varies": varies}, tilt=None)
    point = TRUTH | {
        "mu_chi_eff": 0.6,
        "mu_chi_eff_slope": 1.2,
        "sigma_chi_eff": 0.1,
        "sigma_chi_eff_slope": -0.4,
    }
    drawn = assert_consistent(model, point, ["chi_eff"])
    mean, width = 0.6 + 1.2 * (drawn["mass_ratio"] - 1), 0.1 - 0.4 * (drawn["mass_ratio"] - 1)
    normal = stats.truncnorm((-1 - mean) / width, (1 - mean) / width, mean, width)
    rest = model_of(magnitude=None, tilt=None).density(drawn, point)
    np.testing.assert_allclose(
        model.density(drawn, point), rest * normal.pdf(drawn["chi_eff"]), rtol=1e-3
    )
    assert stats.kstest(normal.cdf(drawn["chi_eff"]), "uniform").pvalue > 0.01
    assert not model.allows(point | {"sigma_chi_eff_slope": 0.2})


def test_masses_that_vary_with_redshift_are_normalised_at_each():
    varies = {"column": "redshift", "pivot": 0, "parameters": ["mpp", "beta", "alpha"]}
    model = model_of(mass=BASE["mass"] | {"varies": varies})
    point = TRUTH | {"mpp_slope": 6, "beta_slope": -1, "alpha_slope": -0.5}
    drawn = assert_consistent(model, point, ["mass_1"])
    for row in range(20):
        source = {name: column[row : row + 1] for name, column in drawn.items()}
        there = {
            k: TRUTH[k] + point[f"{k}_slope"] * source["redshift"][0] for k in varies["parameters"]
        }
        assert model.density(source, point) == pytest.approx(
            MODEL.density(source, TRUTH | there), rel=3e-3
        )


def test_the_pairing_can_vary_with_the_primary_mass():
    varies = {"column": "mass_1", "pivot": 10, "parameters": ["beta"]}
    model, point = model_of(mass=BASE["mass"] | {"varies": varies}), TRUTH | {"beta_slope": 0.1}
    drawn = assert_consistent(model, point, ["mass_1", "mass_ratio"])
    for row in np.argsort(drawn["mass_1"])[2000::1999]:
        source = {name: column[row : row + 1] for name, column in drawn.items()}
        there = {"beta": TRUTH["beta"] + 0.1 * (source["mass_1"][0] - 10)}
        assert model.density(source, point) == pytest.approx(
            MODEL.density(source, TRUTH | there), rel=1e-3
        )


def test_a_mixture_is_the_sum_of_its_parts(small_catalog):
    own = {name: BASE[name] for name in ("mass", "magnitude")}
    shared = ["beta", "mpp", "sigpp", "lam", "mmin", "mmax", "delta_m", "sigma_chi"]
    model = model_of(
        mass={"kind": "mixture", "parts": {"a": own, "b": own}, "shared": shared}, magnitude=None
    )
    point = TRUTH | {
        "fraction_a": 0.7,
        "alpha_a": 3.4,
        "alpha_b": 1,
        "mu_chi_a": 0.3,
        "mu_chi_b": 0.7,
    }
    drawn = assert_consistent(model, point, ["mass_1", "a_2"])
    second = TRUTH | {"alpha": 1, "mu_chi": 0.7}
    np.testing.assert_allclose(
        model.density(drawn, point),
        0.7 * MODEL.density(drawn, TRUTH) + 0.3 * MODEL.density(drawn, second),
    )
    alone = Likelihood(model, *small_catalog)(point | {"fraction_a": np.ones(2)})
    np.testing.assert_allclose(
        np.array(alone)[:, :1], Likelihood(MODEL, *small_catalog)(TRUTH), rtol=1e-4
    )


def test_independent_spins_are_two_renamed_components():
    spins = {
        name: {
            "kind": "beta_spins",
            "only": n,
            "rename": {p: f"{p}_{n}" for p in ("mu_chi", "sigma_chi")},
        }
        for n, name in enumerate(("magnitude", "second"), 1)
    }
    point = TRUTH | {"mu_chi_1": 0.5, "sigma_chi_1": 0.05, "mu_chi_2": 0.25, "sigma_chi_2": 0.0375}
    drawn = assert_consistent(
        model := model_of(**spins), point | {"sigma_chi_2": 0.02}, ["a_1", "a_2"]
    )
    point |= {"mu_chi_2": 0.4, "sigma_chi_2": 0.04}
    expected = stats.beta(2, 2).pdf(drawn["a_1"]) * stats.beta(2, 3).pdf(drawn["a_2"])
    np.testing.assert_allclose(
        model.density(drawn, point), expected * model_of(magnitude=None).density(drawn, point)
    )


def test_a_users_density_is_normalised_drawn_from_and_keyed(tmp_path, small_catalog):
    source = "import jax.numpy as jnp\ndef f(a, p):\n    return p['k'] * jnp.log(a * (1 - a))\n"
    (tmp_path / "mine.py").write_text(source)
    entry = {
        "kind": "python",
        "function": f"{tmp_path}/mine.py:f",
        "columns": ["a_1", "a_2"],
        "parameters": ["k"],
        "identical": True,
    }
    model, point = model_of(magnitude=entry), TRUTH | {"k": 1.0, "mu_chi": 0.5, "sigma_chi": 0.05}
    assert_consistent(model, point, ["a_1"])
    np.testing.assert_allclose(
        *(Likelihood(m, *small_catalog)(point) for m in (model, MODEL)), rtol=1e-4
    )
    (tmp_path / "mine.py").write_text(source.replace("(1 - a)", "1"))
    assert content_key(model_of(magnitude=entry)) != content_key(model)
    (tmp_path / "mine.py").write_text(source.replace("jax.numpy", "numpy"))
    with pytest.raises(InputError, match=r"components\.magnitude: mine.py:f raised .*jax\.numpy"):
        model_of(magnitude=entry)


def test_gwpopulations_models_plug_in_unchanged(small_catalog):
    model = model_of(
        mass={
            "kind": "gwpopulation",
            "function": "gwpopulation.models.mass:SinglePeakSmoothedMassDistribution",
            "columns": ["mass_1", "mass_ratio"],
            "ranges": {"mass_1": [2, 100]},
        },
        tilt={
            "kind": "gwpopulation",
            "function": "gwpopulation.models.spin:iid_spin_orientation_gaussian_isotropic",
            "columns": ["cos_tilt_1", "cos_tilt_2"],
        },
    )
    assert model.parameters.keys() == MODEL.parameters.keys()
    ours, expected = (Likelihood(m, *small_catalog)(TRUTH) for m in (model, MODEL))
    assert ours.ln_likelihood == pytest.approx(expected.ln_likelihood, abs=0.03)
    assert ours.sensitive_volume_time == pytest.approx(expected.sensitive_volume_time, rel=5e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mass": {"kind": "power_law"}}, "choose from power_law_peak"),
        ({"tilt": {"kind": "gaussian_chi_eff"}}, "none of the spins' magnitudes"),
        (
            {"tilt": BASE["tilt"] | {"varies": {"column": "redshift"}}},
            "varies needs column, parameters, pivot",
        ),
        ({"tilt": BASE["tilt"] | {"rename": {"xi": "x"}}}, "no parameter xi"),
        ({"tilt": {"kind": "mixture", "parts": {"a": {"t": BASE["tilt"]}}}}, "two or more parts"),
        (
            {
                "mass": BASE["mass"]
                | {"varies": {"column": "mass_1", "pivot": 10, "parameters": ["mpp"]}}
            },
            "describes mass_1, and so cannot vary",
        ),
    ],
)
def test_bad_models(changes, message):
    with pytest.raises(InputError, match=message):
        model_of(**changes)


@pytest.mark.parametrize(
    "text",
    [
        "Uniform(minimum=-4, maximum=12, name='alpha', latex_label='$a$')",
        "bilby.core.prior.LogUniform(0.1, 9)",
        "PowerLaw(alpha=-2.5, minimum=1, maximum=5)",
        "Normal(mu=3, sigma=2)",
        "TruncatedGaussian(3, 2, minimum=0, maximum=4)",
        "HalfNormal(2)",
        "LogNormal(mu=1, sigma=0.3)",
        "Exponential(mu=3)",
        "Beta(2, 5, 1, 4)",
        "Gamma(k=2, theta=3)",
    ],
)
def test_priors_mean_what_they_mean_to_bilby(tmp_path, text):
    (tmp_path / "my.prior").write_text(f"# mine\nalpha = {text}\nbeta = 1.5\n")
    priors = build_priors(MODEL, ModelConfig(priors=RANGES, prior_file=f"{tmp_path}/my.prior"))
    unit = np.random.default_rng(0).random((50, priors.dimensions))
    points, expected = priors.points(unit), bilby.core.prior.PriorDict(str(tmp_path / "my.prior"))
    np.testing.assert_allclose(points["alpha"], expected["alpha"].rescale(unit[:, 0]), rtol=1e-7)
    np.testing.assert_allclose(priors.unit(points), unit, atol=1e-9)
    assert (points["beta"] == 1.5).all()
    (tmp_path / "again.prior").write_text(priors.as_text())
    again = bilby.core.prior.PriorDict(str(tmp_path / "again.prior"))
    np.testing.assert_allclose(again["alpha"].rescale(unit[:, 0]), points["alpha"], rtol=1e-7)
    assert again["beta"].peak == 1.5


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"alpha": "__import__('os').getcwd()"}, "must be one of bilby's"),
        ({"alpha": "Gaussian(0, -1)"}, "not a proper distribution"),
        ({"lam": "Gaussian(0.5, 0.1)"}, "reaches outside"),
    ],
)
def test_bad_distributions(entries, message):
    with pytest.raises(InputError, match=message):
        Priors.parse(MODEL, RANGES | entries)


def test_informed_and_predicted_sources_follow_their_weights(small_catalog):
    events, injections = small_catalog
    # Enough copies to span several slabs.
    injections = injections.isel(injection=np.repeat(np.argsort(injections["mass_1"].values), 7))
    draws = {name: np.full(200, float(value)) for name, value in TRUTH.items()}
    node = predictive_node(MODEL, draws, events, injections, np.random.default_rng(0))
    for table, chosen in (
        (injections, node["predicted_mass_1"]),
        (events.isel(sample=slice(4400, 4800)), node["informed_mass_1"][:, 11]),
    ):
        weights = MODEL.density(table, TRUTH) / table["prior"].values
        ranks = (table["mass_1"].values < chosen.values.reshape(-1, 1)) @ weights / weights.sum()
        assert stats.kstest(ranks, "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    "is_injected",
    [
        lambda s: s["mass_1"] < 50,
        lambda s: s["mass_1"] > 12,
        lambda s: s["mass_1"] * s["mass_ratio"] > 9,
        lambda s: s["a_2"] < 0.5,
        lambda s: s["redshift"] < 2,
        lambda s: s["mass_1"] < 101,
    ],
)
def test_a_model_beyond_the_injections_is_quantified(is_injected):
    """With a sensitivity that depends on nothing, the estimate is exact."""
    size, point = 200_000, TRUTH | {"alpha": 1.5}
    drawn = MODEL.sample(np.random.default_rng(0), INJECTED, size)
    drawn["prior"] = MODEL.density(drawn, INJECTED)
    table = injection_set({name: x[is_injected(drawn)] for name, x in drawn.items()}, size, 1)
    covered = is_injected(MODEL.sample(np.random.default_rng(1), point, size)).mean()
    points = {name: np.full(2, float(value)) for name, value in point.items()}
    ratios = uncovered_detections(MODEL, points, np.full(2, covered), table)
    assert sum(ratios.values()) == pytest.approx(1 / covered - 1, rel=0.15, abs=1e-4)
