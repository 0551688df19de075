"""Values and helpers that several test modules use."""

import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
from omegaconf import OmegaConf
from scipy import stats

from experiments.config import ModelConfig
from experiments.population import Priors
from experiments.studies.settings import build_model

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"

_CONFIG = ModelConfig(
    **OmegaConf.to_container(OmegaConf.load(ROOT / "conf/model/power_law_peak.yaml"), resolve=True)
)
MODEL = build_model(_CONFIG)
RANGES, TRUTH = _CONFIG.priors, _CONFIG.simulated
#: A population wide enough to cover the whole prior.
INJECTED = TRUTH | {"alpha": 1.5, "mpp": 20, "sigpp": 15, "lam": 0.2, "mmin": 2, "mmax": 100}
INJECTED |= {"delta_m": 0, "mu_chi": 0.4, "sigma_chi": 0.065, "xi_spin": 0.5, "lamb": -1}
PRIORS = Priors.parse(MODEL, RANGES)


def prior_points(seed, size):
    """Random points of the default prior, one array per hyperparameter."""
    unit = np.random.default_rng(seed).random((40 * size + 200, PRIORS.dimensions))
    return PRIORS.points(unit[MODEL.allows(PRIORS.points(unit))][:size])


def prior_point(seed):
    return {name: float(values[0]) for name, values in prior_points(seed, 1).items()}


def only_free(*names):
    """Priors that fix every other parameter at the simulated truth."""
    return TRUTH | {name: RANGES[name] for name in names}


def joint_credible_level(posterior, truth):
    """The share of draws nearer the centre than the truth, with each marginal made normal."""
    draws = np.column_stack([np.append(x, posterior[name].values) for name, x in truth.items()])
    scores = stats.norm.ppf(stats.rankdata(draws, axis=0) / (len(draws) + 1))
    distances = np.sum(scores @ np.linalg.inv(np.cov(scores.T)) * scores, axis=1)
    return float(np.mean(distances[1:] < distances[0]))


def event_arrays(events):
    """The columns of a catalog with equal sample counts, as (event, sample) arrays."""
    shape = events.sizes["event"], -1
    return {name: events[name].values.reshape(shape).copy() for name in (*MODEL.columns, "prior")}


def injection_arrays(injections):
    return {name: column.values.copy() for name, column in injections.items()} | injections.attrs


def write_hdf5(path, entries):
    with h5py.File(path, "w") as file:
        for name, values in entries.items():
            file[name] = values
    return path


def command_line(*arguments):
    return [sys.executable, "-m", "experiments", *map(str, arguments)]


def run_command(folder, *arguments):
    return subprocess.run(
        command_line(*arguments), cwd=folder, capture_output=True, text=True, timeout=400
    )
