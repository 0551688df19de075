"""Priors on a model's hyperparameters: ranges, fixed values and bilby's distributions."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np

from experiments.errors import InputError
from experiments.models.distributions import Distribution
from experiments.models.model import Model

End = float | str

_TRIAL_POINTS = 2**16
_FEWEST_ALLOWED = 10
# A posterior rails if it has twice the prior's share in the outermost twentieth of a range.
_EDGE_WIDTH, _RAILING_SHARE = 0.05, 0.1


@dataclass(frozen=True)
class Priors:
    """A range per hyperparameter, of zero width where it is fixed.

    The prior is uniform over the part of these ranges where the model is defined. An end may
    name an earlier hyperparameter; the range is then uniform given that one.
    """

    ranges: tuple[tuple[str, End, End], ...]
    #: The ranges that are not uniform.
    shapes: tuple[tuple[str, Distribution], ...] = ()

    @classmethod
    def parse(
        cls,
        model: Model,
        entries: Mapping[str, object],
        key: str = "model.priors",
        places: Mapping[str, str] | None = None,
    ) -> "Priors":
        """Check one entry per hyperparameter: `[low, high]`, a number, or a prior of bilby's.

        A name that ends in * gives every hyperparameter that starts so and has no entry.
        Messages call an entry `key.NAME`, unless `places` says where else it comes from.
        """
        places = places or {}
        labels = {name: f"{key}.{name}" for name in (*entries, *model.parameters)} | dict(places)
        wildcards = {name[:-1]: entry for name, entry in entries.items() if name.endswith("*")}
        unknown = {
            f"{start}*"
            for start in wildcards
            if not any(name.startswith(start) for name in model.parameters)
        }
        entries = {
            name: entry
            for start, entry in wildcards.items()
            for name in model.parameters
            if name.startswith(start)
        } | {name: entry for name, entry in entries.items() if not name.endswith("*")}
        unknown |= entries.keys() - model.parameters.keys()
        if unknown:
            raise InputError(
                f"{labels[min(unknown)]} is not a parameter of this model, which has "
                f"{', '.join(model.parameters)}"
            )
        if missing := [name for name in model.parameters if name not in entries]:
            raise InputError(f"{key} needs an entry for {', '.join(missing)}")
        ranges, shapes = [], []
        extents: dict[str, tuple[float, float]] = {}
        for name, parameter in model.parameters.items():
            low: End
            high: End
            if isinstance(entry := entries[name], str) and "(" in entry:
                shape = Distribution.parse(labels[name], entry)
                low, high = extents[name] = shape.support
                shapes += [(name, shape)] * (shape.kind not in ("Uniform", "DeltaFunction"))
            else:
                low, high, extents[name] = _parse_range(labels[name], entry, extents)
            if extents[name][0] < parameter.low or extents[name][1] > parameter.high:
                on_grid = parameter.units == "solMass" and parameter.high < np.inf
                advice = ", or the grid under model.components" if on_grid else ""
                raise InputError(
                    f"{labels[name]} = {entries[name]} reaches outside [{parameter.low:g}, "
                    f"{parameter.high:g}], where the model is defined; change it{advice}"
                )
            ranges.append((name, low, high))
        priors = cls(tuple(ranges), tuple(shapes))
        trial = priors.trial_points()
        for part in model.components:
            if Model((part,)).allows(trial).mean() * _TRIAL_POINTS < _FEWEST_ALLOWED:
                problem = f"{key} leaves almost no point with {part.constraint}"
                others = [f"see {places[name]}" for name in part.parameters if name in places]
                raise InputError("; ".join([problem, *others]))
        return priors

    def trial_points(self) -> dict[str, np.ndarray]:
        """Many points of the ranges, always the same, whether or not the model is defined there."""
        return self.points(np.random.default_rng(0).random((_TRIAL_POINTS, self.dimensions)))

    @property
    def dimensions(self) -> int:
        """The number of free hyperparameters."""
        return sum(low != high for _, low, high in self.ranges)

    def as_text(self) -> str:
        """The lines of a bilby `.prior` file. What that cannot express is a comment."""
        shapes, lines = dict(self.shapes), []
        for name, low, high in self.ranges:
            plain = low if low == high else f"Uniform(minimum={low}, maximum={high})"
            depends = isinstance(low, str) or isinstance(high, str)
            lines.append("# " * depends + f"{name} = {shapes.get(name, plain)}")
        return "\n".join(lines)

    def points(self, unit: np.ndarray) -> dict[str, np.ndarray]:
        """Every hyperparameter, from rows of the unit cube over the free ones."""
        free, shapes = iter(unit.T), dict(self.shapes)
        points: dict[str, np.ndarray] = {}
        for name, *ends in self.ranges:
            low, high = (points[end] if isinstance(end, str) else end for end in ends)
            share = next(free) if ends[0] != ends[1] else np.zeros(len(unit))
            points[name] = (
                shapes[name].values(share) if name in shapes else low + (high - low) * share
            )
        return points

    def unit(self, points: Mapping[str, np.ndarray]) -> np.ndarray:
        """The inverse of `points`."""
        columns = []
        for name, *ends in self.ranges:
            low, high = (points[end] if isinstance(end, str) else end for end in ends)
            if shape := dict(self.shapes).get(name):
                columns.append(shape.unit(points[name]))
            elif ends[0] != ends[1]:
                columns.append((points[name] - low) / (high - low))
        return np.column_stack(columns)

    def railing(self, model: Model, unit: np.ndarray) -> str:
        """The ends at which equal-weight draws pile up, but for the model's own limits."""
        free, ends = [entry for entry in self.ranges if entry[1] != entry[2]], []
        for (name, low, high), shares in zip(free, unit.T, strict=True):
            parameter = model.parameters[name]
            for side, end, limit, gaps in (
                ("lower", low, parameter.low, shares),
                ("upper", high, parameter.high, 1 - shares),
            ):
                chosen = end != limit and not isinstance(end, str) and isfinite(end)
                if chosen and np.mean(gaps < _EDGE_WIDTH) > _RAILING_SHARE:
                    ends.append(f"{name} ({side})")
        return ", ".join(ends)

    def draw(self, model: Model, rng: np.random.Generator, size: int) -> dict[str, np.ndarray]:
        """Independent points. The first ones do not depend on `size`."""
        unit = np.empty((0, self.dimensions))
        while len(unit) < size:
            trial = rng.random((_TRIAL_POINTS, self.dimensions))
            unit = np.vstack([unit, trial[model.allows(self.points(trial))]])
        return self.points(unit[:size])


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value)


def _parse_range(
    key: str, entry: object, earlier: Mapping[str, tuple[float, float]]
) -> tuple[End, End, tuple[float, float]]:
    """The ends of a range, and the least and greatest value that it can give."""
    pair: Any = entry if isinstance(entry, list | tuple) else [entry, entry]
    if len(pair) == 2 and all(_is_number(end) or str(end) in earlier for end in pair):
        low, high = (end if isinstance(end, str) else float(end) for end in pair)
        lows, highs = (earlier[end] if isinstance(end, str) else (end, end) for end in (low, high))
        if low == high or lows[1] <= highs[0]:
            return low, high, (lows[0], highs[1])
    raise InputError(
        f"{key} is {entry!r}, but must be a finite number, which fixes it, a prior of "
        "bilby's, or a range [low, high]. An end may name an earlier parameter, if low then "
        "never exceeds high"
    )
