"""Likelihood evaluations that all resampled catalogs share, as sums per event and segment."""

from dataclasses import dataclass, fields
from functools import partial

import numpy as np
import xarray as xr

from experiments.models.model import Model
from experiments.models.priors import Priors
from experiments.population.cuts import Cut, margin
from experiments.population.estimate import GroupSums, Multiplicities, combine
from experiments.population.likelihood import Likelihood
from experiments.population.posterior import as_posterior
from experiments.population.resampling.realizations import Realization
from experiments.sampling import Checkpointer, Evaluation
from experiments.sampling.importance.mixture import StudentMixture
from experiments.sampling.importance.pilot_run import Member, common_proposal, widening_pilot_run
from experiments.sampling.importance.pool import PooledDraws
from experiments.sampling.importance.proposal import Batch, Proposal
from experiments.sampling.target import Fraction, allowed_fraction, join
from experiments.seeding import stream

#: The likelihood calls of the pilot run and of the common draws, for each free parameter (tuned).
PILOT_CALLS_PER_DIMENSION = 2800
COMMON_CALLS_PER_DIMENSION = 2560
# This bounds the memory of the float64 sums, however many segments there are.
_POINTS_PER_PASS = 2048
# The pilot run covers this many catalogs of its own, so it does not depend on the number of refits.
_PILOT_CATALOGS = 100
# The common draws are fitted to at most this many of a jackknife's catalogs, to bound the memory.
_MOST_LEFT_OUT = 200


@dataclass(frozen=True)
class Inference:
    """What fits of several versions of one catalog have in common.

    Attributes
    ----------
    model, priors, cut, seed
        As in `SamplingSettings`.
    """

    model: Model
    priors: Priors
    cut: Cut
    seed: int

    def evaluation(self, catalog: Multiplicities, shared: Evaluation) -> Evaluation:
        """Compute the likelihood of one version of the catalog.

        Parameters
        ----------
        catalog
            How often it holds each event and each group of injections.
        shared
            An evaluation of a `SummingTarget`, whose stats are the sums of every group.
        """
        sums = GroupSums(**shared.stats)
        estimate = combine(sums, catalog.size, catalog.events, catalog.injections)
        margins = margin(self.cut, estimate, catalog.events.sum())
        return Evaluation(estimate.ln_likelihood, margins, {})


@dataclass(frozen=True)
class SummingTarget:
    """A resampled catalog as a sampler's `Target`. Its evaluations keep the sums of each group.

    Attributes
    ----------
    inference
        The model, the priors and the cut.
    likelihood
        The likelihood of the rows from which the catalog is made.
    multiplicities
        How often the catalog holds each group of them.
    """

    inference: Inference
    likelihood: Likelihood
    multiplicities: Multiplicities

    @property
    def dimensions(self) -> int:
        """See `Target`."""
        return self.inference.priors.dimensions

    def allows(self, unit: np.ndarray) -> np.ndarray:
        """See `Target`."""
        return self.inference.model.allows(self.inference.priors.points(unit))

    def evaluate(self, unit: np.ndarray) -> Evaluation:
        """See `Target`."""
        starts = range(0, len(unit), _POINTS_PER_PASS)
        return join([self._evaluate(unit[start : start + _POINTS_PER_PASS]) for start in starts])

    def _evaluate(self, unit: np.ndarray) -> Evaluation:
        sums = self.likelihood.group_sums(self.inference.priors.points(unit)).compact()
        shared = Evaluation(np.empty(0), np.empty(0), vars(sums))
        return self.inference.evaluation(self.multiplicities, shared)._replace(stats=shared.stats)


def _whole_catalog(
    inference: Inference, events: xr.Dataset, injections: xr.Dataset, segments: xr.Dataset
) -> SummingTarget:
    count = segments.sizes["segment"]
    groups = segments["injection_segment"].values
    likelihood = Likelihood(inference.model, events, injections, groups, count)
    return SummingTarget(inference, likelihood, Multiplicities.once(likelihood.size, count))


def _members(
    target: SummingTarget, segments: xr.Dataset, realizations: list[Realization]
) -> list[Member]:
    original = target.multiplicities
    catalogs = [original, *(each.multiplicities(segments, original.size) for each in realizations)]
    return [partial(target.inference.evaluation, each) for each in catalogs if each.events.any()]


