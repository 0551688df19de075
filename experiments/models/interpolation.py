"""Linear interpolation in tables that change with the hyperparameters, at fixed sources."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np


class Position(NamedTuple):
    """Where some values lie in a table.

    Attributes
    ----------
    node, past_node
        The node below each, and how far it is on the way to the next, from 0 to 1.
    """

    node: np.ndarray
    past_node: np.ndarray


def locate(values: np.ndarray, low: float, high: float, nodes: int) -> Position:
    """Find where values lie among evenly spaced nodes.

    Parameters
    ----------
    values
        The values, in NumPy or JAX. Those outside the table count as being at its ends.
    low, high, nodes
        The first and the last node, and the number of nodes.
    """
    position = ((values - low) / (high - low)).clip(0, 1) * (nodes - 1)
    node = position.astype(np.int32).clip(0, nodes - 2)
    return Position(node, position - node)


@dataclass(frozen=True, eq=False)
class StackedTable:
    """A table that differs for each source: it is interpolated between `tables`, at its `row`."""

    tables: jax.Array
    row: Position


def interpolated(table: jax.Array | StackedTable, position: Position) -> jax.Array:
    """Interpolate in a `table` at each source's `position`, in JAX."""

    def at(node: np.ndarray) -> jax.Array:
        if not isinstance(table, StackedTable):
            return table.at[node].get(mode="promise_in_bounds", wrap_negative_indices=False)
        first, second = (table.tables[row, node] for row in (table.row.node, table.row.node + 1))
        return first + table.row.past_node * (second - first)

    below = at(position.node)
    return below + position.past_node * (at(position.node + 1) - below)
