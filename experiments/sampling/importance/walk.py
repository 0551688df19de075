"""Ensemble Metropolis walks on a cheap density, to find out where a proposal must reach."""

from collections.abc import Callable

import numpy as np

from experiments.sampling.moves import step_lengths

# The walkers' positions are recorded this often (tuned), over the second half of the steps.
_SNAPSHOTS = 12


def walk(
    rng: np.random.Generator,
    ln_density: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    steps: int,
) -> np.ndarray:
    """Move an ensemble of walkers by differential evolution.

    All walkers move at once, so detailed balance holds only for a large ensemble. That is enough
    here: the points only train a proposal.

    Parameters
    ----------
    rng
        The source of random numbers.
    ln_density
        The log density at rows of points, up to a constant.
    start
        The first position of each walker, shaped (walker, dimension).
    steps
        The number of moves that each walker tries.

    Returns
    -------
    numpy.ndarray
        Positions from the later steps, shaped (point, dimension).
    """
    points = start.copy()
    current = ln_density(start)
    walkers = len(points)
    stride = max(steps // (2 * _SNAPSHOTS), 1)
    visited = []
    for steps_left in reversed(range(steps)):
        # Each walker moves between a tenth and all of its coordinates.
        moving = rng.random(points.shape, np.float32) < rng.uniform(0.1, 1, (walkers, 1))
        lengths = step_lengths(rng, moving)
        differences = points[rng.permutation(walkers)] - points[rng.permutation(walkers)]
        trials = points + lengths * moving * differences
        proposed = ln_density(trials)
        accepted = proposed > current - rng.exponential(size=walkers)
        points[accepted] = trials[accepted]
        current[accepted] = proposed[accepted]
        if steps_left % stride == 0 and steps_left < stride * _SNAPSHOTS:
            visited.append(points.copy())
    return np.concatenate(visited)
