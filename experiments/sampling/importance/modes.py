"""The separate modes of a likelihood, found by looking for valleys between good points.

Tempering alone loses a narrow mode, which holds almost no mass until late. Once a mode is known it
gets proposals of its own, whatever its mass so far.

Each good point is linked to the nearest one of higher ln L. The longest links are suspect, and one
is cut if ln L at its midpoint is below that at both ends. This is nearest-better clustering (Preuss
2010, "Niching the CMA-ES via nearest-better clustering") with a hill-valley test (Ursem 1999,
"Multinational evolutionary algorithms").
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from experiments.sampling.checkpoints import storable

# Each tested link costs a likelihood call, so this adds at most 6% to a round.
_TESTED_LINKS = 64
# More modes would each get too few of a round's draws to fit a mixture to.
_MOST_MODES = 4
# The good points are the best quarter of each mode's new points (tuned). Their number is limited
# because the distances of all pairs are computed.
_GOOD_SHARE = 0.25
_MOST_GOOD_POINTS = 1024
_POINTS_LABELLED_AT_ONCE = 2048


@storable
@dataclass(frozen=True)
class Modes:
    """Good points, from the best to the worst, and the mode to which each belongs.

    Attributes
    ----------
    points
        The points in the normal space, shaped (point, dimension).
    ln_likelihood
        ln L at each, less the penalty beyond the cut.
    labels
        The mode of each, counted from 0 for the one with the highest peak.
    """

    points: np.ndarray
    ln_likelihood: np.ndarray
    labels: np.ndarray

    @classmethod
    def single(cls, dimensions: int) -> "Modes":
        """Make one mode, of which nothing is known."""
        return cls(np.zeros((1, dimensions)), np.array([-np.inf]), np.zeros(1, int))

    @property
    def peaks(self) -> np.ndarray:
        """The row of each mode's best point."""
        return np.unique(self.labels, return_index=True)[1]

    def label(self, points: np.ndarray) -> np.ndarray:
        """Assign each point to the mode of the nearest good point, in standardised coordinates."""
        if not self.labels.any():
            return np.zeros(len(points), int)
        centre = self.points.mean(axis=0)
        scale = self.points.std(axis=0) + 1e-12
        known = (self.points - centre) / scale
        chunk_count = len(points) // _POINTS_LABELLED_AT_ONCE + 1
        chunks = np.array_split((points - centre) / scale, chunk_count)
        nearest = [_squared_distances(chunk, known).argmin(axis=1) for chunk in chunks]
        return self.labels[np.concatenate(nearest)]

    def updated(
        self,
        points: np.ndarray,
        ln_likelihood: np.ndarray,
        ln_likelihood_between: Callable[[np.ndarray, np.ndarray], np.ndarray],
        depth: float,
    ) -> "Modes":
        """Find the modes among new points and the peaks that are known.

        Parameters
        ----------
        points, ln_likelihood
            The new points, and ln L at each.
        ln_likelihood_between
            Gives ln L midway between each row of one array of points and that of another.
        depth
            A mode whose peak is this far below the highest in ln L is merged with its neighbour.

        Returns
        -------
        Modes
            The new modes, or these if under two points have a likelihood above zero.
        """
        good = self._good_rows(points, ln_likelihood)
        points = np.concatenate([self.points[self.peaks], points[good]])
        ln_likelihood = np.concatenate([self.ln_likelihood[self.peaks], ln_likelihood[good]])
        order = np.argsort(-ln_likelihood)[: np.isfinite(ln_likelihood).sum()]
        if order.size < 2:
            return self
        points = points[order]
        ln_likelihood = ln_likelihood[order]

        scaled = (points - points.mean(axis=0)) / (points.std(axis=0) + 1e-12)
        distances = np.where(np.tri(order.size, k=-1), _squared_distances(scaled, scaled), np.inf)
        nearest_better = distances.argmin(axis=1)
        # The best point has no link, and comes first with an infinite distance.
        tested = np.argsort(-distances.min(axis=1))[1 : _TESTED_LINKS + 1]
        midway = ln_likelihood_between(points[tested], points[nearest_better[tested]])
        across_valley = midway < ln_likelihood[tested]
        high_enough = ln_likelihood[tested] > ln_likelihood[0] - depth
        minor_peaks = np.sort(tested[across_valley & high_enough])[: _MOST_MODES - 1]

        labels = np.zeros(order.size, int)
        labels[minor_peaks] = np.arange(minor_peaks.size) + 1
        for row in np.setdiff1d(np.arange(1, order.size), minor_peaks):
            labels[row] = labels[nearest_better[row]]
        return Modes(points, ln_likelihood, labels)

    def _good_rows(self, points: np.ndarray, ln_likelihood: np.ndarray) -> list[int]:
        """Choose the best points of each mode, so that a low mode keeps some too."""
        labels = self.label(points)
        good: list[int] = []
        for mode in range(self.peaks.size):
            rows = np.flatnonzero(labels == mode)
            count = min(_GOOD_SHARE * rows.size, _MOST_GOOD_POINTS / self.peaks.size)
            good.extend(rows[np.argsort(-ln_likelihood[rows])[: int(count) + 1]])
        return good


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.sum(first**2, axis=1)[:, None] + np.sum(second**2, axis=1) - 2 * first @ second.T
