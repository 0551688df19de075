"""Proposals, and the batches of evaluated draws that they yield.

A proposal draws candidates from a density. Those outside the prior are dropped, and a screen may
drop more. Only the rest cost a likelihood call.
"""

import hashlib
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from experiments.sampling.checkpoints import Checkpointer, run_steps, storable
from experiments.sampling.importance.flow import Flow
from experiments.sampling.importance.mixture import StudentMixture, ln_prior
from experiments.sampling.importance.surrogate import Surrogate
from experiments.sampling.target import (
    Evaluation,
    NoSupportError,
    Target,
    join,
    require_numbers,
    tempered,
)

#: Likelihoods work in batches, so the sizes of rounds are multiples of this.
BATCH_MULTIPLE = 64

_CANDIDATES_AT_ONCE = 4096
# Beyond this many candidates for each draw, the prior is taken to exclude the whole proposal.
_MOST_CANDIDATES_PER_DRAW = 10**5
# A checkpoint can be saved after this many calls. A short remainder joins the piece before it.
_PIECE = 2048
_SHORTEST_PIECE = 128

# Candidates are cheap but not free, so a screen keeps at least this share of them (tuned).
_LEAST_ACCEPTANCE = 0.025
# The exponent of a screen's second term (tuned). At 1 that term would guard against nothing, and
# at 0 it would be another floor.
_SOFTENING = 0.3
# The calls that a screen's second and third terms add, for each call of its first (tuned). They
# make a perfect surrogate up to 35% dearer, and are the insurance against a poor one.
_SOFT_SHARE = 0.25
_FLOOR_SHARE = 0.1


@storable
@dataclass(frozen=True)
class Batch:
    """Draws from a proposal, with the target's values at them.

    Attributes
    ----------
    points
        The draws in the normal space, shaped (point, dimension).
    evaluation
        The target's values.
    ln_intensity
        The log density of evaluated draws per candidate, at each point.
    candidates
        The number of candidates that it took, among them those that were dropped.
    """

    points: np.ndarray
    evaluation: Evaluation
    ln_intensity: np.ndarray
    candidates: int

    def __len__(self) -> int:
        return len(self.points)

    def ln_weights(self, inverse_temperature: float = np.inf) -> np.ndarray:
        """Compute the log importance weights, by default for the posterior itself.

        The weights sum to an estimate of the tempered likelihood's integral over the allowed part
        of the unit cube.
        """
        ln_ratios = ln_prior(self.points) - self.ln_intensity - np.log(self.candidates)
        return ln_ratios + tempered(self.evaluation, inverse_temperature)

    def extended(self, other: "Batch") -> "Batch":
        """Concatenate two batches. The weights are right only if they share their proposal."""
        return Batch(
            np.concatenate([self.points, other.points]),
            join([self.evaluation, other.evaluation]),
            np.concatenate([self.ln_intensity, other.ln_intensity]),
            self.candidates + other.candidates,
        )


@storable
@dataclass(frozen=True)
class Screen:
    """Decides at random which candidates are worth a likelihood call.

    A candidate of weight w that is evaluated with the probability p gets the weight w / p, which is
    unbiased for any p above zero. With r the surrogate's guess of w over a threshold, up to 1,

        p = min(r + softness r^0.3 + floor, 1).

    The first term is rejection control. For a given mean of p, which is the cost, the variance
    E[w^2 / p] is least for p proportional to w. But if the guess is too low by a factor F, that
    term alone makes the weight F times too large. Under the second term the excess grows only as
    F^0.3, and under the third no weight is raised by more than 1 / floor.

    Attributes
    ----------
    surrogate
        The network that guesses the likelihood.
    ln_threshold
        The guessed log weight above which every candidate is evaluated.
    softness, floor
        The sizes of the second and third terms.

    References
    ----------
    Liu, Chen and Wong (1998), "Rejection control and sequential importance sampling", J. Am. Stat.
    Assoc. 93, 1022, for the first term. The other two are ours.
    """

    surrogate: Surrogate
    ln_threshold: float
    softness: float = 0.0
    floor: float = 0.0

    def probability(self, ln_guessed_weights: np.ndarray) -> np.ndarray:
        """Compute the probability of evaluating each candidate, from its guessed log weight."""
        ratio = np.exp(np.minimum(ln_guessed_weights - self.ln_threshold, 0))
        return np.minimum(ratio + self.softness * ratio**_SOFTENING + self.floor, 1)

    def probability_at(self, points: np.ndarray, ln_density: np.ndarray) -> np.ndarray:
        """Compute that probability for points that were drawn with the given log density."""
        return self.probability(_ln_guessed_weights(self.surrogate, points, ln_density))


