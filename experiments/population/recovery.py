"""Whether fits of simulated catalogs recover their true populations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from experiments.labels import DRAW_DIMS, Glossary, labelled, split_arrays, stacked
from experiments.models.components.base import Values
from experiments.models.model import Model
from experiments.population.cuts import Cut
from experiments.population.glossary import labelled_points
from experiments.population.likelihood import Likelihood
from experiments.population.settings import FitSettings
from experiments.population.summary import summarise_posterior

#: A P-P test passes where both of its p-values are above this. A correct analysis then fails about
#: one test in fifty.
LEAST_P_VALUE = 0.01

_GLOSSARY: Glossary = {
    "catalogs": "catalogs simulated and fitted",
    "events_per_catalog": "events in each",
    "pe_method": "how the events' samples were made",
    "converged": "whether every fit passed its checks",
    "unconverged": "fits that failed their checks",
    "p_value": "Kolmogorov-Smirnov p-value of the parameter's ranks being uniform",
    "p_value_ranks": "the parameters' p-values, combined by Fisher's method",
    "p_value_coverage": "p-value of the 90% intervals holding the truth nine times in ten",
    "coverage": "share of the 90% intervals that hold the truth",
    "passed": "whether every fit converged, and both p-values are above 0.01",
    "cut_catalogs": "catalogs whose true population fails the Monte Carlo cut",
}


_TRUTH_GLOSSARY: Glossary = {
    "variance": "Monte Carlo variance of ln L at the true population",
    "passes_cut": "whether the true population passes the Monte Carlo cut",
}


class TruthError(NamedTuple):
    """The Monte Carlo error at a true population.

    Attributes
    ----------
    variance
        The variance of ln L there.
    excess
        The error as a multiple of the cut's limit.
    excess_events, excess_selection
        What that would be with only the error of the events' samples, or of the injections.
    """

    variance: float
    excess: float
    excess_events: float
    excess_selection: float


def error_at_truth(
    model: Model, truth: Values, cut: Cut, events: xr.Dataset, injections: xr.Dataset
) -> TruthError:
    """Find how far the true population of a mock catalog is from failing the cut.

    Parameters
    ----------
    model, truth
        The model that was simulated, and its hyperparameters.
    cut
        The limit on Monte Carlo error.
    events, injections
        The mock catalog.
    """
    # Twice, since a single point would compile a kernel of its own.
    twice = model.from_table(np.repeat(model.as_table(truth), 2, axis=0))
    estimate = Likelihood(model, events, injections)(twice)
    zero = np.zeros(2)
    infinite = np.full(2, np.inf)
    parts = (
        estimate,
        estimate._replace(variance_selection=zero, effective_samples_selection=infinite),
        estimate._replace(variance_events=zero, effective_samples_events=infinite),
    )
    excesses = (float(cut.excess(part, events.sizes["event"])[0]) for part in parts)
    return TruthError(float(estimate.variance[0]), *excesses)


def joint_credible_level(posterior: Values, truth: Values) -> float:
    """Find the credible level at which a posterior first holds the truth, in all dimensions.

    Each marginal is made normal through its ranks. The level is then the share of the draws that
    have a smaller Mahalanobis distance from the centre than the truth has.

    Parameters
    ----------
    posterior
        Equal-weight draws of each parameter, along a first axis.
    truth
        The true values of the parameters to include. Fixed ones are left out.
    """
    from scipy import stats  # slow to import, and a finished run never needs it

    blocks = []
    for name, value in truth.items():
        draws = np.reshape(np.asarray(posterior[name]), (-1, np.size(value)))
        blocks.append(np.vstack([np.ravel(value), draws]))
    table = np.hstack(blocks)
    table = table[:, np.ptp(table[1:], axis=0) > 0]
    scores = stats.norm.ppf(stats.rankdata(table, axis=0) / (len(table) + 1))
    precision = np.linalg.pinv(np.atleast_2d(np.cov(scores.T)))
    distances = np.sum(scores @ precision * scores, axis=1)
    return float(np.mean(distances[1:] < distances[0]))


def _within_90_percent(ranks: np.ndarray) -> np.ndarray:
    return np.abs(ranks - 0.5) < 0.45


def pp_p_values(ranks: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Test whether the ranks of true values in their posteriors are uniform, as they should be.

    Parameters
    ----------
    ranks
        The posterior probability below the truth, shaped (parameter, trial).

    Returns
    -------
    each
        The Kolmogorov-Smirnov p-value of each parameter.
    combined
        Those, combined by Fisher's method.
    coverage
        The p-value of the 90% intervals holding the truth nine times in ten.
    """
    from scipy import stats

    each = stats.kstest(ranks, "uniform", axis=1).pvalue
    # The ranks of one trial are correlated, so coverage is averaged per trial first.
    covered = np.mean(_within_90_percent(ranks), axis=0)
    if np.ptp(covered):
        coverage = stats.ttest_1samp(covered, 0.9).pvalue
    else:
        coverage = stats.binomtest(round(covered.sum()), covered.size, 0.9).pvalue
    return each, float(stats.combine_pvalues(each).pvalue), float(coverage)


