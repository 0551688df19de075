"""One search for the posterior: temper from the prior, learn a proposal, and then draw afresh.

`init` evaluates a round of prior draws, and each `step` does the first of these that is still due:

1. A round of tempering. The inverse temperature rises as far as the pooled draws can follow, and
   the round is drawn from a proposal fitted at that temperature.
2. A round in a region that an earlier search found.
3. A round of final draws. If they would cost too much, or have a heavy tail, they join the pool,
   and the final draws begin again from a better proposal.

The schedule that keeps an effective sample size is that of adaptive sequential Monte Carlo (Jasra,
Stephens, Doucet and Tsagaris 2011, Scand. J. Stat. 38, 1).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp, ndtr

from experiments.sampling.checkpoints import storable
from experiments.sampling.importance import final_draws
from experiments.sampling.importance.final_draws import COST_LIMIT_GROWTH, FinalDraws
from experiments.sampling.importance.mixture import StudentMixture, blend, can_fit, fit_mixture
from experiments.sampling.importance.modes import Modes
from experiments.sampling.importance.pool import PooledDraws
from experiments.sampling.importance.proposal import Batch, Proposal
from experiments.sampling.target import NoSupportError, Target, take, tempered
from experiments.sampling.weights import MAX_PARETO_K, capped, effective_size, normalised, pareto_k

# A rise of the inverse temperature keeps this many effective samples per call of a round (tuned).
# That is at least 12 for each dimension, which is enough to fit two components of a mixture.
_KEPT_SHARE = 0.2
# Where the inverse temperature grows by less than this factor, the mixture fits so poorly that a
# surrogate is worth its training, provided that the pool holds this many rounds (both tuned).
_SLOW_GROWTH = 1.25
_ROUNDS_BEFORE_SURROGATE = 4
# The cut is taken to be out of reach after this many rounds that each lower the smallest margin by
# less than this (both tuned).
_STALLED_ROUNDS = 12
_MARGIN_PROGRESS = 0.01
# The calls per effective sample that the first, plain mixture may take (tuned).
_FIRST_COST_LIMIT = 2.5
# The share of the draws that is divided equally among the modes, whatever their mass (tuned). It
# is large while tempering, when a narrow mode has yet to gain its mass.
_EQUAL_SHARE_TEMPERING = 0.5
_EQUAL_SHARE_FINAL = 0.15
# A mode is dropped if its tempered peak is this far below the highest, plus 1 for each dimension.
# With equal volumes it would hold exp(-10) of the mass; the rest allows it to be e times as wide.
_MODE_DEPTH = 10.0
# Tempering goes on while the peak of a minor mode rises by over this much in ln L in a round.
_PEAK_PROGRESS = 1.0


@storable
@dataclass(frozen=True)
class SearchSettings:
    """What a search is asked to do.

    Attributes
    ----------
    effective_samples
        The effective sample size that the final draws should reach.
    max_calls
        The likelihood calls after which to give up.
    round_size
        The likelihood calls of a round.
    known_regions
        Mixtures that cover what earlier searches found.
    """

    effective_samples: float
    max_calls: float
    round_size: int
    known_regions: tuple[StudentMixture, ...] = ()

    @property
    def kept_samples(self) -> float:
        """The effective sample size that the pool must keep at each inverse temperature."""
        return _KEPT_SHARE * self.round_size


@storable
@dataclass(frozen=True)
class SearchState:
    """The state of a search.

    Attributes
    ----------
    settings
        What the search is asked to do.
    pool
        All evaluated draws, but for the current final draws.
    mixture
        The mixture that was fitted last.
    modes
        The separate modes that are known.
    calls
        The likelihood calls so far.
    minor_mode_rising
        Whether the last round found a new minor mode, or a much higher peak in one.
    inverse_temperature
        That of the last round of tempering; see `experiments.sampling.target.tempered`.
    best_margin, stalled_rounds
        The smallest margin so far, and the rounds in a row that came no closer to the cut.
    tempering
        Whether the search is still tempering.
    regions_visited
        How many of the known regions have had their round.
    final
        The final draws, once they have begun.
    result, proposal
        Once the search has finished, the draws that stand for the posterior, and their proposal.
    """

    settings: SearchSettings
    pool: PooledDraws
    mixture: StudentMixture
    modes: Modes
    calls: int
    minor_mode_rising: bool = False
    inverse_temperature: float = 0.0
    best_margin: float = np.inf
    stalled_rounds: int = 0
    tempering: bool = True
    regions_visited: int = 0
    final: FinalDraws | None = None
    result: Batch | None = None
    proposal: Proposal | None = None

    @property
    def finished(self) -> bool:
        """Whether `result` holds the draws."""
        return self.result is not None

    @property
    def prior_draws(self) -> Batch:
        """The first round, which is from the prior. Its weights are not those of a whole batch."""
        pooled = self.pool.batch
        rows = np.arange(self.settings.round_size)
        evaluation = take(pooled.evaluation, rows)
        return Batch(pooled.points[rows], evaluation, pooled.ln_intensity[rows], rows.size)

    @property
    def calls_left(self) -> float:
        """The likelihood calls that the search may still spend."""
        return self.settings.max_calls - self.calls


def init(target: Target, rng: np.random.Generator, settings: SearchSettings) -> SearchState:
    """Begin a search with a round of draws from the prior.

    Parameters
    ----------
    target
        The likelihood and the prior.
    rng
        The search's own source of random numbers.
    settings
        What the search is asked to do.

    Returns
    -------
    SearchState
        The first state.
    """
    prior = StudentMixture.prior(target.dimensions)
    proposal = Proposal(prior)
    batch = proposal.sample(target, rng, settings.round_size)
    pool = PooledDraws.of(proposal, batch)
    state = SearchState(settings, pool, prior, Modes.single(target.dimensions), len(batch))
    return _update_modes(target, state, batch, 0)


def step(target: Target, rng: np.random.Generator, state: SearchState) -> SearchState:
    """Do the next round of a search, or move on to its next stage.

    Parameters
    ----------
    target, rng
        Those that `init` was given.
    state
        A state that is not finished. It is left unchanged.

    Returns
    -------
    SearchState
        The next state.

    Raises
    ------
    NoSupportError
        If no point passes the cut, and the search has stalled or run out of calls.
    """
    if state.tempering:
        return _temper(target, rng, state)
    if state.regions_visited < len(state.settings.known_regions):
        region = state.settings.known_regions[state.regions_visited]
        state = _explore(target, rng, state, Proposal(region), 1)
        return replace(state, regions_visited=state.regions_visited + 1)
    if state.final is None:
        state = _refit_mixture(rng, state, np.inf)
        return _begin_final_draws(state, Proposal(state.mixture), _FIRST_COST_LIMIT)
    if not state.final.finished:
        final = final_draws.step(target, rng, state.final)
        return replace(state, final=final, calls=state.calls + state.final.next_round)
    return _check_final_draws(target, rng, state, state.final)


def _temper(target: Target, rng: np.random.Generator, state: SearchState) -> SearchState:
    """Raise the inverse temperature and draw a round there, or end the tempering."""
    pooled = state.pool.batch
    settings = state.settings
    reached = effective_size(pooled.ln_weights()) >= settings.kept_samples
    if reached and not state.minor_mode_rising:
        return replace(state, tempering=False)

    possible = np.isfinite(pooled.evaluation.ln_likelihood)
    margin = pooled.evaluation.margin[possible].min(initial=np.inf)
    stalled = margin >= max(state.best_margin - _MARGIN_PROGRESS, 0)
    stalled_rounds = state.stalled_rounds + 1 if stalled else 0
    if stalled_rounds >= _STALLED_ROUNDS or (state.calls_left <= 0 and margin >= 0):
        raise NoSupportError(margin, state.calls)
    if state.calls_left <= 0:
        return replace(state, tempering=False)

    previous = state.inverse_temperature
    inverse_temperature = _next_inverse_temperature(pooled, previous, settings.kept_samples)
    state = replace(
        _refit_mixture(rng, state, inverse_temperature),
        inverse_temperature=inverse_temperature,
        best_margin=min(state.best_margin, margin),
        stalled_rounds=stalled_rounds,
    )
    # A surrogate needs points to learn from, and would neglect a mode that is still rising.
    if (
        inverse_temperature < _SLOW_GROWTH * previous
        and not state.minor_mode_rising
        and margin < 0
        and len(pooled) > _ROUNDS_BEFORE_SURROGATE * settings.round_size
    ):
        proposal = _surrogate_proposal(target, rng, state, inverse_temperature)
    else:
        proposal = Proposal(state.mixture)
    return _explore(target, rng, state, proposal, inverse_temperature)


def _next_inverse_temperature(pooled: Batch, lowest: float, kept_samples: float) -> float:
    """Bisect, in its logarithm, for the highest that keeps enough effective samples."""
    low = max(lowest, 1e-12)
    # At this the cut is as good as hard.
    high = 1e6
    for _ in range(20):
        middle = np.sqrt(low * high)
        if effective_size(pooled.ln_weights(middle)) >= kept_samples:
            low = middle
        else:
            high = middle
    return float(low)


def _explore(
    target: Target,
    rng: np.random.Generator,
    state: SearchState,
    proposal: Proposal,
    inverse_temperature: float,
) -> SearchState:
    """Add a round of draws to the pool, and look for modes among them."""
    batch = proposal.sample(target, rng, state.settings.round_size)
    state = replace(state, pool=state.pool.add(proposal, batch), calls=state.calls + len(batch))
    return _update_modes(target, state, batch, inverse_temperature)


def _update_modes(
    target: Target, state: SearchState, batch: Batch, inverse_temperature: float
) -> SearchState:
    """Update the modes with new draws, and note whether a minor one is new or still rising."""
    calls = state.calls

    def ln_likelihood_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        nonlocal calls
        midpoints = (ndtr(first) + ndtr(second)) / 2
        allowed = target.allows(midpoints)
        ln_likelihood = np.full(len(midpoints), -np.inf)
        if allowed.any():
            calls += int(allowed.sum())
            ln_likelihood[allowed] = tempered(target.evaluate(midpoints[allowed]), 1)
        return ln_likelihood

    old = state.modes
    depth = (_MODE_DEPTH + target.dimensions) / np.clip(inverse_temperature, 1e-12, 1)
    new = old.updated(batch.points, tempered(batch.evaluation, 1), ln_likelihood_between, depth)
    minor_peaks = new.peaks[1:]
    before = old.ln_likelihood[old.peaks][old.label(new.points[minor_peaks])]
    rising = bool((new.ln_likelihood[minor_peaks] > before + _PEAK_PROGRESS).any())
    return replace(state, modes=new, minor_mode_rising=rising, calls=calls)


def _refit_mixture(
    rng: np.random.Generator, state: SearchState, inverse_temperature: float
) -> SearchState:
    """Fit a mixture to each mode of the pool, and blend them. With too few points, do nothing."""
    pooled = state.pool.batch
    ln_weights = pooled.ln_weights(inverse_temperature)
    labels = np.where(np.isfinite(ln_weights), state.modes.label(pooled.points), -1)
    modes, counts = np.unique(labels[labels >= 0], return_counts=True)
    if not can_fit(counts.max(initial=0), pooled.points.shape[1]):
        return state

    mixtures: list[StudentMixture] = []
    ln_masses = []
    for count, mode in sorted(zip(counts, modes, strict=True), reverse=True):
        rows = labels == mode
        # One huge weight marks a region to cover, but must not take over the whole fit.
        least_size = state.settings.kept_samples / 2
        like = None
        if mixtures:
            # A mode with few points is fitted to about the best eighth of them (tuned), so that
            # its proposal climbs. It borrows its shape from the mode with the most points.
            least_size = min(least_size, count / 8)
            like = mixtures[0]
        weights = capped(ln_weights[rows], least_size)
        mixtures.append(fit_mixture(rng, pooled.points[rows], weights, like))
        ln_masses.append(logsumexp(ln_weights[rows]))
    equal = _EQUAL_SHARE_FINAL if np.isinf(inverse_temperature) else _EQUAL_SHARE_TEMPERING
    shares = (1 - equal) * normalised(np.array(ln_masses)) + equal / len(ln_masses)
    return replace(state, mixture=blend(mixtures, shares))


def _surrogate_proposal(
    target: Target, rng: np.random.Generator, state: SearchState, inverse_temperature: float
) -> Proposal:
    """Improve on the state's mixture, which was fitted at this inverse temperature."""
    pool = state.pool
    ln_weights = capped(pool.batch.ln_weights(inverse_temperature), state.settings.kept_samples)
    return pool.surrogate_proposal(target, rng, state.mixture, ln_weights, inverse_temperature)


def _begin_final_draws(state: SearchState, proposal: Proposal, cost_limit: float) -> SearchState:
    settings = state.settings
    final = FinalDraws(
        proposal, settings.effective_samples, settings.round_size, cost_limit, state.calls_left
    )
    return replace(state, final=final)


def _check_final_draws(
    target: Target, rng: np.random.Generator, state: SearchState, final: FinalDraws
) -> SearchState:
    """Finish with the final draws, or learn from them and begin again."""
    batch = final.batch
    assert batch is not None
    ln_weights = batch.ln_weights()
    effective = effective_size(ln_weights)
    if effective >= final.effective_samples and pareto_k(ln_weights) <= MAX_PARETO_K:
        return replace(state, final=None, result=batch, proposal=final.proposal)
    if state.calls_left <= 0:
        # The pool holds a point that passes the cut, even if these draws do not.
        return replace(state, final=None, result=batch if effective else state.pool.batch)
    state = replace(state, pool=state.pool.add(final.proposal, batch))
    state = _refit_mixture(rng, state, np.inf)
    proposal = _surrogate_proposal(target, rng, state, np.inf)
    return _begin_final_draws(state, proposal, final.cost_limit * COST_LIMIT_GROWTH)
