"""Everything that a search has evaluated, and the proposals that can be learned from it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp, ndtr

from experiments.sampling.importance.flow import Flow
from experiments.sampling.importance.mixture import StudentMixture, ln_prior
from experiments.sampling.importance.proposal import Batch, Proposal, screened
from experiments.sampling.importance.surrogate import ROWS_PER_DIMENSION, Surrogate, train_surrogate
from experiments.sampling.importance.walk import walk
from experiments.sampling.target import Evaluation, Target, take
from experiments.sampling.weights import resample

# The flow aims wide, since the screen can thin out what it draws but cannot add to it.
_FLOW_LEVEL = 0.85
_WALKERS, _STEPS_PER_DIMENSION, _FEWEST_FLOW_DIMENSIONS = 1024, 12, 4


@dataclass(frozen=True)
class PooledDraws:
    """Every batch so far, weighted as draws from the blend of their proposals.

    Proposals were fitted to these very points, which biases the weights slightly. The pool
    therefore only guides adaptation; results come from fresh draws.
    """

    batch: Batch
    sources: tuple[tuple[Proposal, int], ...]

    def add(self, proposal: Proposal, new: Batch) -> "PooledDraws":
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
        return PooledDraws(replace(both, ln_intensity=ln_intensity), sources)

    def with_evaluation(self, evaluation: Evaluation) -> "PooledDraws":
        """The same points with another target's values."""
        return PooledDraws(replace(self.batch, evaluation=evaluation), self.sources)

    def assisted(
        self,
        target: Target,
        rng: np.random.Generator,
        mixture: StudentMixture,
        ln_weights: np.ndarray,
        level: float,
    ) -> Proposal:
        """A better proposal than the mixture, which was fitted to the weights at this level.

        A surrogate of the likelihood trains a flow and then screens its draws, at no calls.
        """
        surrogate = self._surrogate(rng, mixture, ln_weights, level)
        if target.dimensions < _FEWEST_FLOW_DIMENSIONS:
            return screened(target, rng, mixture, surrogate)

        def ln_guess(points: np.ndarray) -> np.ndarray:
            guesses = _FLOW_LEVEL * surrogate.ln_likelihood(points) + ln_prior(points)
            return np.where(target.allows(ndtr(points)), guesses, -np.inf)

        start = self.batch.points[resample(rng, ln_weights, _WALKERS)]
        visited = walk(rng, ln_guess, start, _STEPS_PER_DIMENSION * target.dimensions)
        return screened(target, rng, Flow.fit(rng, visited, mixture), surrogate)

    def _surrogate(
        self,
        rng: np.random.Generator,
        mixture: StudentMixture,
        ln_weights: np.ndarray,
        level: float,
    ) -> Surrogate:
        """A network trained where the mixture will draw, and on the points of most weight."""
        batch = self.batch
        # Choosing by likelihood alone would hide from the network where the posterior ends.
        nearness = mixture.ln_density(batch.points) - batch.ln_intensity
        nearness += rng.gumbel(size=len(batch))
        ranks = np.maximum(nearness - logsumexp(nearness), ln_weights - logsumexp(ln_weights))
        rows = np.argsort(ranks)[-ROWS_PER_DIMENSION * batch.points.shape[1] :]
        evaluation = take(batch.evaluation, rows)
        return train_surrogate(rng, batch.points[rows], evaluation, ln_weights[rows], level)


Pool = PooledDraws  # LEAD: remove
