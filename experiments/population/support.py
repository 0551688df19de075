"""A check, before any sampling, that the prior can explain every event."""

import numpy as np
import xarray as xr

from experiments.errors import InputError
from experiments.models.priors import Priors
from experiments.population.likelihood import Likelihood

_ROUNDS, _POINTS, _CANDIDATES = 16, 64, 2**14


def check_support(likelihood: Likelihood, priors: Priors, events: xr.Dataset) -> None:
    """Name the events whose samples have zero density at every point tried in the prior."""
    rng = np.random.default_rng(0)
    unexplained, injections_count = np.ones(events.sizes["event"], bool), False
    for _ in range(_ROUNDS):
        # The support is widest at the ends of the ranges, so half of the values lie there.
        unit = rng.uniform(-0.5, 1.5, (_CANDIDATES, priors.dimensions)).clip(0, 1)
        unit = unit[likelihood.model.allows(priors.points(unit))][:_POINTS]
        sums = likelihood.group_sums(priors.points(unit))
        unexplained &= ~np.isfinite(sums.ln_event_means).any(axis=0)
        injections_count |= bool(sums.injection_sums.any())
        if injections_count and not unexplained.any():
            return
    if not unexplained.any():
        raise InputError("no found injection lies where the model has support within its priors")
    rows = np.flatnonzero(unexplained)
    names = ", ".join(map(str, events["event"].values[rows[:10]])) + ", ..." * (rows.size > 10)
    ends = np.cumsum(likelihood.size.sample_counts)
    first = events.isel(sample=slice(ends[rows[0] - 1] if rows[0] else 0, ends[rows[0]]))
    spans = ", ".join(
        f"{name} {first[name].values.min():.3g} to {first[name].values.max():.3g}"
        for name in likelihood.model.columns
    )
    raise InputError(
        f"event {names} has no support anywhere in the prior: the model's density is zero at all "
        f"of its samples ({spans}). Widen the priors or the model's grid, or remove the event"
    )
