"""Separate modes, found by looking for valleys between good points.

Tempering alone loses a narrow mode, which holds almost no mass until late. Once a basin is
known it gets proposals of its own, whatever its mass so far.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_TESTED_LINKS = 64
_MOST_BASINS = 4
_ELITE_SHARE, _MOST_ELITE = 0.25, 1024


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.sum(first**2, axis=1)[:, None] + np.sum(second**2, axis=1) - 2 * first @ second.T


@dataclass(frozen=True)
class Basins:
    """Good points with their heights and basin labels. Basin 0 holds the highest."""

    points: np.ndarray
    heights: np.ndarray
    labels: np.ndarray

    @classmethod
    def single(cls, dimensions: int) -> "Basins":
        """One basin, of which nothing is known."""
        return cls(np.zeros((1, dimensions)), np.array([-np.inf]), np.zeros(1, int))

    @property
    def summits(self) -> np.ndarray:
        """The row of each basin's highest point."""
        return np.unique(self.labels, return_index=True)[1]

    def label(self, points: np.ndarray) -> np.ndarray:
        """The basin of the nearest known point."""
        if not self.labels.any():
            return np.zeros(len(points), int)
        centre, scale = self.points.mean(axis=0), self.points.std(axis=0) + 1e-12
        known = (self.points - centre) / scale
        chunks = np.array_split((points - centre) / scale, len(points) // 2048 + 1)
        nearest = [_squared_distances(chunk, known).argmin(axis=1) for chunk in chunks]
        return self.labels[np.concatenate(nearest)]

    def updated(
        self,
        points: np.ndarray,
        heights: np.ndarray,
        height_between: Callable[[np.ndarray, np.ndarray], np.ndarray],
        depth: float,
    ) -> "Basins":
        """The basins among new points. One whose summit is `depth` below the highest is merged."""
        labels = self.label(points)
        elite: list[int] = []
        for basin in range(self.summits.size):
            rows = np.flatnonzero(labels == basin)
            count = min(_ELITE_SHARE * rows.size, _MOST_ELITE / self.summits.size)
            elite.extend(rows[np.argsort(-heights[rows])[: int(count) + 1]])
        points = np.concatenate([self.points[self.summits], points[elite]])
        heights = np.concatenate([self.heights[self.summits], heights[elite]])
        order = np.argsort(-heights)[: np.isfinite(heights).sum()]
        if order.size < 2:
            return self
        points, heights = points[order], heights[order]

        # Link each point to its nearest higher one. A link across a valley joins two basins.
        scaled = (points - points.mean(axis=0)) / (points.std(axis=0) + 1e-12)
        distances = np.where(np.tri(order.size, k=-1), _squared_distances(scaled, scaled), np.inf)
        parents, lengths = distances.argmin(axis=1), distances.min(axis=1)
        tested = np.argsort(-lengths)[1 : _TESTED_LINKS + 1]
        valleys = height_between(points[tested], points[parents[tested]]) < heights[tested]
        summits = np.sort(tested[valleys & (heights[tested] > heights[0] - depth)])
        summits = summits[: _MOST_BASINS - 1]

        labels = np.zeros(order.size, int)
        labels[summits] = np.arange(summits.size) + 1
        for row in np.setdiff1d(np.arange(1, order.size), summits):
            labels[row] = labels[parents[row]]
        return Basins(points, heights, labels)
