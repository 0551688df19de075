"""Components made of others: renamed, varying with another source parameter, or mixed."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.errors import InputError
from experiments.models.components import shapes
from experiments.models.components.base import Component, Parameter, Samples, Values
from experiments.models.components.pairing import PairedMasses
from experiments.models.model import Model

_NODES = 65


@dataclass(frozen=True)
class _Wrapper(Component):
    part: Component

    @property
    def columns(self) -> tuple[str, ...]:
        return self.part.columns

    @property
    def given(self) -> tuple[str, ...]:
        return self.part.given

    @property
    def constraint(self) -> str:  # type: ignore[override]
        return self.part.constraint

    @property
    def wants_whole_arrays(self) -> bool:
        return self.part.wants_whole_arrays

    @property
    def leaves(self) -> tuple[Component, ...]:
        return self.part.leaves

    def span(self, column: str) -> tuple[float, float]:
        return self.part.span(column)

    def quadrature(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        return self.part.quadrature(column)

    def ln_base(self, samples: Samples) -> np.ndarray | float:
        return self.part.ln_base(samples)


@dataclass(frozen=True)
class Renamed(_Wrapper):
    """A component some of whose hyperparameters have other names, as (old, new) pairs."""

    names: tuple[tuple[str, str], ...]

    def __post_init__(self) -> None:
        if unknown := dict(self.names).keys() - self.part.parameters.keys():
            raise InputError(f"it has no parameter {min(unknown)} to rename")

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {dict(self.names).get(name, name): p for name, p in self.part.parameters.items()}

    def inner(self, point: Values) -> Values:
        """The point under the old names."""
        return {name: point[dict(self.names).get(name, name)] for name in self.part.parameters}

    def allows(self, point: Values) -> Any:
        return self.part.allows(self.inner(point))

    def features(self, samples: Samples) -> dict[str, np.ndarray]:
        return self.part.features(samples)

    def constants(self, point: Values) -> Values:
        return self.part.constants(self.inner(point))

    def terms(self, features: Values, constants: Values) -> Any:
        return self.part.terms(features, constants)

    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        return self.draw_given(rng, point, size, {})

    def draw_given(
        self, rng: np.random.Generator, point: Values, size: int, sources: Samples
    ) -> dict[str, np.ndarray]:
        return self.part.draw_given(rng, self.inner(point), size, sources)


@dataclass(frozen=True)
class Varying(_Wrapper):
    """A component whose hyperparameters `names` are NAME + NAME_slope (x - pivot).

    x is the source parameter `column`, from `low` to `high`. The component is normalised at each
    x, by interpolating its constants between 65 values of it.
    """

    names: tuple[str, ...]
    column: str
    pivot: float
    low: float
    high: float

    def __post_init__(self) -> None:
        if unknown := set(self.names) - self.part.parameters.keys():
            raise InputError(f"it has no parameter {min(unknown)} to vary")
        if self.part.given or self.part.wants_whole_arrays:
            raise InputError("a gwpopulation class, or what already varies, cannot vary")
        pairing = isinstance(self.part, PairedMasses) and self.names == ("beta",)
        if not self.given and not (pairing and self.column == "mass_1"):
            raise InputError(
                f"it describes {self.column}, and so cannot vary with it. The exception is a "
                "built-in mass model's beta, with mass_1"
            )
        if "redshift" in self.columns and self.column not in ("mass_1", "mass_ratio"):
            raise InputError("the redshift can vary only with mass_1 or mass_ratio")

    @property
    def given(self) -> tuple[str, ...]:
        return () if self.column in self.columns else (self.column,)

    @property
    def constraint(self) -> str:  # type: ignore[override]
        return f"{self.part.constraint} for {self.column} from {self.low:g} to {self.high:g}"

    @property
    def parameters(self) -> dict[str, Parameter]:
        slopes = {f"{n}_slope": Parameter(f"slope of {n} with {self.column}") for n in self.names}
        return self.part.parameters | slopes

    def at(self, point: Values, x: Any) -> Values:
        """The inner component's hyperparameters at a value of the column."""
        varied = {n: point[n] + point[f"{n}_slope"] * (x - self.pivot) for n in self.names}
        return {name: varied.get(name, point[name]) for name in self.part.parameters}

    def allows(self, point: Values) -> Any:
        allowed: Any = True
        for end in (self.at(point, self.low), self.at(point, self.high)):
            allowed = allowed & self.part.allows(end)
            for name in self.names:
                limits = self.part.parameters[name]
                allowed = allowed & (end[name] >= limits.low) & (end[name] <= limits.high)
        return allowed

    @property
    def nodes(self) -> np.ndarray:
        """The values of the column at which the constants are exact."""
        return np.linspace(self.low, self.high, _NODES)

    def features(self, samples: Samples) -> dict[str, Any]:
        places = shapes.places(samples[self.column], self.low, self.high, _NODES)
        return {"inner": self.part.features(samples), **places}

    def constants(self, point: Values) -> Values:
        stacked = jax.vmap(lambda x: self.part.constants(self.at(point, x)))(self.nodes)
        return jax.tree.map(lambda values: jnp.maximum(values, -1e30), stacked)

    def terms(self, features: Values, constants: Values) -> Any:
        def local(values: Any) -> Any:
            if getattr(values, "ndim", 2) > 1:
                return shapes.StackedTable(values, features["node"], features["past_node"])
            return shapes.interpolated(values, features)

        return self.part.terms(features["inner"], jax.tree.map(local, constants))

    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        if self.given:
            raise InputError(f"drawing {self.columns[0]} needs a model of {self.column}")
        return self.draw_given(rng, point, size, {})

    def draw_given(
        self, rng: np.random.Generator, point: Values, size: int, sources: Samples
    ) -> dict[str, np.ndarray]:
        part: Any = self.part
        if not self.given:
            sources = part.draw(rng, self.at(point, self.low), size)
        places = shapes.places(sources[self.column], self.low, self.high, _NODES)
        nodes = places["node"] + (rng.random(size) < places["past_node"])

        def draw(node: int, count: int, own: Samples) -> Samples:
            there = self.at(point, self.nodes[node])
            if self.given:
                return part.draw_given(rng, there, count, own)
            return part.draw_pairs(rng, there, own["mass_1"])

        return _drawn_by_label(self.columns, nodes, sources, draw)


