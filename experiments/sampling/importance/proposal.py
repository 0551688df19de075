"""Proposals, and the evaluated batches that they yield."""

from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from experiments.sampling.evaluation_cache import EvaluationCache
from experiments.sampling.importance.flow import Flow
from experiments.sampling.importance.mixture import StudentMixture, ln_prior
from experiments.sampling.importance.surrogate import Surrogate
from experiments.sampling.target import (
    Checkpointer,
    Evaluation,
    NoSupportError,
    Target,
    join,
    tempered,
)
from experiments.sampling.weights import effective_size

_CANDIDATES = 4096
# Likelihoods work in batches, so draws are requested in multiples of this.
_STRIDE = 64
_MOST_CANDIDATES_PER_POINT = 10**5
# Candidates are cheap but not free: at least this share of them is evaluated.
_ACCEPTANCE = 0.025
# Shares of the evaluations that distrust the surrogate: partly, and entirely.
_DOUBTING_SHARE, _BLIND_SHARE = 0.25, 0.1


@dataclass(frozen=True)
class Screen:
    """Keeps a candidate with a chance that rises with its guessed weight, and is never zero."""

    surrogate: Surrogate
    ln_certain: float
    doubt: float = 0.0
    floor: float = 0.0

    def chance(self, ln_guessed_weights: np.ndarray) -> np.ndarray:
        """The probability of evaluating each candidate."""
        ratio = np.exp(np.minimum(ln_guessed_weights - self.ln_certain, 0))
        return np.minimum(ratio + self.doubt * ratio**0.3 + self.floor, 1)


@dataclass(frozen=True)
class Proposal:
    """Draws from a density, thinned by a screen if there is one."""

    density: StudentMixture | Flow
    screen: Screen | None = None

    def ln_intensity(self, points: np.ndarray) -> np.ndarray:
        """The density of evaluated points per candidate drawn."""
        ln_density = self.density.ln_density(points)
        if self.screen is None:
            return ln_density
        return ln_density + np.log(self._chance(self.screen, points, ln_density))

    @staticmethod
    def _chance(screen: Screen, points: np.ndarray, ln_density: np.ndarray) -> np.ndarray:
        return screen.chance(screen.surrogate.ln_likelihood(points) + ln_prior(points) - ln_density)

    def sample(
        self,
        target: Target,
        rng: np.random.Generator,
        size: int,
        checkpoint: Checkpointer | None = None,
    ) -> "Batch":
        """Draw candidates until `size` are worth evaluating, and evaluate those."""
        kept, wanted, candidates = [], size, 0
        while wanted:
            if candidates > _MOST_CANDIDATES_PER_POINT * size:
                raise NoSupportError(np.inf, 0)
            points = self.density.draw(rng, _CANDIDATES)
            rows = np.flatnonzero(target.allows(ndtr(points)))
            if self.screen is not None and rows.size:
                ln_density = self.density.ln_density(points[rows])
                chance = self._chance(self.screen, points[rows], ln_density)
                rows = rows[rng.random(rows.size) < chance]
            rows = rows[:wanted]
            wanted -= rows.size
            candidates += _CANDIDATES if wanted else int(rows[-1]) + 1
            kept.append(points[rows])
        points = np.concatenate(kept)
        evaluation = EvaluationCache(target, checkpoint).evaluate(ndtr(points))
        if np.isnan(evaluation.margin).any() or not (evaluation.ln_likelihood < np.inf).all():
            raise FloatingPointError("the likelihood or its cut is NaN or +inf inside the prior")
        return Batch(points, evaluation, self.ln_intensity(points), candidates)

    def produce(
        self,
        target: Target,
        rng: np.random.Generator,
        wanted: float,
        first: int,
        patience: float,
        budget: float,
    ) -> "Batch":
        """Draw `first` points, and more until `wanted` are effective or `budget` is spent.

        Stops early where that would take over `patience` calls per effective sample.
        """
        batch = self.sample(target, rng, first)
        while (effective := effective_size(batch.ln_weights())) < wanted:
            missing = len(batch) * (wanted / max(effective, 1) - 1)
            if missing > patience * wanted + first or len(batch) >= budget:
                break
            step = min(1.02 * missing, len(batch), budget - len(batch))
            batch = batch.extended(self.sample(target, rng, _STRIDE * int(step // _STRIDE + 1)))
        return batch


def screened(
    target: Target, rng: np.random.Generator, density: StudentMixture | Flow, surrogate: Surrogate
) -> Proposal:
    """Tune a screen on trial candidates, which costs no likelihood calls."""
    points = density.draw(rng, 2 * _CANDIDATES)
    points = points[target.allows(ndtr(points))]
    guesses = np.sort(
        surrogate.ln_likelihood(points) + ln_prior(points) - density.ln_density(points)
    )
    # Only above this level is every candidate evaluated. The higher it is, the evener the weights.
    row = bisect_left(
        guesses, True, key=lambda ln: Screen(surrogate, ln).chance(guesses).mean() < _ACCEPTANCE
    )
    screen = Screen(surrogate, guesses[row - 1])
    acceptance = screen.chance(guesses).mean()
    doubted = (replace(screen, doubt=1e-3).chance(guesses).mean() - acceptance) / 1e-3
    doubt = _DOUBTING_SHARE * acceptance / max(doubted, 1e-3)
    return Proposal(density, replace(screen, doubt=doubt, floor=_BLIND_SHARE * acceptance))


@dataclass(frozen=True)
class Batch:
    """Evaluated points, out of `candidates` drawn with an average `ln_intensity` at each."""

    points: np.ndarray
    evaluation: Evaluation
    ln_intensity: np.ndarray
    candidates: int

    def __len__(self) -> int:
        return len(self.points)

    def ln_weights(self, level: float = np.inf) -> np.ndarray:
        """Weights whose sum estimates the evidence on the unit cube, at a tempering level."""
        ln_ratios = ln_prior(self.points) - self.ln_intensity - np.log(self.candidates)
        return ln_ratios + tempered(self.evaluation, level)

    def extended(self, other: "Batch") -> "Batch":
        """Both batches as one. They must come from the same proposal."""
        return Batch(
            np.concatenate([self.points, other.points]),
            join([self.evaluation, other.evaluation]),
            np.concatenate([self.ln_intensity, other.ln_intensity]),
            self.candidates + other.candidates,
        )
