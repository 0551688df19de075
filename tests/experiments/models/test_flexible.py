"""B-splines, pixels and binned masses, against SciPy, closed forms and their own draws."""

import io

import jax
import numpy as np
import pytest
import xarray as xr
from scipy import interpolate, stats

from experiments.catalogs import event_catalog, injection_set
from experiments.catalogs.cosmology import cosmology_named
from experiments.errors import InputError
from experiments.models.components.b_splines import BSpline, BSplineMasses
from experiments.models.components.pixels import Axis, BinnedMasses, Pixels
from experiments.models.marginals import marginal, rate_density, spacetime_volume
from experiments.population import Model, PowerLawRedshift, Priors
from experiments.population.maps import map_node
from experiments.population.resampling.peaks import PeakSearch
from experiments.reports.caveats import caveats
from experiments.reports.cells import ResultCell
from experiments.studies.fit.map_figures import rate_map
from tests.support import Preset, component_point, model_of

PIXELS = Pixels((Axis("mass_1", 3, 100, 6), Axis("redshift", 0, 1.5, 5)))
FIELD = np.random.default_rng(0).normal(size=(6, 5)) + np.outer(np.arange(6), np.arange(5)) / 5
POINT = {"pixel_scale": 0.8, "pixels": FIELD}


def as_points(point):
    return {name: np.array([value]) for name, value in point.items()}


def test_the_spline_is_scipys():
    coefficients = np.random.default_rng(0).normal(size=9)
    knots = 2 + 0.5 * np.arange(-3, 10)
    x = np.linspace(2, 5, 101)
    with jax.enable_x64():
        ours = BSpline(9, 2, 5)(coefficients, x)
    np.testing.assert_allclose(ours, interpolate.BSpline(knots, coefficients, 3)(x), atol=1e-12)


@pytest.mark.parametrize(
    ("part", "point"),
    [
        (PIXELS, POINT),
        (BSplineMasses(), component_point("b_spline_masses", 0)),
        (BinnedMasses(), component_point("binned_masses", 0)),
    ],
    ids=["pixels", "splines", "bins"],
)
def test_marginals_follow_the_draws(part, point):
    model = Model((part,))
    drawn = model.sample(np.random.default_rng(0), point, 20_000)
    for column in part.columns:
        edges = np.linspace(*part.span(column), 4001)
        density = marginal(model, column, (edges[1:] + edges[:-1]) / 2, as_points(point))[0]
        cumulative = np.append(0, np.cumsum(density * np.diff(edges)))
        assert cumulative[-1] == pytest.approx(1, abs=3e-3)
        assert stats.kstest(np.interp(drawn[column], edges, cumulative), "uniform").pvalue > 1e-3


def test_a_pixel_is_a_rate_per_comoving_volume_and_ln_mass():
    model = Model((PIXELS,))
    points = as_points(POINT)
    rates = np.exp(0.8 * FIELD)
    redshifts = np.array([0.1, 0.4, 1.4])
    relative = spacetime_volume(model, points) * rate_density(model, redshifts, points)[0]
    np.testing.assert_allclose(relative, rates.sum(0)[[0, 1, 4]] / rates.sum(0)[0])
    at_redshift = spacetime_volume(model, points) * marginal(
        model, "mass_1", np.array([4.0, 90.0]), points, redshift=0.4
    )
    width = np.log(100 / 3) / 6
    np.testing.assert_allclose(
        at_redshift[0] * [4, 90], rates[[0, 5], 1] / rates[:, 0].sum() / width, 1e-5
    )
    z = np.linspace(0, 1.5, 30_001)[1::2]
    elements = cosmology_named("Planck15").volume_element(z) / (1 + z) * 1e-4
    volume = elements @ np.repeat(rates.sum(0), 3000) / rates.sum(0)[0]
    assert spacetime_volume(model, points)[0] == pytest.approx(volume, rel=1e-4)


def test_the_walk_without_a_sigma_is_the_intrinsic_autoregression():
    model = Model((PIXELS,))
    priors = Priors.parse(model, {"pixel_scale": 1, "pixels": "RandomWalk(step=0.5)"})
    fields = priors.draw(model, np.random.default_rng(0), 2000)["pixels"]
    squares = sum((np.diff(fields, axis=axis) ** 2).sum((1, 2)) for axis in (1, 2)) / 0.5**2
    np.testing.assert_allclose(fields.mean((1, 2)), 0, atol=1e-10)
    assert stats.kstest(squares, stats.chi2(29).cdf).pvalue > 1e-3
    with jax.enable_x64():
        first, second = (float(priors.log_prob(model, {"pixels": x})) for x in fields[:2])
    assert first - second == pytest.approx((squares[1] - squares[0]) / 2)


def test_binned_masses_have_a_squared_exponential_kernel():
    part = BinnedMasses(bins=5)
    with jax.enable_x64():
        point = {"bin_scale": 2.0, "bin_length": 0.9}
        root = jax.jacobian(lambda x: part.ln_rates(point | {"bin_normals": x}))(np.zeros((5, 5)))
        root = np.reshape(np.asarray(root), (25, 25))
    centres = np.log(100 / 3) / 5 * np.array(list(np.ndindex(5, 5)))
    squares = ((centres[:, None] - centres) ** 2).sum(-1)
    np.testing.assert_allclose(root @ root.T, 4 * np.exp(-squares / (2 * 0.9**2)), atol=2e-5)


@pytest.mark.parametrize("preset", ["gwtc4", "b_splines", "binned_masses"])
def test_the_priors_map_in_jax_is_that_of_the_unit_cube(preset):
    priors = Preset(preset).priors
    normals = np.random.default_rng(0).normal(size=priors.dimensions)
    with jax.enable_x64():
        point = jax.jit(priors.from_normal)(normals)
    for name, values in priors.points(stats.norm.cdf(normals)[None]).items():
        np.testing.assert_allclose(point[name], values[0], rtol=1e-4, atol=1e-4)


