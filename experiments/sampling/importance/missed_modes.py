"""A search for modes that every repeat has missed, once the repeats agree.

Tempering follows the mass, and a narrow mode has none until it is too late. But far from its peak,
such a mode still raises ln L above the trend of the rest. So the prior draws that lie highest
above a quadratic fit are taken as starts, and each is climbed to its peak. The best posterior draw
is climbed too, which finds a spike on top of a known mode.

A peak counts as missed if the mass around it is large, and the final proposals hardly reach it.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from experiments.sampling.importance.mixture import StudentMixture, ln_prior
from experiments.sampling.importance.proposal import Batch, Proposal
from experiments.sampling.target import Target, tempered

# These three bound the cost: about 5,000 calls in 13 dimensions.
_CLIMBERS = 12
_MOST_ITERATIONS = 16
_STEP_LENGTHS = np.geomspace(0.002, 1, 6)
# A climb ends once an iteration gains less than this in ln L.
_LEAST_GAIN = 0.02
# The step of a finite difference in the unit cube, long enough to outweigh float32's rounding.
_DIFFERENCE = 1e-3
# The quadratic is fitted only if there are this many draws for each of its coefficients.
_DRAWS_PER_COEFFICIENT = 3
# A region is unseen where one draw would have had over this share of the whole weight. If such
# regions hold the same share of the mass, that is an error beyond those of a few thousand samples.
_NOTABLE_SHARE = 0.02
# The draws that measure the mass around a peak, and the degrees of freedom of their distribution.
_TRIAL_DRAWS = 256
_FREEDOM = 8.0


class ModeSearch:
    """One search. It counts its likelihood `calls`.

    Parameters
    ----------
    target
        The likelihood and the prior.
    finals
        The final proposal and the final draws of each repeat.
    """

    def __init__(self, target: Target, finals: Sequence[tuple[Proposal, Batch]]) -> None:
        self.calls = 0
        self._target = target
        self._finals = finals
        ln_evidences = [logsumexp(batch.ln_weights()) for _, batch in finals]
        self._ln_evidence = logsumexp(ln_evidences) - np.log(len(finals))

    def missed_regions(
        self, rng: np.random.Generator, prior_draws: Batch
    ) -> tuple[StudentMixture, ...]:
        """Give a distribution around each missed peak, from some `prior_draws` and an `rng`."""
        batch = self._finals[0][1]
        unit = ndtr(batch.points)
        best = unit[tempered(batch.evaluation, np.inf).argmax()]
        weights = np.exp(batch.ln_weights() - batch.ln_weights().max())
        covariance = np.atleast_2d(np.cov(unit.T, aweights=weights, ddof=0))
        peaks, heights = _climb(self._ln_likelihood, [best, *_suspects(prior_draws)], covariance)

        regions: list[StudentMixture] = []
        tried: list[StudentMixture] = []
        for row in np.argsort(-heights):
            peak = ndtri(peaks[row : row + 1])
            is_new = all(_is_far(peak, region) for region in tried)
            if is_new and self._unseen(peak, heights[row : row + 1])[0]:
                tried.append(region := self._around(peak, heights[row]))
                trial = Proposal(region).sample(self._target, rng, _TRIAL_DRAWS)
                self.calls += _TRIAL_DRAWS
                unseen = self._unseen(trial.points, tempered(trial.evaluation, np.inf))
                ln_mass = logsumexp(np.where(unseen, trial.ln_weights(), -np.inf))
                if ln_mass > self._ln_evidence + np.log(_NOTABLE_SHARE):
                    regions.append(region)
        return tuple(regions)

    def _ln_likelihood(self, unit: np.ndarray) -> np.ndarray:
        """Compute ln L with the soft cut, for points along any leading axes."""
        rows = unit.reshape(-1, unit.shape[-1])
        values = np.full(len(rows), -np.inf)
        if (allowed := self._target.allows(rows)).any():
            self.calls += int(allowed.sum())
            values[allowed] = tempered(self._target.evaluate(rows[allowed]), 1)
        return values.reshape(unit.shape[:-1])

    def _unseen(self, points: np.ndarray, ln_likelihood: np.ndarray) -> np.ndarray:
        """Mark the points at which one final draw would have had a notable share of the weight."""
        ln_draws = np.logaddexp.reduce(
            [each.ln_intensity(points) + np.log(batch.candidates) for each, batch in self._finals]
        )
        ln_shares = ln_likelihood + ln_prior(points) - ln_draws - self._ln_evidence
        return ln_shares > np.log(_NOTABLE_SHARE)

    def _around(self, peak: np.ndarray, height: float) -> StudentMixture:
        """Make a distribution as wide, along each axis, as ln L is about a peak."""
        dimensions = peak.shape[1]
        widths = np.full(dimensions, 0.03)
        for _ in range(4):
            sides = self._ln_likelihood(ndtr(peak + np.array([np.diag(widths), -np.diag(widths)])))
            # A normal falls by 1/2 at its width. One side may lie beyond a wall.
            falls = (height - np.where(np.isinf(sides), sides.max(axis=0), sides)).mean(axis=0)
            widths = np.minimum(widths / np.sqrt(2 * falls.clip(0.02, 50)), 1)
        return StudentMixture(np.ones(1), peak, np.diag(widths)[None], np.array([_FREEDOM]))


def _is_far(point: np.ndarray, region: StudentMixture) -> bool:
    """Tell whether a point lies more than two widths from a region's centre, on average."""
    return bool(np.mean(((point - region.means) / np.diag(region.factors[0])) ** 2) > 4)


