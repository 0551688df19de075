"""A user's conditional densities, array parameters, classes and source parameters."""

import jax
import numpy as np
import pytest
from omegaconf import OmegaConf
from scipy import stats

from experiments.catalogs import read_events, read_injections
from experiments.config.model import ModelConfig
from experiments.errors import InputError
from experiments.models.marginals import marginal
from experiments.population import Likelihood, Model
from experiments.studies.common.models import build_model
from tests import official
from tests.experiments.models.test_models import assert_consistent
from tests.support import (
    GWTC3,
    MODEL,
    ROOT,
    TRUTH,
    event_arrays,
    injection_arrays,
    model_of,
    write_hdf5,
)

CODE = """
import jax.numpy as jnp
import numpy as np
from experiments.population import Component, Parameter

def step(columns, point):
    width = jnp.where(columns["mass_1"] > point["edge"], 1.0, 0.1)
    return -((columns["chi_eff"] / width) ** 2) / 2

def two(columns, point):
    mean = 0.3 * columns["redshift"] + 1 - columns["mass_ratio"]
    return -(((columns["chi_eff"] - mean) / 0.2) ** 2) / 2

def falling(columns, point):
    return -columns["eccentricity"] / point["scale"]

class Bins(Component):
    columns = ("a_1",)
    parameters = {"shares": Parameter("share of the bin", low=0, high=1, shape=(3,), dims=("bin",))}

    def log_prob(self, point, columns):
        return jnp.log(3 * point["shares"][jnp.minimum(3 * columns["a_1"], 2).astype(int)])

    def sample(self, rng, point, size, given):
        return {"a_1": (rng.choice(3, size, p=point["shares"]) + rng.random(size)) / 3}
"""


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    (path := tmp_path_factory.mktemp("own") / "mine.py").write_text(CODE)
    return path


def function(code, name, columns, parameters, **more):
    entry = {"kind": "python", "function": f"{code}:{name}", "columns": columns}
    return entry | {"parameters": parameters} | more


def truncated(mean, width, low, high):
    return stats.truncnorm((low - mean) / width, (high - mean) / width, mean, width)


def test_the_conditional_example_is_normalised_at_each_mass(monkeypatch):
    monkeypatch.chdir(ROOT / "examples/conditional_model")
    entry = OmegaConf.to_container(OmegaConf.load("conf/model/spin_with_mass.yaml").components)
    model, point = model_of(**entry), TRUTH | {"sigma_chi": 0.2, "width_index": 0.5}
    drawn = assert_consistent(model, point, ["a_2"])
    normal = truncated(point["mu_chi"], 0.2 * np.sqrt(drawn["mass_1"] / 30), 0, 1)
    assert stats.kstest(normal.cdf(drawn["a_1"]), "uniform").pvalue > 0.01
    expected = normal.pdf(drawn["a_1"]) * normal.pdf(drawn["a_2"])
    alone = Model((model.component_of("a_1"),))
    np.testing.assert_allclose(alone.density(drawn, point), expected, rtol=1e-4)
    with jax.enable_x64():
        ln_density = alone.log_prob(point, {name: x[:50] for name, x in drawn.items()})
    np.testing.assert_allclose(np.exp(ln_density), expected[:50], rtol=1e-8)


def test_a_step_in_the_given_column_spoils_only_one_cell(code):
    model = model_of(
        magnitude=function(code, "step", ["chi_eff"], ["edge"], given=["mass_1"]), tilt=None
    )
    drawn = assert_consistent(model, point := TRUTH | {"edge": 12.0}, ["chi_eff"])
    normal = truncated(0, np.where(drawn["mass_1"] > 12, 1, 0.1), -1, 1)
    ratios = Model((model.component_of("chi_eff"),)).density(drawn, point) / normal.pdf(
        drawn["chi_eff"]
    )
    np.testing.assert_allclose(ratios[np.abs(drawn["mass_1"] / 12 - 1) > 0.011], 1, rtol=1e-6)
    assert ratios.max() < np.e * 1.001 and ratios.mean() == pytest.approx(1, abs=0.005)


