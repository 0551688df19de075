"""Likelihood evaluations that all resampled catalogs share, as sums per event and segment."""

from dataclasses import dataclass, fields
from functools import partial

import numpy as np
import xarray as xr

from experiments.labels import flat_values
from experiments.models.model import Model
from experiments.models.priors import Priors
from experiments.population.cuts import Cut, margin
from experiments.population.estimate import GroupSums, Multiplicities, combine
from experiments.population.likelihood import Likelihood
from experiments.population.resampling.realizations import Realization
from experiments.sampling import Evaluation
from experiments.sampling.importance.mixture import StudentMixture
from experiments.sampling.importance.pilot_run import Member, common_proposal, widening_pilot_run
from experiments.sampling.importance.pool import PooledDraws
from experiments.sampling.importance.proposal import Batch, Proposal
from experiments.sampling.target import Checkpointer, Fraction, allowed_fraction, join
from experiments.seeding import stream

# Bounds the float64 sums, however many segments there are.
_POINTS_PER_PASS = 2048
_PILOTS, _MOST_LEFT_OUT = 100, 200
_SURVEY_CALLS_PER_DIMENSION, _COMMON_CALLS_PER_DIMENSION = 2800, 2560


@dataclass(frozen=True)
class Inference:
    """What every refit has in common with the original fit."""

    model: Model
    priors: Priors
    cut: Cut
    seed: int

    def evaluation(self, copies: Multiplicities, shared: Evaluation) -> Evaluation:
        """One catalog's likelihood, from the sums that `shared` holds as its stats."""
        estimate = combine(GroupSums(**shared.stats), copies.size, copies.events, copies.injections)
        return Evaluation(
            estimate.ln_likelihood, margin(self.cut, estimate, copies.events.sum()), {}
        )


@dataclass(frozen=True)
class SummingTarget:
    """The sampler's view of a resampled catalog. Its evaluations keep the sums per group."""

    inference: Inference
    likelihood: Likelihood
    copies: Multiplicities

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
        return self.inference.evaluation(self.copies, shared)._replace(stats=shared.stats)


def _whole_catalog(
    inference: Inference, events: xr.Dataset, injections: xr.Dataset, segments: xr.Dataset
) -> SummingTarget:
    groups, count = segments["injection_segment"].values, segments.sizes["segment"]
    likelihood = Likelihood(inference.model, events, injections, groups, count)
    return SummingTarget(inference, likelihood, Multiplicities.once(likelihood.size, count))


def _members(
    target: SummingTarget, segments: xr.Dataset, realizations: list[Realization]
) -> list[Member]:
    catalogs = [target.copies, *(r.copies(segments, target.copies.size) for r in realizations)]
    return [partial(target.inference.evaluation, c) for c in catalogs if c.events.any()]


def run_pilot(
    inference: Inference,
    events: xr.Dataset,
    injections: xr.Dataset,
    segments: xr.Dataset,
    original: xr.DataTree,
    checkpoint: Checkpointer | None = None,
) -> xr.Dataset:
    """Points that cover the `original` fit and a fixed set of pilot bootstrap catalogs."""
    target = _whole_catalog(inference, events, injections, segments)
    rng = stream(inference.seed, "survey")
    pilots = [Realization("pilot", index, inference.seed) for index in range(_PILOTS)]
    start = inference.priors.unit(flat_values(original["posterior"]))
    calls = _SURVEY_CALLS_PER_DIMENSION * target.dimensions
    pool = widening_pilot_run(
        target, _members(target, segments, pilots), start, rng, calls, checkpoint
    )
    return pack_pool(pool, allowed_fraction(target, rng))


def draw_common(
    inference: Inference,
    events: xr.Dataset,
    injections: xr.Dataset,
    segments: xr.Dataset,
    surveyed: xr.Dataset,
    checkpoint: Checkpointer | None = None,
) -> xr.Dataset:
    """Fresh draws that serve the original catalog and most of those that lack one segment."""
    target = _whole_catalog(inference, events, injections, segments)
    rng = stream(inference.seed, "common draws")
    occupied = rng.permutation(np.unique(segments["event_segment"]))[:_MOST_LEFT_OUT]
    members = _members(target, segments, [Realization("jackknife", index) for index in occupied])
    pool = unpack_pool(surveyed)[0]
    proposal = common_proposal(target, members, pool, rng)
    calls = _COMMON_CALLS_PER_DIMENSION * target.dimensions
    batch = proposal.sample(target, rng, calls, checkpoint)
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
    """A survey's pool as arrays."""
    mixture = {f"mixture {k}": v for k, v in vars(pool.sources[0][0].density).items()}
    return _packed(pool.batch, **mixture, fraction=np.array(fraction), **more)


def unpack_batch(packed: xr.Dataset) -> Batch:
    """The points of a survey or of the common draws, evaluated for the original catalog."""
    ln_likelihood, margins, ln_intensity = packed["values"].values
    sums = {
        field.name: packed[field.name].values for field in fields(GroupSums) if field.name in packed
    }
    evaluation = Evaluation(ln_likelihood, margins, sums)
    return Batch(packed["points"].values, evaluation, ln_intensity, packed.attrs["candidates"])


def unpack_pool(surveyed: xr.Dataset) -> tuple[PooledDraws, Fraction]:
    """A survey as a pool, and the share of the unit cube that the prior includes."""
    batch = unpack_batch(surveyed)
    mixture = StudentMixture(
        *(surveyed[f"mixture {field.name}"].values for field in fields(StudentMixture))
    )
    sources = ((Proposal(mixture), batch.candidates),)
    return PooledDraws(batch, sources), Fraction(*surveyed["fraction"].values)
