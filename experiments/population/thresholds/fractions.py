"""The fractions of sources in ranges of their parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from experiments.errors import InputError, setting
from experiments.grids import bin_edges
from experiments.models.components.base import Values
from experiments.models.marginals import marginal
from experiments.models.model import Model

# The cells of the midpoint rule over a range.
_NODES = 256
# Each range gets a panel of one figure.
_MOST_RANGES = 12
# The ranges of arXiv:2510.06220.
_USUAL_RANGES = (
    ("mass_1", 6, 12),
    ("mass_1", 33, 35),
    ("mass_1", 50, 120),
    ("a_1", 0.5, 1),
    ("cos_tilt_1", 0.98, 1),
)


@dataclass(frozen=True)
class Ranges:
    """Ranges of source parameters. Each of the `entries` is a column, and two values of it."""

    entries: tuple[tuple[str, float, float], ...]

    @classmethod
    def parse(cls, model: Model, entries: Sequence[object] | None) -> "Ranges":
        """Check a list of ranges.

        Parameters
        ----------
        model
            The model, which must describe each range.
        entries
            Each `[column, low, high]`. The default is those of the paper's that the model has.

        Raises
        ------
        InputError
            If an entry is malformed, or lies outside the model.
        """
        if entries is None:
            entries = [entry for entry in _USUAL_RANGES if entry[0] in model.columns]
        if not 0 < len(entries) <= _MOST_RANGES:
            raise InputError(f"{setting(cls, 'entries')} must list 1 to {_MOST_RANGES} ranges")
        return cls(tuple(dict.fromkeys(_checked_range(model, entry) for entry in entries)))

    @property
    def labels(self) -> list[str]:
        """Each range in words."""
        return [f"{low:g} < {column} < {high:g}" for column, low, high in self.entries]

    def fractions(self, model: Model, points: Values) -> np.ndarray:
        """Compute the share of a model's mergers in each range, shaped (range, point)."""
        table, rows = np.unique(model.as_table(points), axis=0, return_inverse=True)
        distinct = model.from_table(table)
        found = []
        for column, *ends in self.entries:
            low, high = np.clip(ends, *model.component_of(column).span(column))
            edges = bin_edges(low, high, _NODES, logarithmic=column == "mass_1")
            densities = marginal(model, column, (edges[1:] + edges[:-1]) / 2, distinct)
            found.append((densities @ np.diff(edges))[rows])
        return np.array(found)


def _checked_range(model: Model, entry: object) -> tuple[str, float, float]:
    holds = f"{setting(Ranges, 'entries')} holds {entry}"
    match entry:
        case [str(column), int() | float() as low, int() | float() as high] if (
            column in model.columns and -inf < low < high < inf
        ):
            least, most = model.component_of(column).span(column)
            if high <= least or low >= most:
                raise InputError(
                    f"{holds}, but the model's {column} runs from {least:g} to {most:g}"
                )
            return column, float(low), float(high)
    raise InputError(
        f"{holds}, but a range is [COLUMN, LOW, HIGH] with LOW below HIGH, and a column among "
        f"{', '.join(model.columns)}"
    )