def test_two_given_columns(code):
    entry = function(code, "two", ["chi_eff"], [], given=["mass_ratio", "redshift"])
    model = model_of(magnitude=entry, tilt=None)
    drawn = assert_consistent(model, TRUTH, ["chi_eff"])
    normal = truncated(0.3 * drawn["redshift"] + 1 - drawn["mass_ratio"], 0.2, -1, 1)
    density = Model((model.component_of("chi_eff"),)).density(drawn, TRUTH)
    np.testing.assert_allclose(density, normal.pdf(drawn["chi_eff"]), rtol=0.01)


def test_a_class_with_an_array_needs_only_log_prob_and_sample(code, small_catalog):
    model = model_of(magnitude={"kind": "class", "class": f"{code}:Bins"})
    point = TRUTH | {"shares": np.array([0.6, 0.3, 0.1])}
    points = {name: np.array([value, value]) for name, value in point.items()}
    np.testing.assert_allclose(
        marginal(model, "a_1", np.array([0.1, 0.9]), points)[0], [1.8, 0.3], 1e-6
    )
    events, injections = small_catalog
    weights = model_of(magnitude=None).density(injections, TRUTH) / injections["prior"].values
    weights *= 3 * point["shares"][(3 * injections["a_1"].values).astype(int)]
    sums = Likelihood(model, events, injections).group_sums(points)
    assert sums.injection_sums[0, 0] == pytest.approx(weights.sum(), rel=1e-5)


def with_eccentricity(code, **declaration):
    components = GWTC3.config.components | {
        "orbit": function(code, "falling", ["eccentricity"], ["scale"])
    }
    declared = {"eccentricity": {"range": [0, 0.5], "aliases": ["Ecc"]} | declaration}
    return build_model(ModelConfig(components, source_parameters=declared))


def test_a_user_can_add_a_source_parameter(code, small_catalog, tmp_path):
    model = with_eccentricity(code, long_name="eccentricity at 10 Hz")
    events, found = event_arrays(small_catalog[0]), injection_arrays(small_catalog[1])
    rng = np.random.default_rng(0)
    for table in (events, found):
        table["ECC"] = rng.uniform(0, 0.5, table["prior"].shape)
        # With the model's own density as its prior, the new parameter cancels.
        table["prior"] *= stats.truncexpon(5, scale=0.1).pdf(table["ECC"])
    tables = (
        read_events(write_hdf5(tmp_path / "events.h5", events), model.source_parameters),
        read_injections(write_hdf5(tmp_path / "found.h5", found), model.source_parameters),
    )
    assert tables[0]["eccentricity"].attrs["long_name"] == "eccentricity at 10 Hz"
    expected = Likelihood(MODEL, *small_catalog)(TRUTH).ln_likelihood
    ours = Likelihood(model, *tables)(TRUTH | {"scale": 0.1}).ln_likelihood
    assert ours == pytest.approx(expected, abs=1e-3)

    found["ECC"][7] = 0.6
    with pytest.raises(
        InputError, match=r"eccentricity is 0\.6 at injection 7, but must be between"
    ):
        read_injections(write_hdf5(tmp_path / "found.h5", found), model.source_parameters)
    official.write_injections(tmp_path / "o3.hdf5", "o3")
    with pytest.raises(InputError, match="prior on eccentricity is unknown"):
        read_injections(tmp_path / "o3.hdf5", model.source_parameters)


def test_mistakes_are_named(code):
    step = function(code, "step", ["chi_eff"], ["edge"])
    for entry, message in (
        (step, "KeyError: 'mass_1'"),
        (step | {"given": ["a_1"]}, "is given a_1, which no independent component describes"),
        (step | {"given": ["chi_eff"]}, "given only others"),
        (step | {"shapes": {"edges": [3]}}, "for one of its parameters"),
        (function(code, "falling", ["eccentricity"], []), "declare it under source_parameters"),
        ({"kind": "class", "class": f"{code}:step"}, "raised TypeError"),
    ):
        with pytest.raises(InputError, match=message):
            model_of(magnitude=entry, tilt=None)
    for declaration, message in (
        ({"aliases": ["q"]}, "cannot be called q"),
        ({"low": 0}, "needs range"),
    ):
        with pytest.raises(InputError, match=message):
            with_eccentricity(code, **declaration)
