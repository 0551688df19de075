"""The posterior of one resampled catalog, from the shared evaluations and a few of its own."""

import time
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from scipy.special import gammaincinv, ndtr

from experiments.errors import InputError
from experiments.population.approximation import ApproximateLikelihood
from experiments.population.chains import ChainTarget
from experiments.population.curves import quantile_curves
from experiments.population.diagnostics import diagnose
from experiments.population.estimate import (
    CatalogSize,
    GroupSums,
    Multiplicities,
    combine,
    shared_variance,
)
from experiments.population.likelihood import Likelihood
from experiments.population.resampling.realizations import Realization
from experiments.population.resampling.shared_pool import (
    Inference,
    SummingTarget,
    unpack_batch,
    unpack_pool,
)
from experiments.sampling import (
    Checkpointer,
    Evaluation,
    GradientSampler,
    NoSupportError,
    Posterior,
)
from experiments.sampling.importance.pool import PooledDraws
from experiments.sampling.importance.refine import Refiner
from experiments.sampling.target import Fraction, take
from experiments.sampling.weights import (
    coupled_resample,
    effective_size,
    normalised,
    thinned_chains,
)
from experiments.seeding import stream

#: The diagnostics that are text, and so are attributes of a packed refit.
TEXTS = ("problems", "railing", "uncovered_edge")


@dataclass(frozen=True)
class Refit:
    """One realization, and how far to sample it.

    Attributes
    ----------
    inference
        The model, the priors and the cut.
    realization
        The resampled catalog.
    refiner
        The sampler. A `GradientSampler` starts from the original fit, and needs no pilot run.
    draws
        The number of equal-weight draws to keep.
    """

    inference: Inference
    realization: Realization
    refiner: Refiner | GradientSampler
    draws: int


def refit_catalog(
    refit: Refit,
    events: xr.Dataset,
    injections: xr.Dataset,
    segments: xr.Dataset,
    pilot: xr.Dataset,
    common: xr.Dataset | None = None,
    checkpoint: Checkpointer | None = None,
) -> xr.Dataset:
    """Fit one realization of a catalog.

    Parameters
    ----------
    refit
        The realization and the sampler.
    events, injections, segments
        The original catalog, and its timeline from `segment_catalog`.
    pilot
        The result of `run_pilot` or, for a `GradientSampler`, the original's `sample_posterior`.
    common
        For a jackknife, the result of `draw_common`. Those draws are reweighted where they pass
        every check, and the result also holds the shift of each posterior mean.
    checkpoint
        Where to save the state, and where to resume from.

    Returns
    -------
    xarray.Dataset
        A few packed arrays, which are quicker to store than many, and whose rows the attributes
        name. It holds only the attribute `problems` if no point passes the cut.

    Raises
    ------
    InputError
        If the realization has no event, or no found injection.
    """
    started = time.process_time()
    inference = refit.inference
    realization = refit.realization
    whole = catalog = realization.multiplicities(segments, CatalogSize.of(events, injections))
    if not catalog.events.any():
        raise InputError(f"realization {realization.index} holds no event, so it has no posterior")
    sampler = refit.refiner
    batch = sampler.chains if isinstance(sampler, GradientSampler) else None
    target = _own_target(inference, events, injections, segments, catalog, batch)
    rng = stream(inference.seed, f"{realization.method} refit", realization.index)
    reweighted = False
    try:
        if isinstance(sampler, GradientSampler):
            smooth = _chain_target(target, events, injections, segments, catalog)
            posterior = sampler.sample(smooth, rng, checkpoint, start=pilot["unit"].values)
        else:
            pool, fraction = unpack_pool(pilot)
            pool = pool.with_evaluation(inference.evaluation(catalog, pool.batch.evaluation))
            shared = None
            if common is not None:
                shared = _reweighted(inference, sampler, catalog, common, pool, fraction)
            reweighted = shared is not None
            posterior = shared or sampler.sample(target, pool, fraction, rng, checkpoint)
    except NoSupportError as error:
        return xr.Dataset(attrs={"problems": str(error)})
    if reweighted:
        # All such realizations share their random numbers, which cancels noise from their shifts.
        rng = stream(inference.seed, f"{realization.method} refit")
    else:
        catalog = target.multiplicities

    if posterior.chain_checks:
        rows = thinned_chains(len(posterior.unit), posterior.chain_checks.chains, refit.draws)
        rows = rng.permutation(rows)[: refit.draws]
        quantiles = rng.random(rows.size)
    else:
        rows, quantiles = coupled_resample(rng, posterior.ln_weights, refit.draws)
    sums = GroupSums(**take(posterior.evaluation, rows).stats)
    estimate = combine(sums, catalog.size, catalog.events, catalog.injections)
    draws = inference.priors.points(posterior.unit[rows])
    draws["rate"] = gammaincinv(catalog.events.sum(), quantiles) / estimate.sensitive_volume_time
    stats = estimate._asdict() | {
        "variance": estimate.variance,
        "variance_shared": shared_variance(sums, catalog.size, catalog.events, catalog.injections),
    }
    table = inference.model.as_table(draws)
    packed = xr.Dataset(
        {
            "draws": (("variable", "draw"), np.array([*table.T, draws["rate"], *stats.values()])),
            "curves": (
                ("quantile", "node"),
                np.hstack(list(quantile_curves(inference.model, draws).values())),
            ),
        }
    )
    if common is not None:
        shifts = _shifts(inference, posterior, catalog, common, events, injections, reweighted)
        packed["shifts"] = (("moment", "parameter"), shifts)
    found = diagnose(
        posterior,
        rows,
        estimate.sensitive_volume_time,
        priors=inference.priors,
        likelihood=target.likelihood,
        injections=injections,
        started=started,
        multiplicities=target.multiplicities,
    )
    del found["repeat_tension"]
    texts = {name: found.pop(name) for name in TEXTS}
    numbers = found | {
        "total_generated": whole.size.total_generated,
        "analysis_time": whole.size.analysis_time,
        "reweighted": reweighted,
    }
    packed["diagnostics"] = ("number", np.array(list(numbers.values()), float))
    names = {
        "posterior": [*inference.model.labels, "rate"],
        "sample_stats": list(stats),
        "diagnostics": list(numbers),
    }
    return packed.assign_attrs(names | texts)