def _suspects(draws: Batch) -> np.ndarray:
    """Choose the prior draws that lie highest above a quadratic fit to ln L, on the unit cube."""
    ln_likelihood = tempered(draws.evaluation, 1)
    finite = np.isfinite(ln_likelihood)
    unit = ndtr(draws.points[finite])
    residuals = ln_likelihood[finite]
    linear = np.column_stack([np.ones(len(unit)), unit - 0.5])
    first, second = np.triu_indices(linear.shape[1])
    if len(unit) >= _DRAWS_PER_COEFFICIENT * first.size:
        design = linear[:, first] * linear[:, second]
        residuals = residuals - design @ np.linalg.lstsq(design, residuals)[0]
    # In few dimensions, the prior draws themselves leave little unseen.
    return unit[np.argsort(-residuals)[: min(_CLIMBERS - 1, unit.shape[1])]]


def _climb(
    ln_likelihood: Callable[[np.ndarray], np.ndarray],
    starts: Sequence[np.ndarray],
    covariance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Climb by steepest ascent, and return where each start ends and ln L there.

    Each iteration tries steps along the gradient, and along the gradient times the known
    posterior's covariance, which is Newton's direction for a mode of the same shape.
    """
    inside = _DIFFERENCE / 100, 1 - _DIFFERENCE / 100
    points = np.array(starts).clip(*inside)
    heights = ln_likelihood(points)
    climbing = np.flatnonzero(np.isfinite(heights))
    for _ in range(_MOST_ITERATIONS):
        if not climbing.size:
            break
        here = points[climbing]
        steps = np.where(here < 0.5, _DIFFERENCE, -_DIFFERENCE)
        beside = ln_likelihood(here[:, None] + steps[:, None] * np.eye(here.shape[1]))
        gradients = np.nan_to_num((beside - heights[climbing, None]) / steps, posinf=0, neginf=0)
        directions = np.stack([gradients, gradients @ covariance], axis=1)
        directions /= np.linalg.norm(directions, axis=2, keepdims=True) + 1e-300
        trials = here[:, None, None] + _STEP_LENGTHS[:, None] * directions[:, :, None]
        trials = trials.reshape(len(here), -1, here.shape[1]).clip(*inside)
        values = ln_likelihood(trials)
        gains = values.max(axis=1) - heights[climbing]
        better = gains > 0
        points[climbing[better]] = trials[better, values.argmax(axis=1)[better]]
        heights[climbing[better]] = values.max(axis=1)[better]
        climbing = climbing[gains > _LEAST_GAIN]
    return points, heights
