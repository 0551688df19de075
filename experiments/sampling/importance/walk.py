"""Ensemble Metropolis walks on a cheap density, to find out where a proposal must reach."""

from collections.abc import Callable

import numpy as np

_SNAPSHOTS = 12


def walk(
    rng: np.random.Generator,
    ln_density: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    steps: int,
) -> np.ndarray:
    """Points from the later steps of walkers that move by differences between other walkers."""
    points, heights = start.copy(), ln_density(start)
    count = len(points)
    stride, visited = max(steps // (2 * _SNAPSHOTS), 1), []
    for step in reversed(range(steps)):
        # Steps of many lengths along few coordinates suit funnels and ridges alike.
        moving = rng.random(points.shape, np.float32) < rng.uniform(0.1, 1, (count, 1))
        lengths = np.exp(rng.uniform(-1, 0.7, count)) * np.sqrt(2 / (moving.sum(axis=1) + 1))
        differences = points[rng.permutation(count)] - points[rng.permutation(count)]
        trials = points + lengths[:, None] * moving * differences
        trial_heights = ln_density(trials)
        accepted = trial_heights > heights - rng.exponential(size=count)
        points[accepted], heights[accepted] = trials[accepted], trial_heights[accepted]
        if step % stride == 0 and step < stride * _SNAPSHOTS:
            visited.append(points.copy())
    return np.concatenate(visited)
