"""Values and helpers that several test modules use."""

import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
from omegaconf import OmegaConf
from scipy import special

from experiments.catalogs import event_catalog, injection_set
from experiments.config.model import ModelConfig
from experiments.models.components import COMPONENTS
from experiments.population import Likelihood, Model, Priors
from experiments.studies.common.models import build_model

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"


class Preset:
    """A model of conf/, with its priors."""

    def __init__(self, name):
        loaded = OmegaConf.load(ROOT / f"conf/model/{name}.yaml")
        self.config = ModelConfig(**OmegaConf.to_container(loaded, resolve=True))
        self.model = build_model(self.config)
        self.priors = Priors.parse(self.model, self.config.priors)


PRESETS = {name: Preset(name) for name in ("power_law_peak", "gwtc4")}
GWTC3, GWTC4 = PRESETS.values()
MODEL, PRIORS, RANGES, TRUTH = (
    GWTC3.model,
    GWTC3.priors,
    GWTC3.config.priors,
    GWTC3.config.simulated,
)
#: A population wide enough to cover the whole prior.
INJECTED = TRUTH | {"alpha": 1.5, "mpp": 20, "sigpp": 15, "lam": 0.2, "mmin": 2, "mmax": 100}
INJECTED |= {"delta_m": 0, "mu_chi": 0.4, "sigma_chi": 0.065, "xi_spin": 0.5, "lamb": -1}
#: Overrides that leave two free parameters.
FIXED = [f"model.priors.{name}={TRUTH[name]}" for name in TRUTH if name not in ("alpha", "lamb")]


def prior_points(seed, size, preset="power_law_peak"):
    """Random points of a default prior, one array per hyperparameter."""
    model, priors = PRESETS[preset].model, PRESETS[preset].priors
    unit = np.random.default_rng(seed).random((40 * size + 200, priors.dimensions))
    return priors.points(unit[model.allows(priors.points(unit))][:size])


def prior_point(seed, preset="power_law_peak"):
    return {name: float(values[0]) for name, values in prior_points(seed, 1, preset).items()}


def component_point(kind, seed):
    """A random point of any one component, from the first preset that has each prior."""
    model, entries = Model((COMPONENTS[kind](),)), {}
    first = "gwtc4" if COMPONENTS[kind] in map(type, GWTC4.model.components) else "power_law_peak"
    for name in (first, "broken_power_law", "multi_peak", "effective_spins"):
        entries = (
            dict(OmegaConf.to_container(OmegaConf.load(ROOT / f"conf/model/{name}.yaml").priors))
            | entries
        )
    entries |= dict.fromkeys(("sigma_1", "sigma_2", "z_peak", "gamma", "kappa"), (0.3, 4))
    entries |= {"bin_scale": (0.5, 2), "bin_length": (0.3, 1)}
    if not model.parameters:
        return {}
    priors = Priors.parse(model, {name: entries.get(name, (-1, 1)) for name in model.parameters})
    points = priors.draw(model, np.random.default_rng(seed), 1)
    return {name: x[0] if x.ndim > 1 else float(x[0]) for name, x in points.items()}


def only_free(*names):
    """Priors that fix every other parameter at the simulated truth."""
    return TRUTH | {name: RANGES[name] for name in names}


def by_quadrature(events, injections, limit=1):
    """ln Z and the posterior's means and widths of alpha, lamb and the rate, on a grid."""
    unit = np.stack(np.meshgrid(*[(np.arange(96) + 0.5) / 96] * 2), -1).reshape(-1, 2)
    points = Priors.parse(MODEL, only_free("alpha", "lamb")).points(unit)
    estimate = Likelihood(MODEL, events, injections)(points)
    ln_weights = np.where(estimate.variance < limit, estimate.ln_likelihood, -np.inf)
    count, weights = events.sizes["event"], special.softmax(ln_weights)
    values = np.array([points["alpha"], points["lamb"], count / estimate.sensitive_volume_time])
    means = values @ weights
    widths = np.sqrt(values**2 @ weights * [1, 1, 1 + 1 / count] - means**2)
    return special.logsumexp(ln_weights) - np.log(len(unit)), means, widths


def event_arrays(events):
    """The columns of a catalog with equal sample counts, as (event, sample) arrays."""
    shape = events.sizes["event"], -1
    return {name: events[name].values.reshape(shape).copy() for name in (*MODEL.columns, "prior")}


def injection_arrays(injections):
    return {name: column.values.copy() for name, column in injections.items()} | injections.attrs


def timed(events, injections):
    """Made-up GPS times of events, found injections and missed ones, in one year."""
    rng, counts = np.random.default_rng(5), (events.sizes["event"], injections["prior"].size, 3000)
    return [1.2e9 + 3.15e7 * rng.random(count) for count in counts]


def duplicated(events, injections, segments, copies):
    """A realization as a plain catalog, in which rows really repeat."""
    counts = events["sample_count"].values
    chosen = np.repeat(np.arange(counts.size), copies.events)
    rows = np.concatenate([counts[:event].sum() + np.arange(counts[event]) for event in chosen])
    columns = {name: v.values[rows] for name, v in events.items() if v.dims == ("sample",)}
    repeats = copies.injections[segments["injection_segment"].values]
    found = {name: np.repeat(column.values, repeats) for name, column in injections.items()}
    size = copies.size
    return event_catalog(columns, counts[chosen]), injection_set(
        found, size.total_generated, size.analysis_time
    )


def write_hdf5(path, entries):
    with h5py.File(path, "w") as file:
        for name, values in entries.items():
            file[name] = values
    return path


def command_line(*arguments):
    """Without figures and on one actor, unless the arguments say otherwise. Both save seconds."""
    options = []
    for group, setting in (("report", "figures=false"), ("cluster", "max_actors=1")):
        if not any(str(argument).startswith(group) for argument in arguments):
            options.append(f"{group}.{setting}")
    return [sys.executable, "-m", "experiments", *map(str, arguments), *options]


def run_command(folder, *arguments):
    """Whatever else a command does, it prints none of Python's warnings."""
    result = subprocess.run(
        command_line(*arguments), cwd=folder, capture_output=True, text=True, timeout=400
    )
    assert "Warning:" not in result.stderr, result.stderr
    return result


def model_of(**changes):
    """Power Law + Peak with some components replaced."""
    return build_model(ModelConfig(GWTC3.config.components | changes))
