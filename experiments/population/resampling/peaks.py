"""Whether the primary mass distribution has a peak in a range of masses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from experiments.errors import InputError
from experiments.models.components.base import Values
from experiments.models.marginals import marginal
from experiments.models.model import Model

_NODES = 256


@dataclass(frozen=True)
class PeakSearch:
    """A draw has a peak in a range if p(m1) has a local maximum strictly inside it.

    A fit's peak is credible if at least the share `credibility` of its draws have one.
    """

    ranges: tuple[tuple[float, float], ...]
    credibility: float

    @classmethod
    def parse(cls, model: Model, entries: Sequence[Any], credibility: float) -> "PeakSearch":
        """Check `[low, high]`, or a list of such ranges."""
        if not 0 < credibility <= 1:
            raise InputError(
                f"bootstrap.peak_credibility must be above 0 and at most 1, got {credibility}"
            )
        if "mass_1" not in model.columns or not entries:
            return cls((), credibility)
        least, most = model.component_of("mass_1").span("mass_1")
        ranges = []
        for entry in entries if isinstance(entries[0], list | tuple) else [entries]:
            numbers = isinstance(entry, list | tuple) and all(
                isinstance(x, int | float) for x in entry
            )
            if not numbers or len(entry) != 2 or not least <= entry[0] < entry[1] <= most:
                raise InputError(
                    f"bootstrap.peak_ranges holds {entry}, but each range must be [low, high] "
                    f"within the model's masses, {least:g} to {most:g}"
                )
            ranges.append((float(entry[0]), float(entry[1])))
        return cls(tuple(dict.fromkeys(ranges)), credibility)

    @property
    def labels(self) -> list[str]:
        """The ranges as text."""
        return [f"{low:g}-{high:g}" for low, high in self.ranges]

    def probabilities(self, model: Model, draws: Values) -> np.ndarray:
        """For each range, the share of equal-weight draws that have a peak there."""
        table, counts = np.unique(model.as_table(draws), axis=0, return_counts=True)
        points, shares = model.from_table(table), []
        for low, high in self.ranges:
            density = marginal(model, "mass_1", np.geomspace(low, high, _NODES), points)
            # Rounding must not make a peak out of a flat stretch.
            raised = density[:, :-1] * (1 + 1e-9)
            has_risen = np.logical_or.accumulate(density[:, 1:] > raised, axis=1)
            falls = density[:, 1:] * (1 + 1e-9) < density[:, :-1]
            shares.append((has_risen & falls).any(axis=1) @ counts / counts.sum())
        return np.array(shares)
