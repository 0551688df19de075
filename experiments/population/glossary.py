"""What the variables of a fit's result mean."""

import numpy as np
import xarray as xr

from experiments.labels import Glossary, labelled
from experiments.models.components.base import Values
from experiments.models.model import Model

GLOSSARY: Glossary = {
    "rate": ("merger rate density at z = 0", "Gpc-3 yr-1"),
    "ln_likelihood": "log likelihood, marginalised over the rate",
    "variance": "Monte Carlo variance of ln_likelihood",
    "variance_events": "variance from the events' samples",
    "variance_selection": "variance from the injections",
    "variance_shared": "variance of ln_likelihood, given that copies of a row share its error",
    "effective_samples_events": "fewest effective samples of any event",
    "effective_samples_selection": "effective number of found injections",
    "sensitive_volume_time": ("expected detections per unit rate at z = 0", "Gpc3 yr"),
    "converged": "whether the sampler passed its own checks",
    "problems": "why the sampler has not converged",
    "effective_samples": "effective number of posterior samples",
    "ln_evidence": "log evidence",
    "ln_evidence_error": "standard error of ln_evidence",
    "chains": "Markov chains",
    "r_hat": "largest nested R-hat of the curves",
    "divergences": "trajectories whose integration broke down",
    "pareto_k": "tail shape of the importance weights",
    "repeat_tension": "largest difference between independent repeats, in standard errors",
    "cut_edge_fraction": "share of the posterior that a 10% tighter cut would remove",
    "uncovered_fraction": "detections expected beyond the injections' range, over those within",
    "uncovered_edge": "where most of uncovered_fraction lies",
    "catalog_hash": "equal for fits of the same events' samples",
    "ln_evidence_looser": "log evidence under a cut that allows 4 times the Monte Carlo error",
    "ln_evidence_looser_error": "standard error of ln_evidence_looser",
    "railing": "ends of the prior at which the posterior piles up",
    "components": "the kinds and settings of the model's components, as JSON",
    "priors": "the priors, as a file of bilby's",
    "error_statistic": ("information lost to Monte Carlo error, E", "bit"),
    "error_events": ("part of E from the variance of the events' samples", "bit"),
    "error_selection": ("part of E from the variance of the injections", "bit"),
    "error_accuracy": ("part of E from bias", "bit"),
    "error_statistic_shared": ("E, given that copies of a row share its error", "bit"),
    "likelihood_calls": "hyperparameter points evaluated",
    "seconds": ("CPU time of the fit", "s"),
    "event_count": "events in the catalog, copies included",
    "total_generated": "injections made, found or not",
    "analysis_time": ("observing time", "yr"),
    "reweighted": "whether the common draws served, without draws of the realization's own",
}


def fit_glossary(model: Model) -> Glossary:
    """Give the long names and units of a model's parameters, their statistics and diagnostics."""
    return {**GLOSSARY, **{name: (p.long_name, p.units) for name, p in model.parameters.items()}}


def labelled_points(model: Model, values: Values, dims: tuple[str, ...] = ()) -> xr.Dataset:
    """Label one or many points of a model, and any statistics of them that the glossary has.

    Parameters
    ----------
    model
        The model whose hyperparameters are among the values.
    values
        By name, an array over `dims` and then over an array parameter's own axes.
    dims
        The dimensions over which the points lie. There are none for a single point.

    Returns
    -------
    xarray.Dataset
        An array parameter is one variable, with its own named dimensions last. Every dimension
        has its indices as its coordinate.
    """
    parameters = model.parameters
    variables = {}
    for name, array in values.items():
        own_dims = parameters[name].dims if name in parameters else ()
        variables[name] = (*dims, *own_dims), np.asarray(array)
    node = labelled(fit_glossary(model), variables)
    return node.assign_coords({dim: np.arange(size) for dim, size in node.sizes.items()})