@storable
@dataclass(frozen=True)
class Proposal:
    """A density to draw candidates from, and optionally a screen that thins them.

    Attributes
    ----------
    density
        The distribution of the candidates, in the normal space.
    screen
        Without one, every candidate inside the prior is evaluated.
    """

    density: StudentMixture | Flow
    screen: Screen | None = None

    def ln_intensity(self, points: np.ndarray) -> np.ndarray:
        """Compute the log density of evaluated draws per candidate, at allowed points."""
        ln_density = self.density.ln_density(points)
        if self.screen is None:
            return ln_density
        return ln_density + np.log(self.screen.probability_at(points, ln_density))

    def sample(
        self,
        target: Target,
        rng: np.random.Generator,
        size: int,
        checkpoint: Checkpointer | None = None,
    ) -> Batch:
        """Draw candidates until enough are worth evaluating, and evaluate those.

        Parameters
        ----------
        target
            The likelihood and the prior.
        rng
            The source of random numbers.
        size
            The number of likelihood calls.
        checkpoint
            Where to keep the values so far, for a batch that is a long task by itself.

        Returns
        -------
        Batch
            The evaluated draws.

        Raises
        ------
        NoSupportError
            If the prior excludes nearly all candidates.
        FloatingPointError
            If ln L is NaN or +inf, or the margin NaN.
        """
        points, candidates = self._draw(target, rng, size)
        if checkpoint is None:
            evaluation = target.evaluate(ndtr(points))
        else:
            evaluation = _evaluate_in_pieces(target, ndtr(points), rng, checkpoint)
        require_numbers(evaluation)
        return Batch(points, evaluation, self.ln_intensity(points), candidates)

    def _draw(self, target: Target, rng: np.random.Generator, size: int) -> tuple[np.ndarray, int]:
        """Return `size` points to evaluate, and the number of candidates up to the last of them."""
        kept = []
        missing = size
        candidates = 0
        while missing:
            if candidates > _MOST_CANDIDATES_PER_DRAW * size:
                raise NoSupportError(np.inf, 0)
            points = self.density.draw(rng, _CANDIDATES_AT_ONCE)
            rows = np.flatnonzero(target.allows(ndtr(points)))
            if self.screen is not None and rows.size:
                ln_density = self.density.ln_density(points[rows])
                probability = self.screen.probability_at(points[rows], ln_density)
                rows = rows[rng.random(rows.size) < probability]
            rows = rows[:missing]
            missing -= rows.size
            candidates += _CANDIDATES_AT_ONCE if missing else int(rows[-1]) + 1
            kept.append(points[rows])
        return np.concatenate(kept), candidates


def screened(
    target: Target, rng: np.random.Generator, density: StudentMixture | Flow, surrogate: Surrogate
) -> Proposal:
    """Give a density a screen, which is adjusted on trial candidates at no likelihood calls.

    Parameters
    ----------
    target
        The target, of which only the prior is used.
    rng
        The source of random numbers.
    density
        The distribution of the candidates.
    surrogate
        The network that guesses the likelihood.

    Returns
    -------
    Proposal
        The density with its screen.
    """
    points = density.draw(rng, 2 * _CANDIDATES_AT_ONCE)
    points = points[target.allows(ndtr(points))]
    guesses = np.sort(_ln_guessed_weights(surrogate, points, density.ln_density(points)))

    def keeps_too_few(ln_threshold: float) -> bool:
        return Screen(surrogate, ln_threshold).probability(guesses).mean() < _LEAST_ACCEPTANCE

    # The higher the threshold, the more even the weights. Take the highest that keeps enough.
    screen = Screen(surrogate, guesses[bisect_left(guesses, True, key=keeps_too_few) - 1])
    acceptance = screen.probability(guesses).mean()
    # The acceptance that the second term adds per unit of softness, by a finite difference.
    slope = (replace(screen, softness=1e-3).probability(guesses).mean() - acceptance) / 1e-3
    softness = _SOFT_SHARE * acceptance / max(slope, 1e-3)
    return Proposal(density, replace(screen, softness=softness, floor=_FLOOR_SHARE * acceptance))


def _ln_guessed_weights(
    surrogate: Surrogate, points: np.ndarray, ln_density: np.ndarray
) -> np.ndarray:
    return surrogate.ln_likelihood(points) + ln_prior(points) - ln_density


@storable
@dataclass(frozen=True)
class _EvaluatedPieces:
    """The state of a long evaluation: the values of its first pieces, out of `count`."""

    count: int
    values: tuple[Evaluation, ...] = ()

    @property
    def finished(self) -> bool:
        return len(self.values) == self.count


def _evaluate_in_pieces(
    target: Target, unit: np.ndarray, rng: np.random.Generator, checkpoint: Checkpointer
) -> Evaluation:
    pieces = np.split(unit, range(_PIECE, len(unit) - _SHORTEST_PIECE, _PIECE))

    def step(state: _EvaluatedPieces) -> _EvaluatedPieces:
        return replace(state, values=(*state.values, target.evaluate(pieces[len(state.values)])))

    # Another kind of device draws slightly different points, to which saved values do not belong.
    identity = hashlib.sha256(unit.tobytes()).hexdigest()
    state = run_steps(lambda: _EvaluatedPieces(len(pieces)), step, rng, checkpoint, identity)
    return join(state.values)
