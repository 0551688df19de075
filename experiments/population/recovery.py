"""Whether fits of simulated catalogs recover their true populations."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from experiments.labels import Glossary, flat_values, labelled, stacked
from experiments.models.model import Model
from experiments.population.cuts import Cut
from experiments.population.glossary import fit_glossary
from experiments.population.likelihood import Likelihood
from experiments.population.settings import FitSettings
from experiments.population.summary import summarise_posterior

#: A P-P test passes where both of its p-values are above this.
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

    `excess` is the error as a multiple of the cut's limit. The other two are what it would be
    with only the error of the events' samples, or only that of the injections.
    """

    variance: float
    excess: float
    excess_events: float
    excess_selection: float


def error_at_truth(
    model: Model, truth: Mapping[str, float], cut: Cut, events: xr.Dataset, injections: xr.Dataset
) -> TruthError:
    """How far the true population of a mock catalog is from failing the cut."""
    # Twice, since a single point would compile a kernel of its own.
    estimate = Likelihood(model, events, injections)({k: np.full(2, v) for k, v in truth.items()})
    zero, endless = np.zeros(2), np.full(2, np.inf)
    parts = (
        estimate,
        estimate._replace(variance_selection=zero, effective_samples_selection=endless),
        estimate._replace(variance_events=zero, effective_samples_events=endless),
    )
    excesses = (float(cut.excess(part, events.sizes["event"])[0]) for part in parts)
    return TruthError(float(estimate.variance[0]), *excesses)


def joint_credible_level(posterior: Mapping[str, Any], truth: Mapping[str, float]) -> float:
    """The share of draws nearer the centre than the truth, with each marginal made normal."""
    from scipy import stats  # slow to import, and a finished run never needs it

    free = [name for name in truth if np.ptp(np.asarray(posterior[name]))]
    draws = np.column_stack([np.append(truth[name], posterior[name]) for name in free])
    scores = stats.norm.ppf(stats.rankdata(draws, axis=0) / (len(draws) + 1))
    precision = np.linalg.pinv(np.atleast_2d(np.cov(scores.T)))
    distances = np.sum(scores @ precision * scores, axis=1)
    return float(np.mean(distances[1:] < distances[0]))


def pp_p_values(ranks: np.ndarray) -> tuple[np.ndarray, float, float]:
    """For (parameter, trial) ranks: that each row is uniform, that all are, and that 90% cover."""
    from scipy import stats

    each = stats.kstest(ranks, "uniform", axis=1).pvalue
    # The ranks of one trial are correlated, so coverage is averaged per trial first.
    covered = np.mean(np.abs(ranks - 0.5) < 0.45, axis=0)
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
    truth: Mapping[str, Any],
) -> xr.DataTree:
    """Summarise one fit of a calibration, with the node `truth` that `calibration_tree` needs."""
    tree = summarise_posterior(settings, weighted, events, injections)
    # The truths fill the prior, so some posteriors must lie at its ends.
    del tree["diagnostics"]["railing"]
    error = error_at_truth(settings.model, truth, settings.cut, events, injections)
    values = {**truth, "variance": error.variance, "passes_cut": error.excess < 1}
    tree["truth"] = labelled({**fit_glossary(settings.model), **_TRUTH_GLOSSARY}, values)
    return tree


def calibration_tree(
    free: Sequence[str], pe_method: str, events: int, fits: Sequence[xr.DataTree]
) -> xr.DataTree:
    """The P-P test of fits that each have a `truth` node. Every one counts, converged or not."""
    along = "catalog", np.arange(len(fits))
    nodes, ranks = stacked(fits, along), {}
    draws, truths = nodes["posterior"], flat_values(nodes["truth"])
    for name in free:
        ranks[name] = np.mean(draws[name].values[:, 0] < truths[name][:, None], axis=1)
    table = np.array(list(ranks.values()))
    each, uniform, coverage = pp_p_values(table)
    glossary = {name: f"posterior probability below the true {name}" for name in ranks}
    nodes["ranks"] = labelled(
        glossary, {k: ("catalog", v) for k, v in ranks.items()}, catalog=along
    )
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
        "coverage": np.mean(np.abs(table - 0.5) < 0.45),
        "passed": not failed and min(uniform, coverage) > LEAST_P_VALUE,
        "cut_catalogs": int(np.sum(~truths["passes_cut"])),
    }
    nodes["summary"] = labelled(_GLOSSARY, variables, parameter=np.array(free, object))
    return xr.DataTree.from_dict(nodes)
