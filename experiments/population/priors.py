"""Priors on a model's hyperparameters: uniform ranges and fixed values."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np

from experiments.errors import InputError
from experiments.population.model import Model

_TRIAL_POINTS = 2**16
_FEWEST_ALLOWED = 10


@dataclass(frozen=True)
class Priors:
    """A range per hyperparameter, of zero width where it is fixed.

    The prior is uniform over the part of these ranges where the model is defined.
    """

    ranges: tuple[tuple[str, float, float], ...]

    @classmethod
    def parse(
        cls, model: Model, entries: Mapping[str, object], key: str = "model.priors"
    ) -> "Priors":
        """Check one entry per hyperparameter: `[low, high]`, or a number to fix it."""
        if unknown := entries.keys() - model.parameters.keys():
            raise InputError(
                f"{key}.{min(unknown)} is not a parameter of this model, which has "
                f"{', '.join(model.parameters)}"
            )
        ranges = []
        for name, parameter in model.parameters.items():
            low, high = _parse_range(f"{key}.{name}", entries.get(name))
            if low < parameter.low or high > parameter.high:
                on_grid = parameter.units == "solMass" and parameter.high < np.inf
                advice = ", or the grid under model.components" if on_grid else ""
                raise InputError(
                    f"{key}.{name} = {entries[name]} reaches outside [{parameter.low:g}, "
                    f"{parameter.high:g}], where the model is defined; change it{advice}"
                )
            ranges.append((name, low, high))
        priors = cls(tuple(ranges))
        trial = priors.points(np.random.default_rng(0).random((_TRIAL_POINTS, priors.dimensions)))
        for part in model.components:
            if Model((part,)).allows(trial).mean() * _TRIAL_POINTS < _FEWEST_ALLOWED:
                raise InputError(f"{key} leaves almost no point with {part.constraint}")
        return priors

    @property
    def dimensions(self) -> int:
        """The number of free hyperparameters."""
        return sum(low < high for _, low, high in self.ranges)

    def points(self, unit: np.ndarray) -> dict[str, np.ndarray]:
        """Every hyperparameter, from rows of the unit cube over the free ones."""
        free = iter(unit.T)
        return {
            name: low + (high - low) * next(free) if low < high else np.full(len(unit), low)
            for name, low, high in self.ranges
        }


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value)


def _parse_range(key: str, entry: object) -> tuple[float, float]:
    pair: Any = entry if isinstance(entry, list | tuple) else [entry, entry]
    if len(pair) != 2 or not all(map(_is_number, pair)) or pair[0] > pair[1]:
        raise InputError(
            f"{key} is {entry!r}, but must be a finite number, which fixes it, "
            "or a range [low, high]"
        )
    return float(pair[0]), float(pair[1])
