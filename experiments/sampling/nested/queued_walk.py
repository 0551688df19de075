"""Walks that give dynesty new live points. Import this only where bilby is needed.

They move a few coordinates at a time, which mixes about ten times sooner than bilby's moves of
all at once. Walks that do not mix leave ln Z too high and the posterior too narrow.
"""

from collections.abc import Callable, Sequence

import numpy as np
from bilby.core.sampler.dynesty3_utils import EnsembleWalkSampler
from dynesty.internal_samplers import SamplerArgument, SamplerReturn
from dynesty.utils import LoglOutput

from experiments.sampling.moves import step_lengths

# A whole difference between two live points carries a walk from one mode to another. ter Braak
# (2006) makes every tenth move such a jump.
_JUMP_SHARE = 0.1


class QueuedWalk(EnsembleWalkSampler):
    """Tunes the length of walks by the rate at which each accepted its steps.

    bilby divides by the latest length, not the walk's own. Over a queue that compounds, and the
    length swings between too long and too short to mix.
    """

    def tune(self, tuning_info: dict[str, int], update: bool = True) -> None:
        """Update the length of the walks from one walk's counts, as bilby's method does."""
        length = tuning_info["accept"] + tuning_info["reject"]
        rate = max(tuning_info["accept"], 0.5) / length
        # The moving average is as long as bilby's. Averaging rates, not lengths, also keeps one
        # stuck walk from stretching all the others.
        memory = max(self.nlive // 10, 1)
        self.walks: float = (
            self.naccept * memory / (self.naccept / self.walks * (memory - 1) + rate)
        )
        self.sampler_kwargs["walks"] = min(round(self.walks) + 1, self.maxmcmc)


def walk_in_step(
    batched: Callable[[np.ndarray], np.ndarray] | None,
    _: object,
    queue: Sequence[SamplerArgument],
) -> list[SamplerReturn]:
    """Walk from all of dynesty's queued live points at once.

    Parameters
    ----------
    batched
        Gives ln L at rows of the unit cube. Without it, points are evaluated one by one.
    _
        bilby's walk, which this replaces.
    queue
        The start and the settings of each walk.

    Returns
    -------
    list
        The end of each walk.
    """
    first = queue[0]
    rng = np.random.default_rng(first.rseed)
    live = first.live_points
    steps = first.kwargs["walks"]
    periodic = first.kwargs["periodic"] or []
    points = np.array([each.u for each in queue])
    origins = (points[:, None] == live).all(axis=2).argmax(axis=1)
    ln_likelihoods = np.full(len(points), -np.inf)
    accepted = np.zeros(len(points), int)
    calls = np.zeros(len(points), int)
    for _step in range(steps):
        trials = points + _moves(rng, live, origins)
        trials[:, periodic] %= 1
        rows = np.flatnonzero(((trials > 0) & (trials < 1)).all(axis=1))
        if batched:
            values = batched(trials[rows])
        else:
            values = np.array(
                [float(first.loglikelihood(first.prior_transform(u))) for u in trials[rows]]
            )
        calls[rows] += 1
        above = values > first.loglstar
        rows = rows[above]
        points[rows] = trials[rows]
        ln_likelihoods[rows] = values[above]
        accepted[rows] += 1
    ends = []
    for row, point in enumerate(points):
        counts = {"accept": int(accepted[row]), "reject": steps - int(accepted[row])}
        value = LoglOutput(ln_likelihoods[row], False)
        physical = first.prior_transform(point)
        ends.append(SamplerReturn(point, physical, value, int(calls[row]), [], counts, counts))
    return ends


def _moves(rng: np.random.Generator, live: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """Draw differences of two live points. A walk's own origin would favour the centre."""
    count = len(origins)
    dimensions = live.shape[1]
    others = len(live) - 1
    picks = rng.integers(others, size=count)
    pairs = np.array([picks, (picks + rng.integers(1, others, count)) % others])
    first, second = live[pairs + (pairs >= origins)]
    # The cube of a uniform number (tuned) moves a quarter of the coordinates on average.
    moving = rng.random((count, dimensions)) < rng.random((count, 1)) ** 3
    moving[np.arange(count), rng.integers(dimensions, size=count)] = True
    lengths = step_lengths(rng, moving)
    jumping = rng.random((count, 1)) < _JUMP_SHARE
    return (first - second) * np.where(jumping, 1, lengths * moving)