def run_pilot(
    inference: Inference,
    events: xr.Dataset,
    injections: xr.Dataset,
    segments: xr.Dataset,
    original: xr.Dataset,
    checkpoint: Checkpointer | None = None,
) -> xr.Dataset:
    """Evaluate points that cover the posteriors of a catalog and of 100 bootstraps of it.

    Parameters
    ----------
    inference
        The model, the priors and the cut.
    events, injections
        The original catalog.
    segments
        Its timeline, from `segment_catalog`.
    original
        Its posterior, from `sample_posterior`.
    checkpoint
        Where to save the state, and where to resume from.

    Returns
    -------
    xarray.Dataset
        The points with their sums, which `unpack_pool` reads.
    """
    start = as_posterior(original)
    target = _whole_catalog(inference, events, injections, segments)
    rng = stream(inference.seed, "pilot run")
    catalogs = [Realization("pilot", index, inference.seed) for index in range(_PILOT_CATALOGS)]
    members = _members(target, segments, catalogs)
    calls = PILOT_CALLS_PER_DIMENSION * target.dimensions
    pool = widening_pilot_run(target, members, start.unit, start.ln_weights, rng, calls, checkpoint)
    return pack_pool(pool, allowed_fraction(target, rng))


def draw_common(
    inference: Inference,
    events: xr.Dataset,
    injections: xr.Dataset,
    segments: xr.Dataset,
    pilot: xr.Dataset,
    checkpoint: Checkpointer | None = None,
) -> xr.Dataset:
    """Make fresh draws that serve the original catalog and most of those that lack one segment.

    Parameters
    ----------
    inference, events, injections, segments, checkpoint
        As for `run_pilot`.
    pilot
        Its result.

    Returns
    -------
    xarray.Dataset
        The draws with their sums, which `unpack_batch` reads.
    """
    target = _whole_catalog(inference, events, injections, segments)
    rng = stream(inference.seed, "common draws")
    occupied = rng.permutation(np.unique(segments["event_segment"]))[:_MOST_LEFT_OUT]
    members = _members(target, segments, [Realization("jackknife", index) for index in occupied])
    pool, _ = unpack_pool(pilot)
    proposal = common_proposal(target, members, pool, rng)
    batch = proposal.sample(target, rng, COMMON_CALLS_PER_DIMENSION * target.dimensions, checkpoint)
    # The sums of the two sets need not be joined for their intensities.
    brief = pool.with_evaluation(pool.batch.evaluation._replace(stats={}))
    return _packed(batch, ln_pooled_intensity=brief.add(proposal, batch).batch.ln_intensity)


def _packed(batch: Batch, **more: np.ndarray) -> xr.Dataset:
    evaluation = batch.evaluation
    values = np.array([evaluation.ln_likelihood, evaluation.margin, batch.ln_intensity])
    arrays = {"points": batch.points, "values": values, **evaluation.stats, **more}
    variables = {
        name: ([f"{name} {axis}" for axis in range(array.ndim)], array)
        for name, array in arrays.items()
    }
    return xr.Dataset(variables, attrs={"candidates": batch.candidates})


def pack_pool(pool: PooledDraws, fraction: Fraction, **more: np.ndarray) -> xr.Dataset:
    """Turn a pilot run into arrays that a task can return.

    Parameters
    ----------
    pool
        Its draws, whose one source is a mixture.
    fraction
        The fraction of the unit cube that the prior includes.
    **more
        Further arrays to keep.
    """
    ((proposal, _),) = pool.sources
    mixture = {f"mixture {name}": values for name, values in vars(proposal.density).items()}
    return _packed(pool.batch, **mixture, fraction=np.array(fraction), **more)


def unpack_batch(packed: xr.Dataset) -> Batch:
    """Read the points of a pilot run or of the common draws, with the original catalog's ln L."""
    ln_likelihood, margins, ln_intensity = packed["values"].values
    sums = {
        field.name: packed[field.name].values for field in fields(GroupSums) if field.name in packed
    }
    evaluation = Evaluation(ln_likelihood, margins, sums)
    return Batch(packed["points"].values, evaluation, ln_intensity, packed.attrs["candidates"])


def unpack_pool(pilot: xr.Dataset) -> tuple[PooledDraws, Fraction]:
    """Read back the pool and the fraction that `pack_pool` was given."""
    batch = unpack_batch(pilot)
    mixture = StudentMixture(
        *(pilot[f"mixture {field.name}"].values for field in fields(StudentMixture))
    )
    return PooledDraws.of(Proposal(mixture), batch), Fraction(*pilot["fraction"].values)
