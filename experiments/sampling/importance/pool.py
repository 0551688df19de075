"""All draws that a run has evaluated, and the proposals that can be learned from them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp, ndtr

from experiments.sampling.checkpoints import storable
from experiments.sampling.importance.flow import Flow
from experiments.sampling.importance.mixture import StudentMixture, ln_prior
from experiments.sampling.importance.proposal import Batch, Proposal, screened
from experiments.sampling.importance.surrogate import ROWS_PER_DIMENSION, Surrogate, train_surrogate
from experiments.sampling.importance.walk import walk
from experiments.sampling.target import Evaluation, Target, take
from experiments.sampling.weights import resample

# The flow aims a little wide (tuned), since a screen can thin out its draws but cannot add to them.
_FLOW_INVERSE_TEMPERATURE = 0.85
# A random walk needs steps in proportion to the dimensions to forget its start (both tuned).
_WALKERS = 1024
_STEPS_PER_DIMENSION = 12
# In fewer dimensions, a screened mixture is efficient enough without a flow.
_FEWEST_FLOW_DIMENSIONS = 4


@storable
@dataclass(frozen=True)
class PooledDraws:
    """The draws of several proposals, weighted as if each came from the blend of all.

    A point then has a huge weight only if no proposal covers it. The later proposals were fitted to
    these very points, which biases the weights slightly. A pool therefore only guides adaptation,
    and results come from fresh draws.

    Attributes
    ----------
    batch
        All draws, with the intensity of the blend.
    sources
        Each proposal, with the number of candidates that were drawn from it.

    References
    ----------
    Cornuet, Marin, Mira and Robert, "Adaptive multiple importance sampling", arXiv:0907.1254.
    """

    batch: Batch
    sources: tuple[tuple[Proposal, int], ...]

    @classmethod
    def of(cls, proposal: Proposal, batch: Batch) -> "PooledDraws":
        """Make a pool of one proposal's draws."""
        return cls(batch, ((proposal, batch.candidates),))

    def add(self, proposal: Proposal, new: Batch) -> "PooledDraws":
        """Return the pool with another proposal's draws added, and all draws weighted anew."""
        old = self.batch
        sources = (*self.sources, (proposal, new.candidates))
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
        """Return the same draws with another target's values at them."""
        return PooledDraws(replace(self.batch, evaluation=evaluation), self.sources)

    def surrogate_proposal(
        self,
        target: Target,
        rng: np.random.Generator,
        mixture: StudentMixture,
        ln_weights: np.ndarray,
        inverse_temperature: float,
    ) -> Proposal:
        """Improve on a mixture with a surrogate of the likelihood, at no likelihood calls.

        Walkers explore the surrogate, a flow is trained on where they went, and the surrogate then
        screens the flow's draws.

        Parameters
        ----------
        target
            The target, of which only the prior is used.
        rng
            The source of random numbers.
        mixture
            A mixture that was fitted to the pool.
        ln_weights
            Log weights of the pooled draws that say where the tempered posterior lies.
        inverse_temperature
            That of the posterior to aim at.

        Returns
        -------
        Proposal
            The screened flow, or in few dimensions the screened mixture.
        """
        surrogate = self._surrogate(rng, mixture, ln_weights, inverse_temperature)
        if target.dimensions < _FEWEST_FLOW_DIMENSIONS:
            return screened(target, rng, mixture, surrogate)

        def ln_density(points: np.ndarray) -> np.ndarray:
            ln_likelihood = _FLOW_INVERSE_TEMPERATURE * surrogate.ln_likelihood(points)
            return np.where(target.allows(ndtr(points)), ln_likelihood + ln_prior(points), -np.inf)

        start = self.batch.points[resample(rng, ln_weights, _WALKERS)]
        visited = walk(rng, ln_density, start, _STEPS_PER_DIMENSION * target.dimensions)
        return screened(target, rng, Flow.fit(rng, visited, mixture), surrogate)

    def _surrogate(
        self,
        rng: np.random.Generator,
        mixture: StudentMixture,
        ln_weights: np.ndarray,
        inverse_temperature: float,
    ) -> Surrogate:
        """Train a network where the mixture will draw, and on the points of most weight."""
        batch = self.batch
        # Choosing by likelihood alone would hide from the network where the posterior ends. The
        # largest log weights, after adding Gumbel noise, are a sample without replacement.
        as_mixture = mixture.ln_density(batch.points) - batch.ln_intensity
        as_mixture += rng.gumbel(size=len(batch))
        priority = np.maximum(
            as_mixture - logsumexp(as_mixture), ln_weights - logsumexp(ln_weights)
        )
        rows = np.argsort(priority)[-ROWS_PER_DIMENSION * batch.points.shape[1] :]
        evaluation = take(batch.evaluation, rows)
        return train_surrogate(
            rng, batch.points[rows], evaluation, ln_weights[rows], inverse_temperature
        )
