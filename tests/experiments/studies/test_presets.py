"""A preset's component can be replaced or removed, from YAML and from the command line."""

import pytest
from hydra import compose, initialize_config_dir

import experiments.__main__  # noqa: F401 (registers the schema)
from experiments.commands.jobs import _typed
from experiments.errors import InputError
from experiments.studies.common.mocks.populations import build_population
from experiments.studies.common.models import build_model, build_priors
from tests.support import ROOT

MASSES = "def ln_p(s, p): return -p['slope'] * s['mass_1'] + 0 * s['mass_ratio']"
OWN = (
    "{kind: python, function: 'masses.py:ln_p', columns: [mass_1, mass_ratio], "
    "parameters: [slope], ranges: {mass_1: [3, 90]}}"
)
VALUES = ["+model.priors.slope=[0,1]", "+model.simulated.slope=0.1", "+model.injected.slope=0.05"]


@pytest.fixture
def built(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "masses.py").write_text(MASSES)
    (tmp_path / "model").mkdir()

    def build(*overrides, yaml="", simulating=True, given=()):
        (tmp_path / "model/mine.yaml").write_text(yaml)
        with initialize_config_dir(str(ROOT / "conf")):
            composed = compose("config", [f"hydra.searchpath=[{tmp_path}]", *overrides])
        config = _typed(composed).model
        config.given = [f"priors.{name}" for name in given]
        model = build_model(config)
        names = ("simulated", "injected") if simulating else ()
        populations = [build_population(config, name, 1) for name in names]
        return model, build_priors(model, config), populations

    return build


@pytest.mark.parametrize("preset", ["power_law_peak", "threshold_paper", "gwtc4"])
def test_every_way_of_replacing_the_masses_gives_the_same_model(built, preset):
    head = f"defaults: [{preset}, _self_]\ncomponents: "
    ways = [
        built("model=mine", *VALUES, yaml=head + f"{{mass: {OWN}}}"),
        built("model=mine", *VALUES, yaml=head + f"{{mass: null, own: {OWN}}}"),
        built(f"model={preset}", f"++model.components.mass={OWN}", *VALUES),
        built(
            f"model={preset}", "model.components.mass=null", f"+model.components.m={OWN}", *VALUES
        ),
        built(f"model={preset}", "~model.components.mass", f"+model.components.m={OWN}", *VALUES),
    ]
    for model, priors, (simulated, injected) in ways:
        assert model.component_of("mass_1").span("mass_1") == (3, 90)
        assert set(model.components) == set(ways[0][0].components)
        assert ("slope", 0, 1) in priors.ranges
        assert (simulated.point["slope"], injected.point["slope"]) == (0.1, 0.05)
        for population in (simulated, injected):
            assert population.point.keys() == population.model.parameters.keys()


def test_what_is_inherited_may_also_be_set_to_null(built):
    nulls = ["components.mass.grid_min", "priors.mmin", "simulated.mmin", "injected.alpha"]
    nulls = [f"model.{key}=null" for key in nulls]
    own = f"++model.components.mass={OWN}"
    assert built(own, *nulls, *VALUES) == built(own, *VALUES)
    same_spins = ["+model.injected.mu_chi=0.5", "+model.injected.sigma_chi=0.05"]
    model, _, (_, injected) = built("model.injected_components.magnitude=null", *same_spins)
    assert injected.model == model


def test_a_built_in_kind_keeps_the_settings_and_priors_that_it_shares(built):
    model, priors, (simulated, _) = built(
        "model=threshold_paper", "model.components.mass.kind=truncated_power_law"
    )
    assert model.component_of("mass_1").span("mass_1") == (2, 150)
    assert ("mmax", 70, 150) in priors.ranges and "mpp" not in simulated.point
    splines = "model=spline_spins", "model.components.tilt.kind=tilt_mixture"
    tilts = "+model.priors.xi_spin=1", "+model.priors.sigma_spin=1"
    assert "fcos_tilt0" not in built(*splines, *tilts, simulating=False)[0].parameters
    assert "mass_1" not in built("model.components.mass=null", simulating=False)[0].columns


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (VALUES[1:], "model.priors needs an entry for slope"),
        (VALUES[:2], "model.injected needs an entry for slope"),
        ([*VALUES, "model.components.mass.grid_max=120"], "got .*grid_max"),
        ([*VALUES, "model.priors.mpp=[25,45]"], "model.priors.mpp is not a parameter"),
        ([*VALUES, "model.simulated.mpp=30"], "model.simulated.mpp is not a parameter"),
    ],
)
def test_what_the_user_sets_is_never_dropped(built, overrides, message):
    with pytest.raises(InputError, match=message):
        built(f"++model.components.mass={OWN}", *overrides)


def test_a_prior_on_the_command_line_must_be_used_even_if_it_is_the_presets(built):
    with pytest.raises(InputError, match=r"model\.priors\.mpp is not a parameter"):
        built("model.components.mass.kind=truncated_power_law", given=["mpp"])


def test_a_wildcard_must_match_a_parameter(built):
    with pytest.raises(InputError, match=r"model\.priors\.fmas_\* is not a parameter"):
        built("model=mine", yaml="defaults: [power_law_peak, _self_]\npriors: {fmas_*: 1}")