def test_maps_mask_bins_without_injections():
    columns = {"mass_1": np.array([4, 4, 90, 4.0]), "redshift": np.array([0.1, 1.4, 1.4, 0.1])}
    events = event_catalog(columns | {"prior": np.ones(4)}, [2, 2])
    found = {name: values[[0, 2]] for name, values in columns.items()}
    injections = injection_set(found | {"prior": np.ones(2)}, 10, 1.0)
    maps = map_node(Model((PIXELS,)), as_points(POINT | {"rate": 7.0}), events, injections)
    assert maps["masked_share"].values.tolist() == [0.5, 0]
    rates = np.exp(0.8 * FIELD)
    median = maps["rate_map"].sel(quantile=0.5).values
    assert np.isfinite(median).sum() == 2
    width = np.log(100 / 3) / 6
    assert median[5, 4] == pytest.approx(7 * rates[5, 4] / rates[:, 0].sum() / width, rel=1e-5)
    assert maps["masked_rate_redshift"][4] == pytest.approx(1 - rates[5, 4] / rates[:, 4].sum())
    notes = caveats(ResultCell({}, "ok", xr.DataTree.from_dict({"maps": maps})))
    assert "redshift 0 to 1.5" in notes[0]
    assert "50% of those of event 0" in notes[1]
    given = maps["mass_1_given_redshift"].sel(quantile=0.5).values
    assert given[5, 4] == pytest.approx(rates[5, 4] / rates[:, 4].sum())


def test_the_rank_correlation_is_spearmans_within_the_observable_rectangle():
    rng = np.random.default_rng(0)
    columns = {"mass_1": 3 * (100 / 3) ** rng.random(9000), "redshift": 1.5 * rng.random(9000)}
    # The lightest third is never seen beyond the first two bins in redshift.
    seen = (columns["mass_1"] > PIXELS.axes[0].edges[2]) | (columns["redshift"] < 0.6)
    table = {name: values[seen] for name, values in columns.items()} | {
        "prior": np.ones(seen.sum())
    }
    catalog = event_catalog(table, [seen.sum()]), injection_set(table, 10**5, 1.0)
    maps = map_node(Model((PIXELS,)), as_points(POINT | {"rate": 7.0}), *catalog)
    name = "rank_correlation_mass_1_redshift"
    np.testing.assert_allclose(maps[f"{name}_range"], [[PIXELS.axes[0].edges[2], 100], [0, 1.5]])
    rates = np.exp(0.8 * FIELD[2:])
    bins = np.unravel_index(rng.choice(20, 10**5, p=rates.ravel() / rates.sum()), (4, 5))
    expected = stats.spearmanr(*(np.array(bins) + rng.random((2, 10**5)))).statistic
    assert maps[name].item() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"columns": ["a_1"]}, "two or three columns"),
        ({"columns": ["a_1", "a_1"]}, "two or three columns"),
        ({"bins": [4]}, "one for each column"),
        ({"bins": 1000}, "at most 32768"),
        ({"bins": [4, 4.5]}, "whole number"),
        ({"ranges": {"mass_1": [3, 9]}}, "not among its columns"),
        ({"cosmology": "Planck15"}, "describes the redshift"),
        (
            {"varies": {"column": "mass_1", "pivot": 9, "parameters": ["pixel_scale"]}},
            "cannot vary",
        ),
    ],
)
def test_bad_pixels_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        model_of(magnitude={"kind": "pixels", "columns": ["a_1", "a_2"], "bins": 4} | changes)


def test_a_wiggle_of_a_spline_is_no_peak():
    model = Model((BSplineMasses(),))
    masses = 3 * (100 / 3) ** ((np.arange(50) - 1) / 47)
    wiggly = -3 * np.log(masses) + 0.6 * (-1) ** np.arange(50)
    peaked = wiggly + 2 * np.exp(-((masses - 34) ** 2) / 20)
    draws = {"mass_spline": np.array([wiggly, peaked]), "ratio_spline": np.zeros((2, 30))}
    search = PeakSearch.parse(model, None, 0.9)
    assert search.labels == ["8-13", "25-45"]
    assert search.probabilities(model, draws).tolist() == [0, 0.5]


@pytest.mark.parametrize(
    "parts",
    [
        (BinnedMasses(bins=4), PowerLawRedshift()),
        (Pixels((Axis("mass_ratio", 0.1, 1, 3), Axis("redshift", 0, 1, 4), Axis("a_1", 0, 1, 2))),),
    ],
    ids=["binned masses", "three axes"],
)
def test_a_map_adds_up_to_the_rate_and_can_be_drawn(parts):
    model = Model(parts)
    rng = np.random.default_rng(0)
    point = {name: rng.uniform(0.5, 1, each.shape) for name, each in model.parameters.items()}
    table = model.sample(rng, point, 20_000) | {"prior": np.ones(20_000)}
    catalog = event_catalog(table, [20_000]), injection_set(table, 10**5, 1.0)
    maps = map_node(model, as_points(point | {"rate": 7.0}), *catalog)
    rates = maps["rate_map"].sel(quantile=0.5)
    if "redshift" in rates.dims:
        assert float(rates.isel(redshift=0).sum()) * 0.3 * 0.5 == pytest.approx(7)
    else:
        assert np.nansum(rates * parts[0].volumes) == pytest.approx(7 * 1.2 ** point["lamb"])
    rate_map(maps).savefig(io.BytesIO())
