"""The fractions of sources in ranges of their parameters."""

from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np

from experiments.errors import InputError
from experiments.grids import bin_edges
from experiments.models.components.base import Values
from experiments.models.marginals import marginal
from experiments.models.model import Model

_NODES, _MOST_RANGES = 256, 12
_PAPERS: Any = [
    ["mass_1", 6, 12],
    ["mass_1", 33, 35],
    ["mass_1", 50, 120],
    ["a_1", 0.5, 1],
    ["cos_tilt_1", 0.98, 1],
]


@dataclass(frozen=True)
class Ranges:
    """Each a column of the model, and two values."""

    entries: tuple[tuple[str, float, float], ...]

    @classmethod
    def parse(cls, model: Model, entries: Any) -> "Ranges":
        """Check a config's list. Without one, take those of the paper's that the model has."""
        if entries is None:
            entries = [entry for entry in _PAPERS if entry[0] in model.columns]
        if not 0 < len(entries) <= _MOST_RANGES:
            raise InputError(f"threshold.fractions must list 1 to {_MOST_RANGES} ranges")
        for entry in entries:
            triple: Any = entry if isinstance(entry, list) and len(entry) == 3 else [None]
            column, *ends = triple
            numbers = all(isinstance(end, int | float) and isfinite(end) for end in ends)
            if column not in model.columns or not numbers or ends[0] >= ends[1]:
                raise InputError(
                    f"threshold.fractions holds {entry}, but a range is [COLUMN, LOW, HIGH] with "
                    f"LOW below HIGH, and a column among {', '.join(model.columns)}"
                )
            low, high = model.component_of(column).span(column)
            if ends[1] <= low or ends[0] >= high:
                raise InputError(
                    f"threshold.fractions holds {entry}, but the model's {column} runs from "
                    f"{low:g} to {high:g}"
                )
        return cls(tuple(dict.fromkeys((c, float(low), float(high)) for c, low, high in entries)))

    @property
    def labels(self) -> list[str]:
        """Each range in words."""
        return [f"{low:g} < {column} < {high:g}" for column, low, high in self.entries]

    def fractions(self, model: Model, points: Values) -> np.ndarray:
        """The share of all mergers in each range, shaped (range, point)."""
        table, rows = np.unique(model.as_table(points), axis=0, return_inverse=True)
        distinct, found = model.from_table(table), []
        for column, *ends in self.entries:
            low, high = np.clip(ends, *model.component_of(column).span(column))
            edges = bin_edges(low, high, _NODES, logarithmic=column == "mass_1")
            densities = marginal(model, column, (edges[1:] + edges[:-1]) / 2, distinct)
            found.append((densities @ np.diff(edges))[rows])
        return np.array(found)
