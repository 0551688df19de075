"""The default sampler: tempered adaptive importance sampling, checked by independent repeats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
from scipy.special import logsumexp, ndtr

from experiments import sampler_defaults as defaults
from experiments.errors import require_at_least, require_at_most, setting
from experiments.sampling.checkpoints import (
    MOST_CHECKPOINT_SECONDS,
    Checkpointer,
    run_steps,
    storable,
)
from experiments.sampling.importance import search
from experiments.sampling.importance.missed_modes import ModeSearch
from experiments.sampling.importance.mixture import StudentMixture, fit_mixture
from experiments.sampling.importance.proposal import Batch
from experiments.sampling.importance.search import SearchSettings, SearchState
from experiments.sampling.target import Fraction, Posterior, Target, allowed_fraction, join
from experiments.sampling.weights import (
    FEWEST_EFFECTIVE_SAMPLES,
    effective_size,
    normalised,
    pareto_k,
    weight_problems,
)

#: The most that two repeats may differ, in standard errors. A normal variable exceeds this with a
#: probability of 7e-6, so the 66 comparisons of 13 parameters give a false alarm once in 2,000.
MAX_TENSION = 4.5
#: The limit of `max_calls`: months of work for the quickest likelihoods.
MOST_CALLS = 10**10
# Every draw is kept in memory, and every pair of repeats is compared.
_MOST_EFFECTIVE_SAMPLES = 2 * 10**6
_MOST_REPEATS = 64

# The size of a round (tuned). The points that a covariance needs grow with the dimensions.
_CALLS_PER_DIMENSION = 64
_FEWEST_CALLS_PER_ROUND = 1024
_COMPARED_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


@storable
@dataclass(frozen=True)
class AdaptiveState:
    """The state of an `AdaptiveSampler`.

    An attempt is one search for each repeat. If their results fail a check, the next attempt has
    rounds of twice the size.

    Attributes
    ----------
    prior_fraction
        The fraction of the unit cube that the prior includes.
    earlier_calls
        The likelihood calls of the attempts before this one.
    settings
        What the searches of this attempt are asked to do.
    streams
        The state of the random generator of each search.
    searches
        The searches of this attempt that have begun.
    posterior
        The result, once the sampler has finished. Its problems do not yet name a remedy.
    """

    prior_fraction: Fraction
    earlier_calls: int
    settings: SearchSettings
    streams: tuple[Mapping[str, Any], ...]
    searches: tuple[SearchState, ...] = ()
    posterior: Posterior | None = None

    @property
    def finished(self) -> bool:
        """Whether `posterior` holds the result."""
        return self.posterior is not None


@dataclass(frozen=True)
class AdaptiveSampler:
    """Tempered adaptive importance sampling, which runs until independent repeats agree.

    `sample` does a whole run. It calls `init` once, and then `step` until the state is finished.

    Attributes
    ----------
    effective_samples
        The effective sample size to reach, over all repeats.
    repeats
        The number of independent searches. More of them make it less likely that all miss a mode.
    max_calls
        The likelihood calls after which to give up. Each repeat may overrun by two rounds.
    checkpoint_seconds
        The least time between checkpoints.

    References
    ----------
    Cappe, Douc, Guillin, Marin and Robert, "Adaptive importance sampling in general mixture
    classes", arXiv:0710.4242.
    """

    kind: ClassVar[str] = "adaptive"

    effective_samples: int = defaults.EFFECTIVE_SAMPLES
    repeats: int = defaults.REPEATS
    max_calls: int = defaults.MAX_CALLS
    checkpoint_seconds: float = field(default=defaults.CHECKPOINT_SECONDS, compare=False)

    def __post_init__(self) -> None:
        check_importance_settings(AdaptiveSampler, self)
        require_at_least(AdaptiveSampler, self, repeats=2)
        require_at_most(AdaptiveSampler, self, repeats=_MOST_REPEATS)

    def sample(
        self, target: Target, rng: np.random.Generator, checkpoint: Checkpointer | None = None
    ) -> Posterior:
        """Sample a target.

        Parameters
        ----------
        target
            The likelihood and the prior.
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
        FloatingPointError
            If ln L is NaN or +inf, or the margin NaN, at a point that the prior allows.
        """
        state = run_steps(
            lambda: self.init(target, rng),
            lambda state: self.step(target, rng, state),
            rng,
            checkpoint,
            f"{self.kind} {self.effective_samples} {self.repeats} {self.max_calls}",
            self.checkpoint_seconds,
        )
        assert state.posterior is not None
        return state.posterior.with_advice(setting(AdaptiveSampler, "max_calls"))

    def init(self, target: Target, rng: np.random.Generator) -> AdaptiveState:
        """Make the first state, at no likelihood calls. The arguments are those of `sample`."""
        prior_fraction = allowed_fraction(target, rng)
        round_size = max(_FEWEST_CALLS_PER_ROUND, _CALLS_PER_DIMENSION * target.dimensions)
        return self._new_attempt(rng, prior_fraction, 0, round_size, ())

    def step(self, target: Target, rng: np.random.Generator, state: AdaptiveState) -> AdaptiveState:
        """Advance one search by one round, or compare the searches once all have finished.

        Parameters
        ----------
        target, rng
            Those that `init` was given.
        state
            A state that is not finished. It is left unchanged.

        Returns
        -------
        AdaptiveState
            The next state.
        """
        searches = list(state.searches)
        streams = list(state.streams)
        unfinished = [index for index, each in enumerate(searches) if not each.finished]
        if len(searches) < self.repeats:
            index = len(searches)
            stream = _generator_at(streams[index], like=rng)
            searches.append(search.init(target, stream, state.settings))
        elif unfinished:
            index = unfinished[0]
            stream = _generator_at(streams[index], like=rng)
            searches[index] = search.step(target, stream, searches[index])
        else:
            return self._end_attempt(target, rng, state)
        streams[index] = stream.bit_generator.state
        return replace(state, searches=tuple(searches), streams=tuple(streams))

    def _new_attempt(
        self,
        rng: np.random.Generator,
        prior_fraction: Fraction,
        earlier_calls: int,
        round_size: int,
        known_regions: tuple[StudentMixture, ...],
    ) -> AdaptiveState:
        settings = SearchSettings(
            effective_samples=self.effective_samples / self.repeats,
            max_calls=(self.max_calls - earlier_calls) / self.repeats,
            round_size=round_size,
            known_regions=known_regions,
        )
        streams = tuple(stream.bit_generator.state for stream in rng.spawn(self.repeats))
        return AdaptiveState(prior_fraction, earlier_calls, settings, streams)

    def _end_attempt(
        self, target: Target, rng: np.random.Generator, state: AdaptiveState
    ) -> AdaptiveState:
        """Finish if the searches pass their checks, or if another attempt would cost too much."""
        batches = [each.result for each in state.searches if each.result is not None]
        attempt_calls = sum(each.calls for each in state.searches)
        calls = state.earlier_calls + attempt_calls
        posterior = self._merge(batches, state.prior_fraction, calls)
        missed: tuple[StudentMixture, ...] = ()
        finals = [
            (each.proposal, each.result) for each in state.searches if each.proposal and each.result
        ]
        # A likelihood that is itself a random estimate has no gradient to climb.
        if finals and not posterior.problems and not getattr(target, "is_noisy", False):
            modes = ModeSearch(target, finals)
            prior_draws = reduce(Batch.extended, (each.prior_draws for each in state.searches))
            missed = modes.missed_regions(rng, prior_draws)
            calls += modes.calls
            problems = ("a mode was found that the samples miss",) if missed else ()
            posterior = replace(posterior, likelihood_calls=calls, problems=problems)
        if not posterior.problems or calls + attempt_calls > self.max_calls:
            return replace(state, searches=(), posterior=posterior)
        # Something was missed. Search more densely, and forget nothing that was found.
        found = [fit_mixture(rng, batch.points, batch.ln_weights()) for batch in batches]
        known_regions = (*state.settings.known_regions, *found, *missed)
        round_size = 2 * state.settings.round_size
        return self._new_attempt(rng, state.prior_fraction, calls, round_size, known_regions)

    def _merge(self, batches: Sequence[Batch], prior_fraction: Fraction, calls: int) -> Posterior:
        """Combine the final draws of the repeats, and check them."""
        parts = [batch.ln_weights() for batch in batches]
        ln_evidences = np.array([logsumexp(part) for part in parts])
        # With inverse-variance weights for the repeats, their effective sizes add up.
        shares = normalised(np.log([effective_size(part) for part in parts]))
        shifts = np.log(shares) - ln_evidences
        ln_weights = np.concatenate(
            [part + shift for part, shift in zip(parts, shifts, strict=True)]
        )
        effective = effective_size(ln_weights)
        tail_shape = max(pareto_k(part) for part in parts)
        tension = max(_tension(*pair) for pair in combinations(batches, 2))
        problems = weight_problems(effective, self.effective_samples, tail_shape)
        if tension > MAX_TENSION:
            problems.append(f"independent repeats differ by {tension:.1f} sigma")
        candidates = sum(batch.candidates for batch in batches)
        return Posterior(
            unit=ndtr(np.concatenate([batch.points for batch in batches])),
            ln_weights=ln_weights,
            evaluation=join([batch.evaluation for batch in batches]),
            ln_evidence=float(logsumexp(ln_evidences, b=shares) - prior_fraction.ln_value),
            ln_evidence_error=prior_fraction.evidence_error(effective, candidates),
            likelihood_calls=calls,
            problems=tuple(problems),
            pareto_k=tail_shape,
            repeat_tension=tension,
        )


def check_importance_settings(owner: type, settings: object) -> None:
    """Check `effective_samples`, `max_calls` and `checkpoint_seconds`.

    Parameters
    ----------
    owner
        The class by which an error names the setting.
    settings
        An object with those three attributes.

    Raises
    ------
    InputError
        If one is outside its limits.
    """
    require_at_least(
        owner,
        settings,
        effective_samples=FEWEST_EFFECTIVE_SAMPLES,
        max_calls=1,
        checkpoint_seconds=0,
    )
    require_at_most(
        owner,
        settings,
        effective_samples=_MOST_EFFECTIVE_SAMPLES,
        max_calls=MOST_CALLS,
        checkpoint_seconds=MOST_CHECKPOINT_SECONDS,
    )


def _generator_at(state: Mapping[str, Any], like: np.random.Generator) -> np.random.Generator:
    """Make a generator of the same kind as `like`, in the given state."""
    bit_generator = type(like.bit_generator)()
    bit_generator.state = state
    return np.random.Generator(bit_generator)


def _tension(first: Batch, second: Batch) -> float:
    """Find the largest difference of two runs, in standard errors, in ln Z and at some quantiles.

    With normalised weights w, ln Z has the variance sum w^2 at most. The posterior mass p below a
    value has the variance sum w^2 (below - p)^2, by the delta method. The variances of the two
    runs add up.
    """
    ln_first = first.ln_weights()
    ln_second = second.ln_weights()
    points = np.concatenate([first.points, second.points])
    # Weights for the difference of the two runs' means, and for their average.
    difference = np.concatenate([normalised(ln_first), -normalised(ln_second)])
    average = np.abs(difference) / 2
    largest = abs(logsumexp(ln_first) - logsumexp(ln_second)) / np.linalg.norm(difference)
    quantiles = np.quantile(
        points, _COMPARED_QUANTILES, axis=0, weights=average, method="inverted_cdf"
    )
    for edges in quantiles:
        below = points <= edges
        errors = np.sqrt(difference**2 @ (below - average @ below) ** 2) + 1e-12
        largest = max(largest, np.max(np.abs(difference @ below) / errors))
    return float(largest)
