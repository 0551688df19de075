"""A population fit: from events and injections to a labelled posterior."""

import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from experiments.catalogs.events import RECORDS
from experiments.errors import InputError, require_at_least, require_at_most
from experiments.labels import flat_values, labelled
from experiments.models.components.base import Values
from experiments.models.model import Model
from experiments.models.priors import Priors
from experiments.population.curves import curve_draws, curve_node, labelled_curves
from experiments.population.cuts import Cut, VarianceCut, margin
from experiments.population.diagnostics import diagnose
from experiments.population.glossary import fit_glossary
from experiments.population.gwpopulation_adapter import GwpopulationLikelihood
from experiments.population.likelihood import Estimate, Likelihood
from experiments.population.predictive import DRAWS, predictive_node
from experiments.population.support import check_support
from experiments.sampling import (
    AdaptiveSampler,
    Checkpoint,
    Evaluation,
    NoSupportError,
    Posterior,
    Sampler,
)
from experiments.sampling.target import passing, take
from experiments.sampling.weights import resample
from experiments.seeding import stream

LIKELIHOODS = ("jax", "gwpopulation")
# Fewer draws cannot give a 90% interval, and more only repeat the sampler's points.
_FEWEST_DRAWS, _MOST_DRAWS = 100, 2 * 10**6


@dataclass(frozen=True)
class FitSettings:
    """Everything but the data that decides a fit's numbers."""

    model: Model
    priors: Priors
    cut: Cut = field(default_factory=VarianceCut)
    sampler: Sampler = field(default_factory=AdaptiveSampler)
    likelihood: str = "jax"
    draws: int = 5000
    seed: int = 0

    def __post_init__(self) -> None:
        if self.likelihood not in LIKELIHOODS:
            raise InputError(f"unknown likelihood {self.likelihood!r}; choose from {LIKELIHOODS}")
        require_at_least("sampler", self, draws=_FEWEST_DRAWS)
        require_at_most("sampler", self, draws=_MOST_DRAWS)
        require_at_least("", self, seed=0)
        _ = self.model.cosmology


@dataclass(frozen=True)
class _CutLikelihood:
    """The sampler's view of a fit."""

    settings: FitSettings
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


def fit_population(
    settings: FitSettings,
    events: xr.Dataset,
    injections: xr.Dataset,
    checkpoint: Checkpoint | None = None,
) -> xr.DataTree:
    """Fit a catalog, for the nodes of `sample_population`, `curves`, `predictive` and `catalog`."""
    tree = sample_population(settings, events, injections, checkpoint)
    model, draws = settings.model, flat_values(tree["posterior"])
    identity = _labelled({"catalog_hash": _catalog_hash(events)}, model)
    tree["diagnostics"] = tree["diagnostics"].to_dataset().merge(identity)
    tree["curves"] = curve_node(model, draws)
    first = {name: values[:DRAWS] for name, values in draws.items()}
    curves = labelled_curves(model, {k: v.T for k, v in curve_draws(model, first)}, "draw")
    rng = stream(settings.seed, "predictive")
    tree["predictive"] = predictive_node(model, draws, events, injections, rng).merge(curves)
    if records := [name for name in RECORDS if name in events]:
        tree["catalog"] = events[["sample_count", *records]]
    return tree


def _catalog_hash(events: xr.Dataset) -> str:
    """Tell catalogs apart by their mass ratios, which every model reads and no cosmology moves."""
    digest = hashlib.sha256(events["sample_count"].values.astype(np.int64).tobytes())
    digest.update(events["mass_ratio"].values.astype(np.float32).tobytes())
    return digest.hexdigest()[:12]


def sample_population(
    settings: FitSettings,
    events: xr.Dataset,
    injections: xr.Dataset,
    checkpoint: Checkpoint | None = None,
) -> xr.DataTree:
    """Fit a catalog, for the nodes `posterior`, `sample_stats` and `diagnostics`."""
    started = time.process_time()
    posterior, likelihood = sample_posterior(settings, events, injections, checkpoint)
    rng = stream(settings.seed, "posterior draws")
    rows = resample(rng, posterior.ln_weights, settings.draws)
    stats = take(posterior.evaluation, rows).stats
    draws = settings.priors.points(posterior.unit[rows])
    volume_times = stats["sensitive_volume_time"]
    draws["rate"] = rng.gamma(events.sizes["event"], size=rows.size) / volume_times
    diagnostics = diagnose(
        posterior,
        rows,
        volume_times,
        priors=settings.priors,
        likelihood=likelihood,
        injections=injections,
        started=started,
    )
    diagnostics["priors"] = settings.priors.as_text()
    nodes: dict[str, Values] = {
        "posterior": draws,
        "sample_stats": stats,
        "diagnostics": diagnostics,
    }
    return xr.DataTree.from_dict(
        {name: _labelled(values, settings.model) for name, values in nodes.items()}
    )


def sample_posterior(
    settings: FitSettings,
    events: xr.Dataset,
    injections: xr.Dataset,
    checkpoint: Checkpoint | None = None,
) -> tuple[Posterior, Likelihood]:
    """Run the sampler, and return its weighted points with the catalog's likelihood."""
    likelihood = Likelihood(settings.model, events, injections)
    check_support(likelihood, settings.priors, events)
    sampled: Callable[[Values], Estimate] = likelihood
    if settings.likelihood == "gwpopulation":
        sampled = GwpopulationLikelihood(settings.model, events, injections)
    target = _CutLikelihood(settings, sampled, events.sizes["event"])
    return _sample(target, checkpoint), likelihood


def _sample(target: _CutLikelihood, checkpoint: Checkpoint | None) -> Posterior:
    settings = target.settings
    try:
        if target.dimensions:
            return settings.sampler.sample(target, stream(settings.seed, "sampler"), checkpoint)
        evaluation = target.evaluate(only := np.empty((1, 0)))
        if not passing(evaluation)[0]:
            raise NoSupportError(evaluation.margin[0], 1)
        return Posterior(only, np.zeros(1), evaluation, evaluation.ln_likelihood[0], 0.0, 1)
    except NoSupportError as error:
        if np.isinf(error.best_margin):
            raise InputError(
                f"none of {error.calls} points in the prior gives every event a density above "
                "zero at once; widen the priors"
            ) from error
        raise InputError(
            f"too few of {error.calls} points in the prior pass {settings.cut}: at best the Monte "
            f"Carlo error is {np.exp(error.best_margin):.3g} times its limit. Use more samples "
            "per event, more injections or a looser cut"
        ) from error


def _labelled(values: Mapping[str, Any], model: Model) -> xr.Dataset:
    """Scalars, or draws as one chain, with their long names and units."""
    first = next(iter(values.values()))
    if not np.ndim(first):
        return labelled(fit_glossary(model), values)
    chains = {name: (("chain", "draw"), draws[None]) for name, draws in values.items()}
    return labelled(fit_glossary(model), chains, chain=[0], draw=np.arange(first.size))
