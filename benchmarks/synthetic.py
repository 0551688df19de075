"""A catalog with Gaussian errors and a simple selection, which needs neither LAL nor Zarr."""

import numpy as np
from scipy import stats

from experiments.catalogs import event_catalog, injection_set
from experiments.population import (
    BetaSpins,
    Model,
    PowerLawPeak,
    PowerLawRedshift,
    Priors,
    TiltMixture,
)

MODEL = Model((PowerLawPeak(), BetaSpins(), TiltMixture(), PowerLawRedshift(1.5)))
_TRUTH_AND_PRIORS = {
    "alpha": (3.4, -1, 10),
    "mpp": (34, 20, 50),
    "sigpp": (4, 1, 10),
    "lam": (0.04, 0, 1),
    "beta": (1.1, -2, 7),
    "mmin": (5, 3, 10),
    "mmax": (87, 60, 100),
    "delta_m": (5, 0, 10),
    "mu_chi": (0.3, 0, 1),
    "sigma_chi": (0.03, 0.005, 0.1),
    "xi_spin": (0.7, 0, 1),
    "sigma_spin": (1, 0.4, 4),
    "lamb": (2.7, -5, 10),
}
TRUTH = {name: values[0] for name, values in _TRUTH_AND_PRIORS.items()}
PRIORS = Priors.parse(MODEL, {name: list(v[1:]) for name, v in _TRUTH_AND_PRIORS.items()})
_INJECTED = TRUTH | {"mmin": 3, "mmax": 100, "sigpp": 8, "sigma_chi": 0.04, "lamb": 1}
# Each coordinate's error and range. The first and third are ln mass_1 and ln redshift.
_ERRORS = np.array([0.12, 0.15, 0.25, 0.25, 0.35, 0.5, 0.7])[:, None]
_RANGES = np.array([[0.7, 4.7], [0.05, 1], [-7, 0.4], *[[0, 1]] * 2, *[[-1, 1]] * 2]).T[..., None]
_NAMES = "mass_1", "mass_ratio", "redshift", "a_1", "a_2", "cos_tilt_1", "cos_tilt_2"


def _observe(rng, point, wanted):
    """Found sources, their noisy coordinates and the number drawn."""
    parts = []
    drawn = 0
    while sum(len(part[-1]) for part in parts) < wanted:
        sources = MODEL.sample(rng, point, size := min(100 * wanted, 10**6))
        true = np.array([sources[name] for name in _NAMES])
        seen = true.copy()
        seen[[0, 2]] = np.log(seen[[0, 2]])
        seen += _ERRORS * rng.standard_normal(seen.shape)
        # Of the observed values alone, so that the selection does not enter a posterior.
        loud = 0.7 * seen[0] - seen[2] > 1.8
        parts.append(np.vstack([true, seen, drawn + np.arange(size)])[:, loud])
        drawn += size
    table = np.hstack(parts)[:, :wanted]
    return dict(zip(_NAMES, table[:7], strict=True)), table[7:14], table[14, -1] + 1


def synthetic(events, samples, found, seed=0):
    """An event catalog and an injection set."""
    rng = np.random.default_rng(seed)
    _, seen, _ = _observe(rng, TRUTH, events)
    low, high = stats.norm.cdf((_RANGES - seen) / _ERRORS)
    columns = {}
    for row, name in enumerate(_NAMES):
        shares = rng.uniform(low[row, :, None], high[row, :, None], (events, samples))
        values = (seen[row, :, None] + _ERRORS[row] * stats.norm.ppf(shares)).ravel()
        columns[name] = np.exp(values) if row in (0, 2) else values
    columns["prior"] = 1 / columns["mass_1"] / columns["redshift"]
    sources, _, drawn = _observe(rng, _INJECTED, found)
    parts = np.array_split(np.arange(found), found // 10**6 + 1)
    priors = [MODEL.density({k: v[rows] for k, v in sources.items()}, _INJECTED) for rows in parts]
    injections = injection_set(sources | {"prior": np.concatenate(priors)}, drawn, 1)
    return event_catalog(columns, [samples] * events), injections
