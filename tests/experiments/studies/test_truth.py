"""The simulated population, chosen apart from the fitted one."""

import json
from dataclasses import asdict

import numpy as np
import pytest
import xarray as xr
from hydra import compose, initialize_config_dir

import experiments.__main__  # noqa: F401 (registers the schema)
from experiments.commands.jobs import _typed
from experiments.errors import InputError
from experiments.simulation.sources import INTRINSIC
from experiments.simulation.true_parameters import true_parameters, truth_for
from experiments.studies.common.mocks import stored_fit
from experiments.studies.common.mocks.plan import SimulationPlan
from experiments.studies.common.mocks.populations import build_population, build_truth
from tests.support import GWTC4, MODEL, ROOT, TRUTH


def config_of(*overrides):
    with initialize_config_dir(str(ROOT / "conf")):
        return _typed(compose("config", list(overrides)))


@pytest.mark.parametrize("path", sorted(ROOT.glob("conf/model/*.yaml")), ids=lambda path: path.stem)
def test_every_preset_can_be_simulated(path):
    config = config_of(f"truth={path.stem}")
    population = build_truth(config, 1).population
    sources = population.draw(np.random.default_rng(0), 200)
    assert np.isfinite([sources[name] for name in INTRINSIC]).mean() > 0.99
    injected = build_population(config.truth, "injected", 1).model
    for name in ("mass_1", "redshift"):
        span = population.model.component_of(name).span(name)
        assert injected.component_of(name).span(name) == span
        assert span[0] <= sources[name].min() < sources[name].max() <= span[1]


def test_a_truth_gives_each_model_the_same_catalog_and_its_own_injections():
    own = SimulationPlan.of(config_of("model=gwtc4"))
    other = SimulationPlan.of(config_of("truth=gwtc4", "model=power_law_peak"))
    assert other.observed == own.observed
    assert other.injected.population.model.component_of("redshift").z_max == 2.3
    assert own.true_point(GWTC4.model)["mu_chi"] == 0.085
    assert other.true_point(MODEL) is None
    with pytest.raises(InputError, match=r"truth\.simulated\.mu_chi = 2"):
        build_truth(config_of("truth=gwtc4", "truth.simulated.mu_chi=2"), 1)


def test_a_true_value_keeps_its_name_only_if_the_fit_means_the_same():
    truth = true_parameters(build_population(GWTC4.config, "simulated", 1), 20.0)
    assert truth_for(GWTC4.model, truth).identical(truth)
    compared = truth_for(MODEL, truth)
    assert set(compared) & {*MODEL.parameters, "rate"} == {"lamb", "rate"}
    assert compared["simulated_sigma_chi"] == 0.33


def test_a_draw_of_a_stored_fit_brings_its_model_and_its_rate(monkeypatch):
    stored = asdict(config_of("study=fit"))
    draws = {name: [value, value] for name, value in TRUTH.items()}
    draws |= {"alpha": [3.0, 2.5], "rate": [20.0, 30.0]}
    variables = {name: (("chain", "draw"), [values]) for name, values in draws.items()}
    tree = xr.DataTree.from_dict({"posterior": xr.Dataset(variables, {"status": "ok"})})
    tree.attrs["config"] = json.dumps(stored)
    monkeypatch.setattr(stored_fit, "open_results", lambda store, name: tree)

    config = config_of("truth=fit", "truth.run=real", "truth.draw=1", "model=gwtc4")
    population, rate = build_truth(config, 1)
    assert (population.model, population.point, rate) == (MODEL, TRUTH | {"alpha": 2.5}, 30)
    config.truth.draw = 2
    with pytest.raises(InputError, match="has draws 0 to 1"):
        build_truth(config, 1)

    config.truth.draw = 0
    stored["model"]["components"]["tilt"] = {"kind": "python", "function": "tilts.py:ln_p"}
    tree.attrs["config"] = json.dumps(stored)
    with pytest.raises(InputError, match="never run from a store"):
        build_truth(config, 1)
