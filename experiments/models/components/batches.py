"""Compiled functions of hyperparameter points, called in batches so that none compiles twice."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

BATCH = 64


def in_batches(function: Callable[[Any], Any], rows: Any) -> np.ndarray:
    """`function` in float64 on a tree of arrays with a row per point; without any, on one row."""
    size, results = min(map(len, jax.tree.leaves(rows)), default=1), []
    with jax.enable_x64():
        for start in range(0, size, BATCH):
            chosen = np.resize(np.arange(start, min(start + BATCH, size)), BATCH)
            results.append(function(jax.tree.map(lambda values: values[chosen], rows)))  # noqa: B023
    return np.concatenate(results)[:size].astype(float)
