"""Nested catalogs share their evaluations, and each starts from a smaller one's posterior.

A likelihood call costs in proportion to the catalog, so the search is done where it is cheap. The
thresholds are fitted in stages, each with about twice the events of the last. The first stage is
fitted from the prior. Each later one has a pilot run, which starts from the stage before it.
"""

from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np
import xarray as xr
from scipy.special import ndtr

from experiments.errors import InputError
from experiments.labels import text_of
from experiments.population.estimate import Multiplicities
from experiments.population.likelihood import Likelihood
from experiments.population.posterior import as_posterior, has_points
from experiments.population.resampling.shared_pool import (
    Inference,
    SummingTarget,
    pack_pool,
    unpack_pool,
)
from experiments.population.thresholds.selection import Loudness
from experiments.sampling import Checkpointer, Evaluation, Posterior, Target
from experiments.sampling.importance.pilot_run import narrowing_pilot_run, wide_weights
from experiments.sampling.importance.refine import Refiner
from experiments.sampling.target import allowed_fraction
from experiments.seeding import stream

# A catalog of at most this many events is fitted from the prior.
_SMALL_CATALOG = 64


def plan_stages(loudness: np.ndarray, levels: list[float]) -> list[list[float]]:
    """Sort levels of loudness into stages, from a small catalog to the largest.

    Parameters
    ----------
    loudness
        That of each event.
    levels
        Those at which the catalog is to be fitted.

    Returns
    -------
    list
        The levels of each stage, the loosest first. Where `levels` leave a gap of over a factor of
        2 in the number of events, one is added to bridge it.
    """
    ordered = np.sort(loudness)[::-1]
    stages: list[list[float]] = []
    counts = {level: int(np.sum(loudness > level)) for level in levels}
    most = max(counts.values())
    while True:
        fewest = ceil(most / 2) if most > _SMALL_CATALOG else 0
        stage = sorted(level for level, count in counts.items() if fewest < count <= most)
        if not stage or counts[stage[0]] <= most / 2:
            stage.insert(0, float(np.nextafter(ordered[most - 1], -np.inf)))
        stages.insert(0, stage)
        if not fewest:
            return stages
        most = fewest


def run_stage_pilot(
    inference: Inference,
    levels: tuple[float, ...],
    events: xr.Dataset,
    injections: xr.Dataset,
    loudness: Loudness,
    wider: xr.Dataset,
    checkpoint: Checkpointer | None = None,
) -> xr.Dataset:
    """Evaluate points that cover the posterior at each level of a stage.

    Parameters
    ----------
    inference
        The model, the priors and the cut.
    levels
        The levels, the loosest first.
    events, injections, loudness
        What passes the loosest, and the loudness of those rows.
    wider
        The pilot run of the stage before or, after the first stage, its `sample_posterior`.
    checkpoint
        Where to save the state, and where to resume from.

    Returns
    -------
    xarray.Dataset
        The points, with ln L and the cut's margin at each level as `members`.

    Raises
    ------
    InputError
        If the first stage found no posterior.
    """
    start = _start(wider)
    groups = np.searchsorted(levels, loudness.injections) - 1
    likelihood = Likelihood(inference.model, events, injections, groups, len(levels))
    catalogs = [
        Multiplicities(
            (loudness.events > level).astype(int),
            (np.arange(len(levels)) >= index).astype(int),
            likelihood.size,
        )
        for index, level in enumerate(levels)
    ]
    target = SummingTarget(inference, likelihood, catalogs[0])
    members = [partial(inference.evaluation, catalog) for catalog in catalogs]
    rng = stream(inference.seed, "stage pilot run", loudness.events.size)
    pool = narrowing_pilot_run(target, members, *start, rng, checkpoint)
    values = np.array([member(pool.batch.evaluation)[:2] for member in members])
    brief = pool.with_evaluation(pool.batch.evaluation._replace(stats={}))
    return pack_pool(brief, allowed_fraction(target, rng), members=values)


def _start(wider: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    if "members" in wider:
        batch = unpack_pool(wider)[0].batch
        return ndtr(batch.points), wide_weights(batch)
    if not has_points(wider):
        raise InputError(f"even the loudest events alone: {text_of(wider, 'problems')}")
    posterior = as_posterior(wider)
    return posterior.unit, posterior.ln_weights


@dataclass(frozen=True, eq=False)
class FromPilotRun:
    """A `Sampler` for one of the catalogs of a stage.

    Attributes
    ----------
    refiner
        The sampler's settings.
    pilot
        The result of `run_stage_pilot`.
    member
        The position of the catalog's level in the stage.
    """

    refiner: Refiner
    pilot: xr.Dataset
    member: int

    def sample(
        self, target: Target, rng: np.random.Generator, checkpoint: Checkpointer | None = None
    ) -> Posterior:
        """See `Sampler`."""
        pool, fraction = unpack_pool(self.pilot)
        ln_likelihood, margin = self.pilot["members"].values[self.member]
        own = pool.with_evaluation(Evaluation(ln_likelihood, margin, {}))
        return self.refiner.sample(target, own, fraction, rng, checkpoint)
