"""Whether the primary mass distribution has a peak in a range of masses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from experiments.errors import InputError, setting
from experiments.models.components.b_splines import BSplineMasses
from experiments.models.components.base import Values
from experiments.models.components.pixels import BinnedComponent
from experiments.models.marginals import marginal
from experiments.models.model import Model

# A peak that is narrower than one of these steps is missed.
_NODES = 256
# The ranges around the two peaks that the observed black holes show.
_USUAL_RANGES = ((8, 13), (25, 45))


def has_flexible_masses(model: Model) -> bool:
    """Tell whether a model describes the primary mass by B-splines or by bins."""
    leaves = (leaf for part in model.components for leaf in part.leaves)
    flexible = BinnedComponent | BSplineMasses
    return any(isinstance(leaf, flexible) and "mass_1" in leaf.columns for leaf in leaves)


@dataclass(frozen=True)
class PeakSearch:
    """The search for peaks. A draw has one where p(m1) has a local maximum inside a range.

    B-splines and bins have small local maxima everywhere, whatever the data. They have a peak where
    the mean of p(m1) is higher in the middle third of the range, in ln m1, than in both others.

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
    def parse(
        cls, model: Model, entries: Sequence[object] | None, credibility: float
    ) -> "PeakSearch":
        """Check the settings.

        Parameters
        ----------
        model
            The model, within whose masses the ranges must lie.
        entries
            `[low, high]`, or a list of such ranges. The default is 25 to 45 solar masses, and for
            flexible masses also 8 to 13.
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
        if "mass_1" not in model.columns:
            return cls((), credibility)
        least, most = model.component_of("mass_1").span("mass_1")
        if entries is None:
            usual = _USUAL_RANGES if has_flexible_masses(model) else _USUAL_RANGES[1:]
            entries = [(low, high) for low, high in usual if least <= low and high <= most]
        if not entries:
            return cls((), credibility)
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
            if has_flexible_masses(model):
                left, middle, right = (part.mean(1) for part in np.array_split(density, 3, axis=1))
                shares.append((middle > np.maximum(left, right)) @ counts / counts.sum())
                continue
            # Rounding must not make a peak out of a flat part.
            raised = density[:, :-1] * (1 + 1e-9)
            has_risen = np.logical_or.accumulate(density[:, 1:] > raised, axis=1)
            falls = density[:, 1:] * (1 + 1e-9) < density[:, :-1]
            shares.append((has_risen & falls).any(axis=1) @ counts / counts.sum())
        return np.array(shares)