@dataclass(frozen=True)
class Mixture(Component):
    """Subpopulations over the same columns. The last has the share that the others leave.

    Hyperparameters of one name are shared between them.
    """

    names: tuple[str, ...]
    parts: tuple[Model, ...]

    def __post_init__(self) -> None:
        if len(self.parts) < 2 or len({frozenset(part.columns) for part in self.parts}) > 1:
            raise InputError("a mixture needs two or more parts, over the same source parameters")

    @property
    def columns(self) -> tuple[str, ...]:
        return self.parts[0].columns

    @property
    def _components(self) -> list[Component]:
        return [component for part in self.parts for component in part.components]

    @property
    def given(self) -> tuple[str, ...]:
        return tuple(sorted({n for each in self._components for n in each.given} - {*self.columns}))

    @property
    def constraint(self) -> str:  # type: ignore[override]
        own = dict.fromkeys(component.constraint for component in self._components)
        return "; ".join(["fractions that add up to at most 1", *own])

    @property
    def wants_whole_arrays(self) -> bool:
        return any(component.wants_whole_arrays for component in self._components)

    @property
    def leaves(self) -> tuple[Component, ...]:
        return tuple(leaf for component in self._components for leaf in component.leaves)

    @property
    def parameters(self) -> dict[str, Parameter]:
        shares = {
            f"fraction_{n}": Parameter(f"share of {n}", low=0, high=1) for n in self.names[:-1]
        }
        return shares | {name: p for part in self.parts for name, p in part.parameters.items()}

    def shares(self, point: Values) -> list[Any]:
        """Each part's share of the mergers."""
        shares = [point[f"fraction_{name}"] for name in self.names[:-1]]
        return [*shares, 1 - sum(shares)]

    def span(self, column: str) -> tuple[float, float]:
        lows, highs = zip(*(p.component_of(column).span(column) for p in self.parts), strict=True)
        return min(lows), max(highs)

    def allows(self, point: Values) -> Any:
        allowed = self.shares(point)[-1] >= 0
        for part in self.parts:
            allowed = allowed & part.allows(point)
        return allowed

    def features(self, samples: Samples) -> dict[str, Any]:
        zeros = np.zeros(len(samples[self.columns[0]]))
        return {"parts": [(p.ln_base(samples) + zeros, p.features(samples)) for p in self.parts]}

    def constants(self, point: Values) -> Values:
        return {"shares": self.shares(point), "parts": [p.constants(point) for p in self.parts]}

    def terms(self, features: Values, constants: Values) -> tuple[float, Any]:
        parts = zip(
            self.parts, constants["shares"], features["parts"], constants["parts"], strict=True
        )
        return 0.0, sum(
            share * part.evaluate(own[0], own[1], fixed) for part, share, own, fixed in parts
        )

    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        return self.draw_given(rng, point, size, {})

    def draw_given(
        self, rng: np.random.Generator, point: Values, size: int, sources: Samples
    ) -> dict[str, np.ndarray]:
        labels = np.searchsorted(np.cumsum(self.shares(point)[:-1]), rng.random(size), "right")

        def draw(label: int, count: int, own: Samples) -> Samples:
            return self.parts[label].draw(rng, point, count, own)

        return _drawn_by_label(self.columns, labels, sources, draw)


def _drawn_by_label(
    columns: tuple[str, ...], labels: np.ndarray, sources: Samples, draw: Any
) -> dict[str, np.ndarray]:
    drawn = {name: np.empty(labels.size) for name in columns}
    for label in np.unique(labels):
        rows = labels == label
        own = draw(label, int(rows.sum()), {name: x[rows] for name, x in sources.items()})
        for name in columns:
            drawn[name][rows] = own[name]
    return drawn
