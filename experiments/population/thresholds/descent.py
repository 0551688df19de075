"""Nested catalogs share their evaluations, and each starts from a smaller one's posterior.

A likelihood call costs in proportion to the catalog, so the search is done where it is cheap.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr
from scipy.special import ndtr

from experiments.errors import InputError
from experiments.labels import flat_values, text_of
from experiments.population.estimate import Multiplicities
from experiments.population.likelihood import Likelihood
from experiments.population.resampling.shared_pool import (
    Inference,
    SummingTarget,
    pack_pool,
    unpack_pool,
)
from experiments.sampling import Checkpointer, Evaluation, Posterior, Target
from experiments.sampling.importance.pilot_run import narrowing_pilot_run, wide_weights
from experiments.sampling.importance.refine import Refiner
from experiments.sampling.target import allowed_fraction
from experiments.seeding import stream


def run_stage_pilot(
    inference: Inference,
    levels: tuple[float, ...],
    tables: tuple[xr.Dataset, xr.Dataset],
    loudness: tuple[np.ndarray, np.ndarray],
    wider: xr.Dataset | xr.DataTree,
    checkpoint: Checkpointer | None = None,
) -> xr.Dataset:
    """Points that cover the posterior at each level, with their likelihood at each.

    The tables hold what passes the first level. `wider` is the last rung's survey, or a fit.
    """
    groups = np.searchsorted(levels, loudness[1]) - 1
    likelihood = Likelihood(inference.model, *tables, groups, len(levels))
    catalogs = [
        Multiplicities(
            1 * (loudness[0] > level), 1 * (np.arange(len(levels)) >= index), likelihood.size
        )
        for index, level in enumerate(levels)
    ]
    target = SummingTarget(inference, likelihood, catalogs[0])
    members = [partial(inference.evaluation, copies) for copies in catalogs]
    rng = stream(inference.seed, "descent", loudness[0].size)
    pool = narrowing_pilot_run(target, members, *_start(inference, wider), rng, checkpoint)
    views = np.array([member(pool.batch.evaluation)[:2] for member in members])
    brief = pool.with_evaluation(pool.batch.evaluation._replace(stats={}))
    return pack_pool(brief, allowed_fraction(target, rng), views=views)


def _start(inference: Inference, wider: xr.Dataset | xr.DataTree) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(wider, xr.Dataset):
        batch = unpack_pool(wider)[0].batch
        return ndtr(batch.points), wide_weights(batch)
    if "posterior" not in wider.children:
        raise InputError(f"even the loudest events alone: {text_of(wider, 'diagnostics/problems')}")
    unit = inference.priors.unit(flat_values(wider["posterior"]))
    return unit, np.zeros(len(unit))


@dataclass(frozen=True, eq=False)
class FromPilotRun:
    """A sampler for the catalog that was one `member` of a survey."""

    refiner: Refiner
    surveyed: xr.Dataset
    member: int

    def sample(
        self, target: Target, rng: np.random.Generator, checkpoint: Checkpointer | None = None
    ) -> Posterior:
        """See `Sampler`."""
        pool, fraction = unpack_pool(self.surveyed)
        ln_likelihood, margin = self.surveyed["views"].values[self.member]
        own = pool.with_evaluation(Evaluation(ln_likelihood, margin, {}))
        return self.refiner.sample(target, own, fraction, rng, checkpoint)
