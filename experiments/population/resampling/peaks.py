"""Whether the primary mass distribution has a peak in a range of masses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from experiments.errors import InputError, setting
from experiments.models.components.base import Values
from experiments.models.components.pixels import BinnedComponent
from experiments.models.marginals import marginal
from experiments.models.model import Model

# A peak that is narrower than one of these steps is missed.
_NODES = 256


def has_smooth_masses(model: Model) -> bool:
    """Tell whether a model describes the primary mass, and not by bins."""
    if "mass_1" not in model.columns:
        return False
    leaves = model.component_of("mass_1").leaves
    return not any(
        isinstance(each, BinnedComponent) and "mass_1" in each.columns for each in leaves
    )


@dataclass(frozen=True)
class PeakSearch:
    """The search for peaks. A draw has one where p(m1) has a local maximum inside a range.

    Attributes
    ----------
    ranges
        The lowest and the highest mass of each range.
    credibility
        A fit's peak is credible if at least this share of its draws have one.
    """

    ranges: tuple[tuple[float, float], ...]
    credibility: float

    @classmethod
    def parse(cls, model: Model, entries: Sequence[object], credibility: float) -> "PeakSearch":
        """Check the settings.

        Parameters
        ----------
        model
            The model, within whose masses the ranges must lie.
        entries
            `[low, high]`, or a list of such ranges.
        credibility
            The share of draws at which a peak is credible.

        Raises
        ------
        InputError
            If a range or the share is impossible.
        """
        if not 0 < credibility <= 1:
            key = setting(cls, "credibility")
            raise InputError(f"{key} must be above 0 and at most 1, got {credibility}")
        # A density of steps has a local maximum in every bin.
        if not entries or not has_smooth_masses(model):
            return cls((), credibility)
        least, most = model.component_of("mass_1").span("mass_1")
        ranges = []
        for entry in entries if isinstance(entries[0], list | tuple) else [entries]:
            match entry:
                case [int() | float() as low, int() | float() as high] if (
                    least <= low < high <= most
                ):
                    ranges.append((float(low), float(high)))
                case _:
                    raise InputError(
                        f"{setting(cls, 'ranges')} holds {entry}, but each range must be "
                        f"[low, high] within the model's masses, {least:g} to {most:g}"
                    )
        return cls(tuple(dict.fromkeys(ranges)), credibility)

    @property
    def labels(self) -> list[str]:
        """The ranges as text."""
        return [f"{low:g}-{high:g}" for low, high in self.ranges]

    def probabilities(self, model: Model, draws: Values) -> np.ndarray:
        """For each range, count the share of a model's equal-weight draws that have a peak."""
        table, counts = np.unique(model.as_table(draws), axis=0, return_counts=True)
        points = model.from_table(table)
        shares = []
        for low, high in self.ranges:
            density = marginal(model, "mass_1", np.geomspace(low, high, _NODES), points)
            # Rounding must not make a peak out of a flat part.
            raised = density[:, :-1] * (1 + 1e-9)
            has_risen = np.logical_or.accumulate(density[:, 1:] > raised, axis=1)
            falls = density[:, 1:] * (1 + 1e-9) < density[:, :-1]
            shares.append((has_risen & falls).any(axis=1) @ counts / counts.sum())
        return np.array(shares)
