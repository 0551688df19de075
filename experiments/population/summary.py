"""The second half of a fit: from the sampler's weighted points to draws, checks and curves."""

import hashlib
import json
import time

import numpy as np
import xarray as xr

from experiments.catalogs.schema import RECORDS
from experiments.labels import DRAW_DIMS, flat_values, labelled
from experiments.models.components.base import Values
from experiments.models.description import describe_components
from experiments.models.model import Model
from experiments.population.curves import curve_draws, curve_node, labelled_curves
from experiments.population.diagnostics import diagnose
from experiments.population.glossary import fit_glossary, labelled_points
from experiments.population.likelihood import Likelihood
from experiments.population.maps import map_node
from experiments.population.posterior import as_posterior
from experiments.population.predictive import DRAWS, predictive_node
from experiments.population.settings import FitSettings
from experiments.sampling.target import take
from experiments.sampling.weights import resample, thinned_chains
from experiments.seeding import stream


def summarise_posterior(
    settings: FitSettings,
    weighted: xr.Dataset,
    events: xr.Dataset,
    injections: xr.Dataset,
    *,
    likelihood: Likelihood | None = None,
) -> xr.DataTree:
    """Make equal-weight draws of the hyperparameters and the merger rate, and check them.

    Parameters
    ----------
    settings
        The settings of the fit.
    weighted
        The result of `sample_posterior`.
    events, injections
        The catalog that was fitted.
    likelihood
        The `Likelihood` of this model and catalog, if the caller has already built it.

    Returns
    -------
    xarray.DataTree
        The nodes `posterior`, `sample_stats` and `diagnostics`.

    Raises
    ------
    InputError
        If the sampler found too few points that pass the cut.
    """
    posterior = as_posterior(weighted)
    started = time.process_time() - float(weighted["seconds"])
    model = settings.model
    rng = stream(settings.seed, "posterior draws")
    chains = posterior.chain_checks.chains if posterior.chain_checks else 1
    if posterior.chain_checks:
        rows = thinned_chains(len(posterior.unit), chains, settings.draws)
    else:
        rows = resample(rng, posterior.ln_weights, settings.draws)
    stats = take(posterior.evaluation, rows).stats
    draws = settings.priors.points(posterior.unit[rows])
    volume_times = stats["sensitive_volume_time"]
    # Under a 1/R prior, the expected number of detections is a Gamma(N) variable.
    draws["rate"] = rng.gamma(events.sizes["event"], size=rows.size) / volume_times
    diagnostics = diagnose(
        posterior,
        rows,
        volume_times,
        priors=settings.priors,
        likelihood=likelihood or Likelihood(model, events, injections),
        injections=injections,
        started=started,
    )
    diagnostics["priors"] = settings.priors.as_text()
    return xr.DataTree.from_dict(
        {
            "posterior": _by_chain(model, draws, chains),
            "sample_stats": _by_chain(model, stats, chains),
            "diagnostics": labelled(fit_glossary(model), diagnostics),
        }
    )


def summarise_fit(
    settings: FitSettings,
    weighted: xr.Dataset,
    events: xr.Dataset,
    injections: xr.Dataset,
    *,
    likelihood: Likelihood | None = None,
) -> xr.DataTree:
    """Do as `summarise_posterior` does, and also describe the population that the draws imply.

    Returns
    -------
    xarray.DataTree
        The nodes of `summarise_posterior`, `curves` and `predictive`; `maps` for a binned model;
        and `catalog` if the events
        carry records such as their PE labels.
    """
    tree = summarise_posterior(settings, weighted, events, injections, likelihood=likelihood)
    model = settings.model
    draws = flat_values(tree["posterior"])
    components = json.dumps(describe_components(model))
    identity = labelled(
        fit_glossary(model), {"catalog_hash": _catalog_hash(events), "components": components}
    )
    tree["diagnostics"] = tree["diagnostics"].to_dataset().merge(identity)
    tree["curves"] = curve_node(model, draws)
    first = {name: values[:DRAWS] for name, values in draws.items()}
    curves = {name: values.T for name, values in curve_draws(model, first)}
    predictive = predictive_node(
        model, draws, events, injections, stream(settings.seed, "predictive")
    )
    tree["predictive"] = predictive.merge(labelled_curves(model, curves, "draw"))
    if (maps := map_node(model, draws, events, injections)) is not None:
        tree["maps"] = maps
    if records := [name for name in RECORDS if name in events]:
        tree["catalog"] = events[["sample_count", *records]]
    return tree


def _catalog_hash(events: xr.Dataset) -> str:
    """Tell catalogs apart by their mass ratios, which every model reads and no cosmology moves."""
    digest = hashlib.sha256(events["sample_count"].values.astype(np.int64).tobytes())
    digest.update(events["mass_ratio"].values.astype(np.float32).tobytes())
    return digest.hexdigest()[:12]


def _by_chain(model: Model, draws: Values, chains: int) -> xr.Dataset:
    """Lay out draws that take turns among the chains as ArviZ expects them, with their labels."""
    arrays = {
        name: values.reshape(-1, chains, *values.shape[1:]).swapaxes(0, 1)
        for name, values in draws.items()
    }
    return labelled_points(model, arrays, DRAW_DIMS)
