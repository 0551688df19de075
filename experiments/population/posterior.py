"""The first half of a fit: sampling the posterior, for weighted points on the unit cube."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr

from experiments.errors import InputError
from experiments.labels import text_of
from experiments.models.components.base import Values
from experiments.population.approximation import ApproximateLikelihood
from experiments.population.chains import ChainTarget
from experiments.population.cuts import margin
from experiments.population.estimate import Estimate
from experiments.population.gwpopulation_adapter import GwpopulationLikelihood
from experiments.population.likelihood import Likelihood
from experiments.population.settings import SamplingSettings
from experiments.population.support import check_support
from experiments.sampling import (
    Checkpointer,
    Evaluation,
    GradientSampler,
    NoSupportError,
    Posterior,
    Target,
)
from experiments.sampling.target import ChainChecks, passing
from experiments.seeding import stream

_SCALARS = ("ln_evidence", "ln_evidence_error", "likelihood_calls", "pareto_k", "repeat_tension")


@dataclass(frozen=True)
class _PopulationTarget:
    """A fit as a sampler sees it: a likelihood and a cut on the unit cube."""

    settings: SamplingSettings
    likelihood: Callable[[Values], Estimate]
    event_count: int

    @property
    def dimensions(self) -> int:
        return self.settings.priors.dimensions

    def allows(self, unit: np.ndarray) -> np.ndarray:
        return self.settings.model.allows(self.settings.priors.points(unit))

    def evaluate(self, unit: np.ndarray) -> Evaluation:
        estimate = self.likelihood(self.settings.priors.points(unit))
        stats = estimate._asdict() | {"variance": estimate.variance}
        return Evaluation(
            estimate.ln_likelihood, margin(self.settings.cut, estimate, self.event_count), stats
        )


def sample_posterior(
    settings: SamplingSettings,
    events: xr.Dataset,
    injections: xr.Dataset,
    checkpoint: Checkpointer | None = None,
    *,
    likelihood: Likelihood | None = None,
) -> xr.Dataset:
    """Run the sampler on a catalog.

    Parameters
    ----------
    settings
        The model, priors, cut and sampler.
    events, injections
        The events' posterior samples, and the found injections.
    checkpoint
        Where a long run keeps its state, so that another process can continue it.
    likelihood
        The `Likelihood` of this model and catalog, if the caller has already built it.

    Returns
    -------
    xarray.Dataset
        The weighted points, ln Z and the sampler's `problems`, which `as_posterior` reads back.
        If too few points pass the cut, it holds only `problems`, which says so; see `has_points`.

    Raises
    ------
    InputError
        If an event, or every injection, has zero density throughout the prior.
    """
    started = time.process_time()
    chains = settings.sampler.chains if isinstance(settings.sampler, GradientSampler) else None
    if likelihood is None or chains:
        likelihood = Likelihood(settings.model, events, injections, batch=chains)
    check_support(likelihood, settings.priors, events)
    sampled: Callable[[Values], Estimate] = likelihood
    if settings.likelihood == "gwpopulation":
        sampled = GwpopulationLikelihood(settings.model, events, injections)
    target: Target = _PopulationTarget(settings, sampled, events.sizes["event"])
    if chains and target.dimensions:
        fit = settings.model, settings.priors, settings.cut
        approximation = ApproximateLikelihood.of(*fit, events, injections)
        target = ChainTarget(target, approximation, lambda at: at.stats["sensitive_volume_time"])
    try:
        posterior = _sample(settings, target, checkpoint)
    except NoSupportError as error:
        # A cut out of reach is a finding for some studies, so the caller decides if it is an error.
        return xr.Dataset({"problems": _why_no_points(settings, error)})
    return _as_dataset(posterior).assign(seconds=time.process_time() - started)


def _sample(
    settings: SamplingSettings, target: Target, checkpoint: Checkpointer | None
) -> Posterior:
    if target.dimensions:
        return settings.sampler.sample(target, stream(settings.seed, "sampler"), checkpoint)
    # With every parameter fixed, the posterior is one point and Z is the likelihood there.
    point = np.empty((1, 0))
    evaluation = target.evaluate(point)
    if not passing(evaluation)[0]:
        raise NoSupportError(evaluation.margin[0], 1)
    return Posterior(point, np.zeros(1), evaluation, evaluation.ln_likelihood[0], 0.0, 1)


def _why_no_points(settings: SamplingSettings, error: NoSupportError) -> str:
    if np.isinf(error.best_margin):
        return (
            f"none of {error.calls} points in the prior gives every event a density above "
            "zero at once; widen the priors"
        )
    return (
        f"too few of {error.calls} points in the prior pass {settings.cut}: at best the Monte "
        f"Carlo error is {np.exp(error.best_margin):.3g} times its limit. Use more samples "
        "per event, more injections or a looser cut"
    )


def _as_dataset(posterior: Posterior) -> xr.Dataset:
    """Pack the points whose weight is above zero. Few arrays are quicker to store than many."""
    kept = posterior.ln_weights > -np.inf
    evaluation = posterior.evaluation
    stats = np.array([values[kept] for values in evaluation.stats.values()])
    return xr.Dataset(
        {
            "unit": (("point", "coordinate"), posterior.unit[kept]),
            "ln_weight": ("point", posterior.ln_weights[kept]),
            "margin": ("point", evaluation.margin[kept]),
            "stats": (("statistic", "point"), stats, {"names": list(evaluation.stats)}),
            "problems": "; ".join(posterior.problems),
            **{name: getattr(posterior, name) for name in _SCALARS},
            **(posterior.chain_checks._asdict() if posterior.chain_checks else {}),
        }
    )


def has_points(weighted: xr.Dataset) -> bool:
    """Whether `sample_posterior` found enough points that pass the cut to return any."""
    return "ln_weight" in weighted


def as_posterior(weighted: xr.Dataset) -> Posterior:
    """Read the sampler's result back from what `sample_posterior` returned.

    Raises
    ------
    InputError
        If the sampler found too few points that pass the cut.
    """
    problems = text_of(weighted, "problems")
    if not has_points(weighted):
        raise InputError(problems)
    stats = dict(zip(weighted["stats"].attrs["names"], weighted["stats"].values, strict=True))
    chain_checks = None
    if "chains" in weighted:
        chain_checks = ChainChecks(*(weighted[name].values.item() for name in ChainChecks._fields))
    return Posterior(
        chain_checks=chain_checks,
        unit=weighted["unit"].values,
        ln_weights=weighted["ln_weight"].values,
        evaluation=Evaluation(stats["ln_likelihood"], weighted["margin"].values, stats),
        problems=(problems,) if problems else (),
        **{name: weighted[name].values.item() for name in _SCALARS},
    )
