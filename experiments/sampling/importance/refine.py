"""The posterior of one target, starting from the draws of a pilot run instead of from the prior."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.special import logsumexp, ndtr

from experiments import sampler_defaults as defaults
from experiments.errors import require_at_least, require_at_most, setting
from experiments.sampling.checkpoints import Checkpointer, run_steps, storable
from experiments.sampling.importance import final_draws
from experiments.sampling.importance.adaptive import MOST_CALLS, AdaptiveSampler, AdaptiveState
from experiments.sampling.importance.final_draws import COST_LIMIT_GROWTH, FinalDraws
from experiments.sampling.importance.mixture import can_fit, fit_mixture
from experiments.sampling.importance.pool import PooledDraws
from experiments.sampling.importance.proposal import Batch
from experiments.sampling.target import Fraction, Posterior, Target
from experiments.sampling.weights import capped, effective_size, pareto_k, weight_problems

# All four are tuned. The first cost limit is lower than a search's, since a surrogate already
# screens the first proposal.
_FIRST_ROUND = 512
_FIRST_COST_LIMIT = 1.5
_MOST_PROPOSALS = 10
_FITTED_SAMPLES_PER_DIMENSION = 8


@storable
@dataclass(frozen=True)
class RefinerState:
    """The state of a `Refiner`.

    Attributes
    ----------
    pool
        The draws of the pilot run, and those of every proposal that was given up.
    prior_fraction
        The fraction of the unit cube that the prior includes.
    calls
        The likelihood calls of the proposals that were given up.
    proposals
        The number of those proposals.
    cost_limit
        That of the current or next `FinalDraws`.
    final
        The draws from the current proposal, if there is one.
    from_prior
        The state of a whole run of the adaptive sampler, if the pool was no guide to the target.
    posterior
        The result, once the refiner has finished.
    """

    pool: PooledDraws
    prior_fraction: Fraction
    calls: int = 0
    proposals: int = 0
    cost_limit: float = _FIRST_COST_LIMIT
    final: FinalDraws | None = None
    from_prior: AdaptiveState | None = None
    posterior: Posterior | None = None

    @property
    def finished(self) -> bool:
        """Whether `posterior` holds the result."""
        return self.posterior is not None


@dataclass(frozen=True)
class Refiner:
    """A sampler that learns its proposal from a pilot run, and then draws afresh.

    Attributes
    ----------
    effective_samples
        The effective sample size to reach.
    max_calls
        The likelihood calls after which to give up.
    """

    kind: ClassVar[str] = "refiner"

    effective_samples: int = defaults.REFIT_EFFECTIVE_SAMPLES
    max_calls: int = defaults.MAX_CALLS

    def __post_init__(self) -> None:
        require_at_least(Refiner, self, max_calls=1)
        require_at_most(Refiner, self, max_calls=MOST_CALLS)

    def sample(
        self,
        target: Target,
        pool: PooledDraws,
        fraction: Fraction,
        rng: np.random.Generator,
        checkpoint: Checkpointer | None = None,
    ) -> Posterior:
        """Sample a target.

        Parameters
        ----------
        target
            The likelihood and the prior.
        pool
            The draws of a pilot run, with this target's values at them.
        fraction
            The fraction of the unit cube that the prior includes.
        rng
            The source of all random numbers.
        checkpoint
            Where to save the state, and where to resume from. It must belong to this target alone.

        Returns
        -------
        Posterior
            The samples. If `max_calls` ran out before they converged, its `problems` say so.

        Raises
        ------
        NoSupportError
            If no point with a likelihood above zero passes the cut.
        """
        state = run_steps(
            lambda: RefinerState(pool, fraction),
            lambda state: self.step(target, rng, state),
            rng,
            checkpoint,
            repr(self),
        )
        assert state.posterior is not None
        return state.posterior

    def step(self, target: Target, rng: np.random.Generator, state: RefinerState) -> RefinerState:
        """Learn a proposal, draw a round from it, or check its draws, whichever is due.

        Parameters
        ----------
        target, rng
            As for `sample`.
        state
            A state that is not finished, at first `RefinerState(pool, fraction)`.

        Returns
        -------
        RefinerState
            The next state.
        """
        if state.final is not None:
            if state.final.finished:
                return self._check_final_draws(state, state.final)
            return replace(state, final=final_draws.step(target, rng, state.final))
        usable = np.isfinite(state.pool.batch.ln_weights(1)).sum()
        if (
            state.proposals < _MOST_PROPOSALS
            and state.calls < self.max_calls
            and can_fit(usable, target.dimensions)
        ):
            return self._begin_final_draws(target, rng, state)
        return self._step_from_prior(target, rng, state)

    def checked_posterior(
        self, batch: Batch, ln_pooled_weights: np.ndarray, fraction: Fraction, calls: int
    ) -> Posterior:
        """Turn fresh draws into a posterior, and check them against the pilot run.

        A point of the pilot run in a region that the fresh draws miss has a huge pooled weight. The
        pooled draws then have fewer effective samples than the fresh ones alone.

        Parameters
        ----------
        batch
            Draws from one frozen proposal, of which at least one has a weight above zero.
        ln_pooled_weights
            The log weights of those draws and the pilot run's, as one pool.
        fraction
            The fraction of the unit cube that the prior includes.
        calls
            The likelihood calls to report.

        Returns
        -------
        Posterior
            The draws, with any problems.
        """
        ln_weights = batch.ln_weights()
        effective = effective_size(ln_weights)
        tail_shape = pareto_k(ln_weights)
        problems = weight_problems(effective, self.effective_samples, tail_shape)
        if not problems and effective_size(ln_pooled_weights) < self.effective_samples:
            problems.append("the draws miss a region that the pilot run found")
        return Posterior(
            unit=ndtr(batch.points),
            ln_weights=ln_weights,
            evaluation=batch.evaluation,
            ln_evidence=float(logsumexp(ln_weights) - fraction.ln_value),
            ln_evidence_error=fraction.evidence_error(effective, batch.candidates),
            likelihood_calls=calls,
            problems=tuple(problems),
            pareto_k=tail_shape,
        ).with_advice(setting(Refiner, "max_calls"))

    def _begin_final_draws(
        self, target: Target, rng: np.random.Generator, state: RefinerState
    ) -> RefinerState:
        pooled = state.pool.batch
        ln_weights = capped(pooled.ln_weights(1), _FITTED_SAMPLES_PER_DIMENSION * target.dimensions)
        mixture = fit_mixture(rng, pooled.points, ln_weights)
        proposal = state.pool.surrogate_proposal(target, rng, mixture, ln_weights, np.inf)
        calls_left = self.max_calls - state.calls
        final = FinalDraws(
            proposal, self.effective_samples, _FIRST_ROUND, state.cost_limit, calls_left
        )
        return replace(state, final=final)

    def _check_final_draws(self, state: RefinerState, final: FinalDraws) -> RefinerState:
        """Finish with the final draws, or add them to the pool for the next proposal."""
        batch = final.batch
        assert batch is not None
        state = RefinerState(
            pool=state.pool.add(final.proposal, batch),
            prior_fraction=state.prior_fraction,
            calls=state.calls + len(batch),
            proposals=state.proposals + 1,
            cost_limit=state.cost_limit * COST_LIMIT_GROWTH,
        )
        if not effective_size(batch.ln_weights()):
            return state
        ln_pooled = state.pool.batch.ln_weights()
        posterior = self.checked_posterior(batch, ln_pooled, state.prior_fraction, state.calls)
        if posterior.problems and state.calls < self.max_calls:
            return state
        return replace(state, posterior=posterior)

    def _step_from_prior(
        self, target: Target, rng: np.random.Generator, state: RefinerState
    ) -> RefinerState:
        """Advance a run of the adaptive sampler, which has the calls that are left."""
        calls_left = max(self.max_calls - state.calls, 1)
        sampler = AdaptiveSampler(self.effective_samples, max_calls=calls_left)
        if state.from_prior is None:
            return replace(state, from_prior=sampler.init(target, rng))
        found = state.from_prior.posterior
        if found is None:
            return replace(state, from_prior=sampler.step(target, rng, state.from_prior))
        found = replace(found, likelihood_calls=state.calls + found.likelihood_calls)
        return replace(state, posterior=found.with_advice(setting(Refiner, "max_calls")))
