"""One search for the posterior: temper from the prior, learn a proposal, then draw afresh."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp, ndtr

from experiments.sampling.importance.mixture import StudentMixture, blend, fit_mixture
from experiments.sampling.importance.modes import Basins
from experiments.sampling.importance.pool import PooledDraws
from experiments.sampling.importance.proposal import Batch, Proposal
from experiments.sampling.target import NoSupportError, Target, tempered
from experiments.sampling.weights import MAX_PARETO_K, capped, effective_size, normalised, pareto_k

# Each tempering step keeps this many effective samples per call of a round.
_KEPT_SHARE = 0.2
# A round that raises the level by less than this factor calls for a surrogate.
_SLOW_GROWTH = 1.25
# Rounds without getting closer to the cut, after which it is taken to be out of reach.
_STALLED_ROUNDS = 12
# Calls per effective sample at which a proposal is replaced, and its growth with each attempt.
_FIRST_PATIENCE, _PATIENCE_GROWTH = 2.5, 1.5
# The share of draws that basins get alike, whatever their mass: while tempering, and after.
_EVEN_SHARE, _EVEN_SHARE_FINAL = 0.5, 0.15
# A basin is given up once its tempered summit is this far, plus one per dimension, below the top.
_BASIN_DEPTH = 10.0


class Search:
    """An independent search in rounds of `size` likelihood calls, stopped at `budget` calls."""

    def __init__(self, target: Target, rng: np.random.Generator, size: int, budget: float) -> None:
        self._target, self._rng, self._size, self._budget = target, rng, size, budget
        self._needed = _KEPT_SHARE * size
        self.calls = 0
        self._mixture = StudentMixture.prior(target.dimensions)
        proposal = Proposal(self._mixture)
        batch = self._sample(proposal, size)
        self._pool = PooledDraws(batch, ((proposal, batch.candidates),))
        self._basins, self._climbing = Basins.single(target.dimensions), False
        self._survey(batch, 0)

    def run(self, wanted: float, hints: Sequence[StudentMixture]) -> Batch:
        """Draws from one frozen proposal, with `wanted` effective samples if the budget allows.

        `hints` cover what earlier searches found.
        """
        self._temper()
        for hint in hints:
            self._explore(Proposal(hint), 1)
        proposal, patience = Proposal(self._fitted(np.inf)), _FIRST_PATIENCE
        while True:
            left = self._budget - self.calls
            batch = proposal.produce(self._target, self._rng, wanted, self._size, patience, left)
            self.calls += len(batch)
            ln_weights = batch.ln_weights()
            if effective_size(ln_weights) >= wanted and pareto_k(ln_weights) <= MAX_PARETO_K:
                return batch
            if self.calls >= self._budget:
                return batch if effective_size(ln_weights) else self._pool.batch
            self._pool = self._pool.add(proposal, batch)
            proposal = self._assisted(np.inf)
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

    def _fitted(self, level: float) -> StudentMixture:
        """A mixture per basin at a tempering level, or the last one if too little is known."""
        pooled = self._pool.batch
        ln_weights = pooled.ln_weights(level)
        labels = np.where(np.isfinite(ln_weights), self._basins.label(pooled.points), -1)
        basins, counts = np.unique(labels[labels >= 0], return_counts=True)
        if counts.max(initial=0) <= 4 * self._target.dimensions:
            return self._mixture
        mixtures: list[StudentMixture] = []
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
        self._mixture = blend(mixtures, shares)
        return self._mixture

    def _assisted(self, level: float) -> Proposal:
        """A proposal that a surrogate has refined and screens."""
        ln_weights = capped(self._pool.batch.ln_weights(level), self._needed)
        return self._pool.assisted(self._target, self._rng, self._fitted(level), ln_weights, level)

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
            before, level = level, _next_level(pooled, level, self._needed)
            # A surrogate needs points to learn from, and would neglect a basin that still climbs.
            slow = (
                level < _SLOW_GROWTH * before
                and not self._climbing
                and closest < 0
                and len(pooled) > 4 * self._size
            )
            self._explore(self._assisted(level) if slow else Proposal(self._fitted(level)), level)


def _next_level(pooled: Batch, level: float, needed: float) -> float:
    """The highest tempering level at which the pool still has `needed` effective samples."""
    low, high = max(level, 1e-12), 1e6
    for _ in range(20):
        middle = np.sqrt(low * high)
        enough = effective_size(pooled.ln_weights(middle)) >= needed
        low, high = (middle, high) if enough else (low, middle)
    return float(low)
