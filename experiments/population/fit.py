"""A whole population fit in one process: from events and injections to a labelled posterior."""

import xarray as xr

from experiments.population.likelihood import Likelihood, in_cosmology_of
from experiments.population.posterior import sample_posterior
from experiments.population.settings import FitSettings
from experiments.population.summary import summarise_fit
from experiments.sampling import Checkpointer


def fit_population(
    settings: FitSettings,
    events: xr.Dataset,
    injections: xr.Dataset,
    checkpoint: Checkpointer | None = None,
) -> xr.DataTree:
    """Fit a population model to a catalog: `sample_posterior`, and then `summarise_fit`.

    Parameters
    ----------
    settings
        The model, priors, cut, sampler and number of draws.
    events, injections
        The events' posterior samples, and the found injections.
    checkpoint
        Where a long run keeps its state, so that another process can continue it.

    Returns
    -------
    xarray.DataTree
        The nodes `posterior`, `sample_stats`, `diagnostics`, `curves` and `predictive`, and
        `catalog` if the events carry records such as their PE labels.

    Raises
    ------
    InputError
        If the prior cannot explain an event, or too few of its points pass the cut.
    """
    events, injections = in_cosmology_of(settings.model, events, injections)
    likelihood = Likelihood(settings.model, events, injections)
    weighted = sample_posterior(settings, events, injections, checkpoint, likelihood=likelihood)
    return summarise_fit(settings, weighted, events, injections, likelihood=likelihood)