def calibration_fit(
    settings: FitSettings,
    weighted: xr.Dataset,
    events: xr.Dataset,
    injections: xr.Dataset,
    truth: Values,
) -> xr.DataTree:
    """Summarise one of a calibration's fits, with the node `truth` that `calibration_tree` needs.

    Parameters
    ----------
    settings, weighted, events, injections
        As for `summarise_posterior`.
    truth
        The hyperparameters from which the catalog was drawn.
    """
    tree = summarise_posterior(settings, weighted, events, injections)
    # The truths fill the prior, so some posteriors must lie at its ends.
    del tree["diagnostics"]["railing"]
    error = error_at_truth(settings.model, truth, settings.cut, events, injections)
    checks = labelled(_TRUTH_GLOSSARY, {"variance": error.variance, "passes_cut": error.excess < 1})
    tree["truth"] = labelled_points(settings.model, truth).assign(checks)
    return tree


def calibration_tree(
    free: Sequence[str], pe_method: str, events: int, fits: Sequence[xr.DataTree]
) -> xr.DataTree:
    """Make the P-P test of many fits. Every one counts, whether it converged or not.

    Parameters
    ----------
    free
        The hyperparameters that were drawn from the prior. Each element of an array is tested.
    pe_method, events
        How the events' samples were made, and the size of each catalog, for the record.
    fits
        The results of `calibration_fit`.

    Returns
    -------
    xarray.DataTree
        The fits' nodes along `catalog`, with `ranks` and `summary`.
    """
    nodes = stacked(fits, ("catalog", np.arange(len(fits))))
    below = nodes["posterior"][list(free)] < nodes["truth"][list(free)]
    ranks = below.mean(DRAW_DIMS)
    for name in free:
        long_name = f"posterior probability below the true {name}"
        ranks[name].attrs = {"long_name": long_name, "units": "1"}
    nodes["ranks"] = ranks
    scalars = split_arrays(ranks, ["catalog"])
    table = np.array([variable.values for variable in scalars.values()])
    each, uniform, coverage = pp_p_values(table)
    failed = int((~nodes["diagnostics"]["converged"]).sum())
    variables = {
        "catalogs": len(fits),
        "events_per_catalog": events,
        "pe_method": pe_method,
        "converged": not failed,
        "unconverged": failed,
        "p_value": ("parameter", each),
        "p_value_ranks": uniform,
        "p_value_coverage": coverage,
        "coverage": np.mean(_within_90_percent(table)),
        "passed": not failed and min(uniform, coverage) > LEAST_P_VALUE,
        "cut_catalogs": int((~nodes["truth"]["passes_cut"]).sum()),
    }
    nodes["summary"] = labelled(_GLOSSARY, variables, parameter=np.array(list(scalars), object))
    return xr.DataTree.from_dict(nodes)
