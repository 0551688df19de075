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
    """Per event and parameter, the posterior probability below the truth.

    The posteriors are reweighted to the population as their prior, which makes the ranks uniform.
    """
    ranks: dict[str, list[float]] = {}
    for event, samples in enumerate(posteriors):
        density = population.model.density(samples, population.point)
        weights = samples["weight"] * density / samples["prior"]
        for name in (name for name in samples if name in truth):
            below = weights @ (samples[name] < truth[name].values[event])
            ranks.setdefault(name, []).append(below / (weights.sum() or np.nan))
    glossary = {name: f"posterior probability below the true {name}" for name in ranks}
    variables = {name: ("event", np.array(values)) for name, values in ranks.items()}
    return labelled(glossary, variables, event=truth["event"].values)
