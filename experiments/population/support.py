"""A check, before any sampling, that the prior can explain every event."""

import numpy as np
import xarray as xr

from experiments.errors import InputError
from experiments.models.priors import Priors
from experiments.population.likelihood import Likelihood

# Up to this many batches of points are tried, which takes seconds. The first nearly always does.
_ROUNDS = 16
_POINTS = 64
# Each batch is taken from this many candidates, since constraints may reject most of them.
_CANDIDATES = 2**14
_MOST_NAMES = 10


def check_support(likelihood: Likelihood, priors: Priors, events: xr.Dataset) -> None:
    """Check that each event, and some injection, has a density above zero somewhere in the prior.

    Raises
    ------
    InputError
        If not. It names the events whose samples had zero density at every point that was tried.
    """
    rng = np.random.default_rng(0)
    unexplained = np.ones(events.sizes["event"], bool)
    injections_supported = False
    shape = priors.affordable(_CANDIDATES), priors.dimensions
    for _ in range(_ROUNDS):
        # The support is widest at the ends of the ranges, so half of the values lie there.
        unit = rng.uniform(-0.5, 1.5, shape).clip(0, 1)
        unit = unit[likelihood.model.allows(priors.points(unit))][:_POINTS]
        sums = likelihood.group_sums(priors.points(unit))
        unexplained &= ~np.isfinite(sums.ln_event_means).any(axis=0)
        injections_supported |= bool(sums.injection_sums.any())
        if injections_supported and not unexplained.any():
            return
    if not unexplained.any():
        raise InputError("no found injection lies where the model has support within its priors")

    rows = np.flatnonzero(unexplained)
    names = ", ".join(map(str, events["event"].values[rows[:_MOST_NAMES]]))
    if rows.size > _MOST_NAMES:
        names += ", ..."
    counts = likelihood.size.sample_counts
    start = counts[: rows[0]].sum()
    first = events.isel(sample=slice(start, start + counts[rows[0]]))
    spans = ", ".join(
        f"{name} {first[name].values.min():.3g} to {first[name].values.max():.3g}"
        for name in likelihood.model.columns
    )
    raise InputError(
        f"event {names} has no support anywhere in the prior: the model's density is zero at all "
        f"of its samples ({spans}). Widen the priors or the model's grid, or remove the event"
    )
