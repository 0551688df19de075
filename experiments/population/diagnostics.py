"""The checks that end every fit, whether of a catalog or of one of its realizations."""

import time

import numpy as np
import xarray as xr

from experiments.limits import TIGHTER_CUT
from experiments.models.marginals import spacetime_volume
from experiments.models.priors import Priors
from experiments.population.coverage import DRAWS, uncovered_detections
from experiments.population.error_statistic import error_statistics
from experiments.population.estimate import Multiplicities
from experiments.population.likelihood import Likelihood
from experiments.sampling import Posterior
from experiments.sampling.weights import effective_size, normalised


def diagnose(
    posterior: Posterior,
    rows: np.ndarray,
    volume_times: np.ndarray,
    *,
    priors: Priors,
    likelihood: Likelihood,
    injections: xr.Dataset,
    started: float,
    multiplicities: Multiplicities | None = None,
) -> dict[str, float | str]:
    """Check a posterior, for the variables of a fit's `diagnostics` node.

    Parameters
    ----------
    posterior
        The sampler's weighted points.
    rows
        Those of them that are the equal-weight draws, in random order.
    volume_times
        The sensitive volume-time of each draw.
    priors, likelihood
        Those of the fit.
    injections
        All found injections, whose range the population is compared with.
    started
        The process's CPU time when the fit began.
    multiplicities
        For a resampled catalog, how often it holds each group of the likelihood's rows.
    """
    model = likelihood.model
    of_chains = {}
    if posterior.chain_checks:
        of_chains = posterior.chain_checks._asdict()
        # Several checks use only the first draws, which in a chain are alike.
        order = np.random.default_rng(0).permutation(rows.size)
        rows = rows[order]
        volume_times = volume_times[order]
    unit = posterior.unit[rows]
    draws = priors.points(unit)
    size = likelihood.size
    event_count = size.sample_counts.size
    if multiplicities:
        size = multiplicities.size
        event_count = int(multiplicities.events.sum())
    volumes = spacetime_volume(model, {name: values[:DRAWS] for name, values in draws.items()})
    efficiencies = volume_times[:DRAWS] / volumes / size.analysis_time
    uncovered = uncovered_detections(model, draws, efficiencies, injections)
    at_cut = posterior.evaluation.margin > np.log(TIGHTER_CUT)
    return {
        **error_statistics(likelihood, draws, multiplicities),
        "converged": not posterior.problems,
        "problems": "; ".join(posterior.problems),
        "effective_samples": effective_size(posterior.ln_weights),
        "ln_evidence": posterior.ln_evidence,
        "ln_evidence_error": posterior.ln_evidence_error,
        "pareto_k": posterior.pareto_k,
        "repeat_tension": posterior.repeat_tension,
        "cut_edge_fraction": float(normalised(posterior.ln_weights) @ at_cut),
        "railing": priors.railing(model, unit),
        "uncovered_fraction": float(sum(uncovered.values())),
        "uncovered_edge": max(uncovered, key=uncovered.__getitem__, default=""),
        "event_count": event_count,
        "likelihood_calls": posterior.likelihood_calls,
        "seconds": time.process_time() - started,
        **of_chains,
    }
