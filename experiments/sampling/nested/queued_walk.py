"""Walks that give dynesty new live points. Import this only where bilby is needed.

They move a few coordinates at a time, which mixes about ten times sooner than bilby's moves of
all at once. Walks that do not mix leave ln Z too high and the posterior too narrow.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from bilby.core.sampler.dynesty3_utils import EnsembleWalkSampler
from dynesty.internal_samplers import SamplerReturn
from dynesty.utils import LoglOutput

# A whole difference between two live points carries a walk from one mode to another.
_JUMP_SHARE = 0.1


class TracedWalk(EnsembleWalkSampler):
    """bilby's own walk, which also notes its starting point for the convergence checks."""

    @staticmethod
    def sample(args: Any) -> SamplerReturn:
        """See bilby."""
        start = bytes(args.u)
        end = EnsembleWalkSampler.sample(args)
        end.proposal_stats["start"] = start
        return end


class QueuedWalk(EnsembleWalkSampler):
    """Tunes the length of walks by the rate at which each accepted its steps.

    bilby divides by the latest length, not the walk's own. Over a queue that compounds, and the
    length swings between too long and too short to mix.
    """

    def tune(self, tuning_info: dict[str, int], update: bool = True) -> None:
        """See bilby."""
        length = tuning_info["accept"] + tuning_info["reject"]
        # Averaging rates, not lengths, also keeps one stuck walk from stretching all the others.
        memory, rate = max(self.nlive // 10, 1), max(tuning_info["accept"], 0.5) / length
        self.walks: float = (
            self.naccept * memory / (self.naccept / self.walks * (memory - 1) + rate)
        )
        self.sampler_kwargs["walks"] = min(round(self.walks) + 1, self.maxmcmc)


@dataclass(frozen=True)
class WalkingPool:
    """Stands in for dynesty's pool, and walks a whole queue in step.

    `batched` gives ln L at rows of the unit cube. Without it, points are evaluated one by one.
    """

    size: int
    batched: Callable[[np.ndarray], np.ndarray] | None = None

    def map(self, _: object, queue: Sequence[Any]) -> list[SamplerReturn]:
        """The end of a walk from each queued live point."""
        first = queue[0]
        rng, live = np.random.default_rng(first.rseed), first.live_points
        steps, periodic = first.kwargs["walks"], first.kwargs["periodic"] or []
        points = np.array([each.u for each in queue])
        origins = (points[:, None] == live).all(axis=2).argmax(axis=1)
        heights = np.full(len(points), -np.inf)
        accepted, calls = np.zeros((2, len(points)), int)
        for _step in range(steps):
            trials = points + _moves(rng, live, origins)
            trials[:, periodic] %= 1
            rows = np.flatnonzero(((trials > 0) & (trials < 1)).all(axis=1))
            if self.batched:
                values = self.batched(trials[rows])
            else:
                values = np.array(
                    [float(first.loglikelihood(first.prior_transform(u))) for u in trials[rows]]
                )
            calls[rows] += 1
            rows, values = rows[values > first.loglstar], values[values > first.loglstar]
            points[rows], heights[rows] = trials[rows], values
            accepted[rows] += 1
        counts = [
            {"accept": int(n), "reject": steps - int(n), "start": bytes(each.u)}
            for n, each in zip(accepted, queue, strict=True)
        ]
        return [
            SamplerReturn(u, first.prior_transform(u), LoglOutput(height, False), n, [], own, own)
            for u, height, n, own in zip(points, heights, calls.tolist(), counts, strict=True)
        ]

    def close(self) -> None:
        """There are no processes to end."""

    def join(self) -> None:
        """There are no processes to wait for."""


def _moves(rng: np.random.Generator, live: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """Differences between live points. A walk's own origin among them would favour the centre."""
    count, dimensions = len(origins), live.shape[1]
    others = len(live) - 1
    picks = rng.integers(others, size=count)
    pairs = np.array([picks, (picks + rng.integers(1, others, count)) % others])
    first, second = live[pairs + (pairs >= origins)]
    moving = rng.random((count, dimensions)) < rng.random((count, 1)) ** 3
    moving[np.arange(count), rng.integers(dimensions, size=count)] = True
    lengths = np.exp(rng.uniform(-1, 0.7, count)) * np.sqrt(2 / (moving.sum(axis=1) + 1))
    jumping = rng.random((count, 1)) < _JUMP_SHARE
    return (first - second) * np.where(jumping, 1, lengths[:, None] * moving)