def _reweighted(
    inference: Inference,
    refiner: Refiner,
    catalog: Multiplicities,
    common: xr.Dataset,
    pool: PooledDraws,
    fraction: Fraction,
) -> Posterior | None:
    """The common draws as this catalog's posterior, if they pass every check for it."""
    batch = unpack_batch(common)
    own = inference.evaluation(catalog, batch.evaluation)
    batch = replace(batch, evaluation=own._replace(stats=batch.evaluation.stats))
    if not effective_size(batch.ln_weights()):
        return None
    pooled = replace(pool.batch.extended(batch), ln_intensity=common["ln_pooled_intensity"].values)
    posterior = refiner.checked_posterior(batch, pooled.ln_weights(), fraction, calls=0)
    return None if posterior.problems else posterior


def _own_target(
    inference: Inference,
    events: xr.Dataset,
    injections: xr.Dataset,
    segments: xr.Dataset,
    catalog: Multiplicities,
    batch: int | None,
) -> SummingTarget:
    """The likelihood of only the rows that were drawn, with injections grouped by their counts."""
    kept = catalog.events > 0
    events = events.isel(event=kept, sample=np.repeat(kept, catalog.size.sample_counts))
    per_injection = catalog.injections[segments["injection_segment"].values]
    if not per_injection.any():
        raise InputError("a realization holds no found injection; use more injections")
    needed = [name for name in (*inference.model.columns, "prior", "weight") if name in injections]
    injections = injections[needed].isel(injection=per_injection > 0)
    counts, groups = np.unique(per_injection[per_injection > 0], return_inverse=True)
    size = replace(catalog.size, sample_counts=catalog.size.sample_counts[kept])
    likelihood = Likelihood(inference.model, events, injections, groups, batch=batch)
    return SummingTarget(inference, likelihood, Multiplicities(catalog.events[kept], counts, size))


def _chain_target(
    target: SummingTarget,
    events: xr.Dataset,
    injections: xr.Dataset,
    segments: xr.Dataset,
    catalog: Multiplicities,
) -> ChainTarget:
    """Add the gradients. They take the whole catalog, so that all refits share compiled code."""
    inference = target.inference
    groups = segments["injection_segment"].values, catalog.injections.size
    fit = inference.model, inference.priors, inference.cut
    approximation = ApproximateLikelihood.of(*fit, events, injections, *groups).resampled(catalog)
    own = target.multiplicities

    def volume_times(evaluation: Evaluation) -> np.ndarray:
        sums = GroupSums(**evaluation.stats)
        return combine(sums, own.size, own.events, own.injections).sensitive_volume_time

    return ChainTarget(target, approximation, volume_times)


def _shifts(
    inference: Inference,
    posterior: Posterior,
    catalog: Multiplicities,
    common: xr.Dataset,
    events: xr.Dataset,
    injections: xr.Dataset,
    same_draws: bool,
) -> np.ndarray:
    """How far each posterior mean lies from the original's, and the standard error of that."""

    def mean(
        unit: np.ndarray, ln_weights: np.ndarray, sums: dict, catalog: Multiplicities
    ) -> tuple:
        """The means, and each draw's part in their error."""
        weights = normalised(ln_weights)[:, None]
        estimate = combine(GroupSums(**sums), catalog.size, catalog.events, catalog.injections)
        volumes = np.where(weights[:, 0] > 0, estimate.sensitive_volume_time, 1)
        table = inference.model.as_table(inference.priors.points(unit))
        values = np.column_stack([table, catalog.events.sum() / volumes])
        return (means := np.sum(weights * values, axis=0)), weights * (values - means)

    batch = unpack_batch(common)
    stats = batch.evaluation.stats
    size = CatalogSize.of(events, injections)
    once = Multiplicities.once(size, stats["injection_sums"].shape[1])
    before, old = mean(ndtr(batch.points), batch.ln_weights(), stats, once)
    after, new = mean(posterior.unit, posterior.ln_weights, posterior.evaluation.stats, catalog)
    errors = new - old if same_draws else np.vstack([new, old])
    return np.array([after - before, np.linalg.norm(errors, axis=0)])
