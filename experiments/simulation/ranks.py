"""Where mock events' true values lie in their posteriors."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from experiments.labels import labelled
from experiments.models.components.base import Samples
from experiments.simulation.sources import Population


def truth_ranks(
    population: Population, truth: xr.Dataset, posteriors: Iterable[Samples]
) -> xr.Dataset:
    """Compute the posterior probability below the true value, for each event and parameter.

    The posteriors are reweighted to have the population as their prior. The ranks of correct
    posteriors are then uniform.

    Parameters
    ----------
    population
        The population that the events were drawn from.
    truth
        The true values, along `event`.
    posteriors
        Each event's samples, with their `prior` and `weight`.

    Returns
    -------
    xarray.Dataset
        A variable along `event` for each parameter. It is NaN for an event that has no sample
        inside the population.
    """
    ranks: dict[str, list[float]] = {}
    for event, samples in enumerate(posteriors):
        weights = samples["weight"] * population.density(samples) / samples["prior"]
        for name in (name for name in samples if name in truth):
            below = weights @ (samples[name] < truth[name].values[event])
            ranks.setdefault(name, []).append(below / (weights.sum() or np.nan))
    glossary = {name: f"posterior probability below the true {name}" for name in ranks}
    variables = {name: ("event", np.array(values)) for name, values in ranks.items()}
    return labelled(glossary, variables, event=truth["event"].values)
