"""One search for the posterior: temper from the prior, learn a proposal, then draw afresh."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp, ndtr

from experiments.sampling.basins import Basins
from experiments.sampling.mixture import Mixture, blend, fit_mixture
from experiments.sampling.proposal import Batch, Proposal, screened, tempered
from experiments.sampling.surrogate import train_surrogate
from experiments.sampling.target import NoSupportError, Target
from experiments.sampling.weights import MAX_PARETO_K, capped, effective_size, normalised, pareto_k

# Each tempering step keeps this many effective samples per call of a round.
_KEPT_SHARE = 0.2
# Rounds without getting closer to the cut, after which it is taken to be out of reach.
_STALLED_ROUNDS = 12
# Calls per effective sample at which a proposal is replaced, and its growth with each attempt.
_FIRST_PATIENCE, _PATIENCE_GROWTH = 2.5, 1.5
# The share of draws that basins get alike, whatever their mass: while tempering, and after.
_EVEN_SHARE, _EVEN_SHARE_FINAL = 0.5, 0.15
# A basin is given up once its tempered summit is this far, plus one per dimension, below the top.
_BASIN_DEPTH = 10.0
# Likelihoods work in batches, so draws are requested in multiples of this.
_STRIDE = 64


@dataclass(frozen=True)
class Pool:
    """Every batch so far, weighted as draws from the blend of their proposals.

    Proposals were fitted to these very points, which biases the weights slightly. The pool
    therefore only guides adaptation; results come from fresh draws.
    """

    batch: Batch
    sources: tuple[tuple[Proposal, int], ...]

    def add(self, proposal: Proposal, new: Batch) -> "Pool":
        """The pool with one more batch."""
        old, sources = self.batch, (*self.sources, (proposal, new.candidates))
        ln_old = np.logaddexp(
            old.ln_intensity + np.log(old.candidates),
            proposal.ln_intensity(old.points) + np.log(new.candidates),
        )
        ln_new = np.logaddexp.reduce(
            [source.ln_intensity(new.points) + np.log(count) for source, count in sources]
        )
        both = old.extended(new)
        ln_intensity = np.concatenate([ln_old, ln_new]) - np.log(both.candidates)
        return Pool(replace(both, ln_intensity=ln_intensity), sources)


class Search:
    """An independent search in rounds of `size` likelihood calls, stopped at `budget` calls."""

    def __init__(self, target: Target, rng: np.random.Generator, size: int, budget: float) -> None:
        self._target, self._rng, self._size, self._budget = target, rng, size, budget
        self._needed = _KEPT_SHARE * size
        self.calls = 0
        proposal = Proposal(Mixture.prior(target.dimensions))
        batch = self._sample(proposal, size)
        self._pool = Pool(batch, ((proposal, batch.candidates),))
        self._basins, self._climbing = Basins.single(target.dimensions), False
        self._survey(batch, 0)

    def run(self, wanted: float, hints: Sequence[Mixture]) -> Batch:
        """Draws from one frozen proposal, with `wanted` effective samples if the budget allows.

        `hints` cover what earlier searches found.
        """
        self._temper()
        for hint in hints:
            self._explore(Proposal(hint), 1)
        proposal, patience = self._fitted(np.inf), _FIRST_PATIENCE
        while True:
            batch, good = self._produce(proposal, wanted, patience)
            if good:
                return batch
            if self.calls >= self._budget:
                return batch if effective_size(batch.ln_weights()) else self._pool.batch
            self._pool = self._pool.add(proposal, batch)
            pooled = self._pool.batch
            ln_weights = capped(pooled.ln_weights(), self._needed)
            surrogate = train_surrogate(self._rng, pooled.points, pooled.evaluation, ln_weights)
            proposal = screened(self._target, self._rng, self._fitted(np.inf).mixture, surrogate)
            patience *= _PATIENCE_GROWTH

    def _sample(self, proposal: Proposal, size: int) -> Batch:
        self.calls += size
        return proposal.sample(self._target, self._rng, size)

    def _explore(self, proposal: Proposal, level: float) -> None:
        batch = self._sample(proposal, self._size)
        self._pool = self._pool.add(proposal, batch)
        self._survey(batch, level)

    def _survey(self, batch: Batch, level: float) -> None:
        """Update the basins, and note whether a minor one is new or still rising."""
        before, heights = self._basins, tempered(batch.evaluation, 1)
        depth = (_BASIN_DEPTH + self._target.dimensions) / np.clip(level, 1e-12, 1)
        self._basins = after = before.updated(batch.points, heights, self._height_between, depth)
        summits = after.summits[1:]
        earlier = before.heights[before.summits][before.label(after.points[summits])]
        self._climbing = bool((after.heights[summits] > earlier + 1).any())

    def _height_between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        middles = (ndtr(first) + ndtr(second)) / 2
        heights, allowed = np.full(len(middles), -np.inf), self._target.allows(middles)
        if allowed.any():
            self.calls += int(allowed.sum())
            heights[allowed] = tempered(self._target.evaluate(middles[allowed]), 1)
        return heights

    def _fitted(self, level: float) -> Proposal:
        """A mixture per basin at a tempering level, or the last proposal if too little is known."""
        pooled = self._pool.batch
        ln_weights = pooled.ln_weights(level)
        labels = np.where(np.isfinite(ln_weights), self._basins.label(pooled.points), -1)
        basins, counts = np.unique(labels[labels >= 0], return_counts=True)
        if counts.max(initial=0) <= 4 * self._target.dimensions:
            return self._pool.sources[-1][0]
        mixtures: list[Mixture] = []
        masses = []
        for count, basin in sorted(zip(counts, basins, strict=True), reverse=True):
            rows = labels == basin
            # One huge weight marks a region to cover, but must not swallow the whole fit.
            size = min(self._needed / 2, count / 8) if mixtures else self._needed / 2
            weights = capped(ln_weights[rows], size)
            like = mixtures[0] if mixtures else None
            mixtures.append(fit_mixture(self._rng, pooled.points[rows], weights, like))
            masses.append(logsumexp(ln_weights[rows]))
        even = _EVEN_SHARE_FINAL if np.isinf(level) else _EVEN_SHARE
        shares = (1 - even) * normalised(np.array(masses)) + even / len(masses)
        return Proposal(blend(mixtures, shares))

    def _temper(self) -> None:
        """Move from the prior to the posterior, in steps that the pool can follow."""
        level, stalled, best = 0.0, 0, np.inf
        while self._climbing or effective_size(self._pool.batch.ln_weights()) < self._needed:
            pooled = self._pool.batch
            possible = np.isfinite(pooled.evaluation.ln_likelihood)
            closest = pooled.evaluation.margin[possible].min(initial=np.inf)
            stalled = stalled + 1 if closest >= max(best - 0.01, 0) else 0
            best = min(best, closest)
            if stalled >= _STALLED_ROUNDS or (self.calls >= self._budget and closest >= 0):
                raise NoSupportError(closest, self.calls)
            if self.calls >= self._budget:
                return
            level = _next_level(pooled, level, self._needed)
            self._explore(self._fitted(level), level)

    def _produce(self, proposal: Proposal, wanted: float, patience: float) -> tuple[Batch, bool]:
        """Draw until there are enough good samples, or a better proposal would be quicker."""
        batch = self._sample(proposal, self._size)
        while (effective := effective_size(batch.ln_weights())) < wanted:
            missing = len(batch) * (wanted / max(effective, 1) - 1)
            if missing > patience * wanted + self._size or self.calls >= self._budget:
                return batch, False
            step = min(1.02 * missing, len(batch), self._budget - self.calls)
            batch = batch.extended(self._sample(proposal, _STRIDE * int(step // _STRIDE + 1)))
        return batch, pareto_k(batch.ln_weights()) <= MAX_PARETO_K


def _next_level(pooled: Batch, level: float, needed: float) -> float:
    """The highest tempering level at which the pool still has `needed` effective samples."""
    low, high = max(level, 1e-12), 1e6
    for _ in range(20):
        middle = np.sqrt(low * high)
        enough = effective_size(pooled.ln_weights(middle)) >= needed
        low, high = (middle, high) if enough else (low, middle)
    return float(low)
