"""Arrays brought to a fixed length, so that a compiled function is not compiled again."""

from collections.abc import Callable

import jax
import numpy as np


def padded(values: np.ndarray, length: int) -> np.ndarray:
    """Repeat the rows of an array until there are `length` of them.

    Repeats are as valid as the rows themselves, which zeros might not be.
    """
    return np.resize(values, (length, *values.shape[1:]))


def in_batches[Rows](
    function: Callable[[Rows], jax.Array | np.ndarray], rows: Rows, size: int
) -> np.ndarray:
    """Apply a function of each row to any number of rows, in padded batches of one size.

    Parameters
    ----------
    function
        Takes a batch, and returns an array with one row for each of its rows.
    rows
        An array, or a tree of arrays of one length. A tree without arrays counts as one row.
    size
        The number of rows in a batch.

    Returns
    -------
    numpy.ndarray
        The result for each row, in float64.
    """
    count = min(map(len, jax.tree.leaves(rows)), default=1)

    def batch(start: int) -> Rows:
        return jax.tree.map(lambda values: padded(values[start : start + size], size), rows)

    results = [function(batch(start)) for start in range(0, max(count, 1), size)]
    return np.concatenate(results)[:count].astype(float)
