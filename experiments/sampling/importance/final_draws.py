"""Rounds of importance sampling from one frozen proposal. Only these draws enter a result."""

from dataclasses import dataclass, replace

import numpy as np

from experiments.sampling.checkpoints import storable
from experiments.sampling.importance.proposal import BATCH_MULTIPLE, Batch, Proposal
from experiments.sampling.target import Target
from experiments.sampling.weights import effective_size

#: Each proposal that is given up raises `cost_limit` by this factor for the next (tuned). The
#: limit grows geometrically, so even a target with no efficient proposal is finished in the end.
COST_LIMIT_GROWTH = 1.5

# A round aims 2% beyond the goal, so that noise seldom calls for another.
_SURPLUS = 1.02


@storable
@dataclass(frozen=True)
class FinalDraws:
    """The state of the rounds. Construct it to begin them, and pass it to `step`.

    Attributes
    ----------
    proposal
        The proposal, which no longer adapts.
    effective_samples
        The effective sample size to reach.
    first_round
        The likelihood calls of the first round.
    cost_limit
        The further calls per effective sample above which a better proposal is likely to be
        cheaper than going on with this one.
    max_calls
        The calls after which to stop in any case.
    batch
        The draws of all rounds so far.
    """

    proposal: Proposal
    effective_samples: float
    first_round: int
    cost_limit: float
    max_calls: float
    batch: Batch | None = None

    @property
    def next_round(self) -> int:
        """The calls of the next round: 0 if the goal is reached, or would cost too much."""
        if self.batch is None:
            return self.first_round
        calls = len(self.batch)
        effective = effective_size(self.batch.ln_weights())
        if effective >= self.effective_samples or calls >= self.max_calls:
            return 0
        missing = calls * (self.effective_samples / max(effective, 1) - 1)
        if missing > self.cost_limit * self.effective_samples + self.first_round:
            return 0
        # At most double the draws, since few of them give a poor estimate of the efficiency.
        size = min(_SURPLUS * missing, calls, self.max_calls - calls)
        return BATCH_MULTIPLE * int(size // BATCH_MULTIPLE + 1)

    @property
    def finished(self) -> bool:
        """Whether no round is left."""
        return self.next_round == 0


def step(target: Target, rng: np.random.Generator, state: FinalDraws) -> FinalDraws:
    """Draw and evaluate one more round.

    Parameters
    ----------
    target
        The likelihood and the prior.
    rng
        The source of random numbers.
    state
        A state that is not finished.

    Returns
    -------
    FinalDraws
        The state with the new draws added to its batch.
    """
    batch = state.proposal.sample(target, rng, state.next_round)
    if state.batch is not None:
        batch = state.batch.extended(batch)
    return replace(state, batch=batch)
