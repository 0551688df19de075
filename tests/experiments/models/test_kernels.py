"""Every kernel against its component's `log_prob`, and gradients against finite differences."""

from dataclasses import dataclass

import jax
import numpy as np
import pytest

from experiments.models.components import COMPONENTS
from experiments.models.components.pixels import Axis, Pixels
from experiments.models.kernels import Kernel, kernel_of
from experiments.population import Model, PowerLawPeak
from tests.support import GWTC3, TRUTH, Preset, component_point, model_of

# These are compiled without optimisation, which would take longer than all the rest.
QUICK = {"xla_backend_optimization_level": 0}


def varying(name, parameter, column):
    varies = {"column": column, "pivot": 1, "parameters": [parameter]}
    return model_of(**{name: GWTC3.config.components[name] | {"varies": varies}})


def preset(name):
    return Preset(name).model, Preset(name).config.simulated


def alone(kind, seed=0, **changes):
    return Model((COMPONENTS[kind](),)), component_point(kind, seed) | changes


def with_pixels():
    pixels = Pixels((Axis("mass_1", 3, 100, 5), Axis("redshift", 0, 1.5, 4)))
    field = np.random.default_rng(0).normal(size=(5, 4))
    model = Model((pixels, COMPONENTS["power_law_mass_ratio"]()))
    return model, {"pixel_scale": 0.7, "pixels": field, "beta": 1.3}


CASES = {kind: lambda kind=kind: [alone(kind, 0), alone(kind, 1)] for kind in COMPONENTS}
CASES |= {
    "power_law_mass_ratio": lambda: [with_pixels()],
    "special values": lambda: [
        (Model((PowerLawPeak(),)), TRUTH | changes)
        for changes in ({}, {"alpha": 1.0, "beta": -1.0}, {"lam": 1e-3, "delta_m": 1.0})
    ],
    "special truncated": lambda: [alone("truncated_power_law", alpha=1.0, beta=-1.0)],
    "mixture": lambda: [preset("two_channels")],
    "varying spin": lambda: [preset("q_chi_eff")],
    "varying mass": lambda: [(varying("mass", "mpp", "redshift"), TRUTH | {"mpp_slope": 2.0})],
}


def both_forms(model):
    """ln p of each source, and its mean's gradient, by `log_prob` and by the kernel."""

    def compute(row, sources, ln_base, features):
        def readable(row):
            return model.log_prob(model.from_table(row), sources)

        def staged(row):
            constants = model.kernel.constants(model.from_table(row))
            return model.kernel.evaluate(ln_base, features, constants)

        # Sources outside the support count too: their gradient must be zero, and not NaN.
        def totals(row):
            return jax.numpy.log(
                jax.numpy.stack([jax.numpy.exp(readable(row)), staged(row)]).sum(1)
            )

        return readable(row), staged(row), totals(row), jax.jacrev(totals)(row)

    return jax.jit(compute, compiler_options=QUICK)


def sources_of(model, point):
    """200 draws of the model, and then 100 sources anywhere in and at the ends of its ranges."""
    rng = np.random.default_rng(0)
    sources = model.sample(rng, point, 200)
    for name, drawn in sources.items():
        low, high = model.component_of(name).span(name)
        spread = np.append(rng.uniform(low, high, 98), [low or 1e-3, high])
        sources[name] = np.append(drawn, rng.permutation(spread))
    return sources


@pytest.mark.parametrize("case", CASES)
def test_the_kernel_equals_log_prob_and_both_have_true_gradients(case):
    cases = CASES[case]()
    compute = both_forms(model := cases[0][0])
    for _, point in cases:
        sources, row = sources_of(model, point), model.as_table(point)[0]
        fixed = sources, model.kernel.ln_base(sources), model.kernel.features(sources)
        with jax.enable_x64():
            ln_density, density, _, gradients = map(np.asarray, compute(row, *fixed))
            steps = 1e-6 * np.eye(row.size)
            differences = [
                np.asarray(compute(row + step, *fixed)[2] - compute(row - step, *fixed)[2]) / 2e-6
                for step in steps
            ]
        np.testing.assert_allclose(density[:200], np.exp(ln_density[:200]), rtol=3e-3)
        np.testing.assert_allclose(density, np.exp(ln_density), 3e-3, 1e-9 * density.max())
        assert np.isfinite(gradients).all()
        np.testing.assert_allclose(gradients.T, np.reshape(differences, (-1, 2)), 1e-4, 1e-5)


def test_a_taper_narrower_than_the_kernels_table_moves_only_the_sources_inside_it():
    model, point = Model((PowerLawPeak(),)), TRUTH | {"delta_m": 0.05}
    sources = model.sample(np.random.default_rng(0), point, 8000)
    with jax.enable_x64():
        errors = model.density(sources, point) / np.exp(jax.jit(model.log_prob)(point, sources)) - 1
    assert np.abs(errors[sources["mass_1"] > point["mmin"] + 0.25]).max() < 3e-3
    assert abs(errors.mean()) < 1e-3


@pytest.mark.parametrize("changes", [{"lam": 0}, {"lam": 1}, {"delta_m": 0}, {"mmin": 2}])
def test_gradients_are_finite_at_the_ends_of_a_range(changes):
    model, point = Model((PowerLawPeak(),)), TRUTH | changes
    sources = sources_of(model, point)
    fixed = sources, model.kernel.ln_base(sources), model.kernel.features(sources)
    with jax.enable_x64():
        assert np.isfinite(_OF_POWER_LAW_PEAK(model.as_table(point)[0], *fixed)[3]).all()


_OF_POWER_LAW_PEAK = both_forms(Model((PowerLawPeak(),)))


def test_every_built_in_component_has_a_kernel_but_a_subclass_inherits_none():
    @dataclass(frozen=True)
    class Halved(PowerLawPeak):
        def log_prob(self, point, columns):
            return super().log_prob(point, columns) - np.log(2)

    assert all(type(kernel_of(kind())) is not Kernel for kind in COMPONENTS.values())
    sources = Model((PowerLawPeak(),)).sample(np.random.default_rng(0), TRUTH, 20)
    whole, half = (Model((kind(),)).density(sources, TRUTH) for kind in (PowerLawPeak, Halved))
    np.testing.assert_allclose(half, whole / 2, rtol=3e-3)
