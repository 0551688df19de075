"""Tasks beside the studies' graphs: a run's last, and parts of options too slow to run whole."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import xarray as xr

from experiments.models.components import COMPONENTS
from experiments.pe.bilby_likelihood import bilby_likelihood
from experiments.pe.event import PARAMETERS
from experiments.population import Model
from experiments.simulation.instrument import Instrument
from experiments.studies.common.mocks.stored_catalog import STORED_MOCK
from experiments.studies.common.mocks.tasks import STRAIN_PE
from experiments.studies.fit.tasks import FIT
from orchestrator import Task
from orchestrator.gather import GATHER, _Gather
from tests.pe import draw_source, event_of
from tests.support import component_point


def _bilbys_likelihood(_: str, instrument: xr.Dataset) -> xr.Dataset:
    """ln L under `pe=bilby`, at the source and at points far from it."""
    event = event_of(Instrument.from_dataset(instrument), draw_source(1, chirp_mass=40.0), snr=12)
    likelihood = bilby_likelihood(event, epsilon=0.1)
    sources = [event.reference, *map(draw_source, range(2, 6))]
    points = [{name: source[name] for name in PARAMETERS} for source in sources]
    values = [likelihood.log_likelihood_ratio(point) for point in points]
    return xr.Dataset({"ln_likelihood": ("point", values)})


def _densities(_: str) -> xr.Dataset:
    """The density of each kind of component, at one point of its prior and a few sources."""
    rng = np.random.default_rng(0)
    columns = "mass_ratio", "redshift", "a_1", "a_2", "cos_tilt_1", "cos_tilt_2", "chi_eff", "chi_p"
    sources = {name: rng.uniform(0.05, 0.95, 64) for name in columns}
    sources["mass_1"] = np.geomspace(4, 90, 64)
    densities = {}
    for kind, component in COMPONENTS.items():
        model, point = Model((component(),)), component_point(kind, 0)
        stages = model.kernel.ln_base(sources), model.kernel.features(sources)
        with jax.enable_x64():
            density = np.asarray(_density(model, *stages, point))
        with np.errstate(divide="ignore"):
            densities[kind] = "source", np.log(density)
    return xr.Dataset(densities)


# Optimising these kernels would take longer than all the rest.
@partial(jax.jit, static_argnums=0, compiler_options={"xla_backend_optimization_level": 0})
def _density(model, ln_base, features, point):
    return model.kernel.evaluate(ln_base, features, model.kernel.constants(point))


def probes(first: Mapping[str, Task]) -> list[Task]:
    """Tasks with the names and versions of real ones, given the first task of each type."""
    cells = ((("seed", 0),), "ok"), ((("seed", 1),), "failed")
    bilby = replace(STRAIN_PE, function=_bilbys_likelihood, resumable=False)
    copied = replace(STORED_MOCK, function=lambda _, events: events)
    return [
        copied("a copy", first["events"]),
        bilby("bilby", first["instrument"]),
        replace(FIT, function=_densities, resumable=False)("components"),
        GATHER(_Gather("golden", cells, (), {}), first["correlation"]),
    ]
