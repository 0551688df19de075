"""Components made of others: renamed, varying with another source parameter, or mixed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from experiments.errors import InputError
from experiments.models.components import shapes
from experiments.models.components.base import Component, Number, Parameter, Samples, Values
from experiments.models.components.masses import PairedMasses
from experiments.models.interpolation import locate
from experiments.models.model import Model

#: What varies is drawn, and has its normalisation tabulated, at this many values of its column.
VARYING_NODES = 65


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
    def constraint(self) -> str:
        return self.part.constraint

    @property
    def leaves(self) -> tuple[Component, ...]:
        return self.part.leaves

    def span(self, column: str) -> tuple[float, float]:
        return self.part.span(column)

    def quadrature(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        return self.part.quadrature(column)


@dataclass(frozen=True)
class Renamed(_Wrapper):
    """A component some of whose hyperparameters have other names.

    Attributes
    ----------
    part
        The component.
    names
        Each old name, with its new one.
    """

    kind: ClassVar[str] = "renamed"

    names: tuple[tuple[str, str], ...]

    def __post_init__(self) -> None:
        if unknown := dict(self.names).keys() - self.part.parameters.keys():
            raise InputError(f"it has no parameter {min(unknown)} to rename")

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {dict(self.names).get(name, name): p for name, p in self.part.parameters.items()}

    def inner(self, point: Values) -> Values:
        """Give a point under the old names."""
        return {name: point[dict(self.names).get(name, name)] for name in self.part.parameters}

    def allows(self, point: Values) -> Number:
        return self.part.allows(self.inner(point))

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        return self.part.log_prob(self.inner(point), columns)

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        return self.part.sample(rng, self.inner(point), size, given)


@dataclass(frozen=True)
class Varying(_Wrapper):
    """A component with hyperparameters that are NAME + NAME_slope (x - pivot).

    Attributes
    ----------
    part
        The component, which is normalised at each x.
    names
        The hyperparameters that vary.
    column, pivot
        The source parameter x, and the value at which NAME holds.
    low, high
        The range of x.
    """

    kind: ClassVar[str] = "varying"

    names: tuple[str, ...]
    column: str
    pivot: float
    low: float
    high: float

    def __post_init__(self) -> None:
        parameters = self.part.parameters
        if unknown := set(self.names) - parameters.keys():
            raise InputError(f"it has no parameter {min(unknown)} to vary")
        if self.part.given or any(parameter.shape for parameter in parameters.values()):
            raise InputError("what has an array, or already depends on a column, cannot vary")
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
    def constraint(self) -> str:
        return f"{self.part.constraint} for {self.column} from {self.low:g} to {self.high:g}"

    @property
    def parameters(self) -> dict[str, Parameter]:
        slopes = {f"{n}_slope": Parameter(f"slope of {n} with {self.column}") for n in self.names}
        return self.part.parameters | slopes

    @property
    def nodes(self) -> np.ndarray:
        """Evenly spaced values of the column."""
        return np.linspace(self.low, self.high, VARYING_NODES)

    def at(self, point: Values, x: Number) -> Values:
        """Give the inner component's hyperparameters at a `point` and a value `x` of the column."""
        varied = {n: point[n] + point[f"{n}_slope"] * (x - self.pivot) for n in self.names}
        return {name: varied.get(name, point[name]) for name in self.part.parameters}

    def allows(self, point: Values) -> Number:
        allowed: Number = True
        for end in (self.at(point, self.low), self.at(point, self.high)):
            allowed = allowed & self.part.allows(end)
            for name in self.names:
                limits = self.part.parameters[name]
                allowed = allowed & (end[name] >= limits.low) & (end[name] <= limits.high)
        return allowed

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        def of_source(source: Values) -> jax.Array:
            x = jnp.clip(source[self.column], self.low, self.high)
            return self.part.log_prob(self.at(point, x), {k: v[None] for k, v in source.items()})[0]

        return jax.vmap(of_source)({name: columns[name] for name in (*self.columns, *self.given)})

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        part = self.part
        if not self.given:
            given = part.sample(rng, self.at(point, self.low), size, {})
        # Each source takes one of the two nodes around it, by chance in proportion to its nearness.
        position = locate(given[self.column], self.low, self.high, VARYING_NODES)
        nodes = position.node + (rng.random(size) < position.past_node)

        def draw(node: int, count: int, own: Samples) -> Samples:
            there = self.at(point, self.nodes[node])
            if isinstance(part, PairedMasses) and not self.given:
                return part.sample_pairs(rng, there, own["mass_1"])
            return part.sample(rng, there, count, own)

        return _drawn_by_label(self.columns, nodes, given, draw)


@dataclass(frozen=True)
class Mixture(Component):
    """Subpopulations over the same columns. Hyperparameters of one name are shared.

    Attributes
    ----------
    names, parts
        The name and the model of each. All but the last have the share fraction_NAME, and the last
        has what they leave.
    """

    kind: ClassVar[str] = "mixture"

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
    def constraint(self) -> str:
        own = dict.fromkeys(component.constraint for component in self._components)
        return "; ".join(["fractions that add up to at most 1", *own])

    @property
    def leaves(self) -> tuple[Component, ...]:
        return tuple(leaf for component in self._components for leaf in component.leaves)

    @property
    def parameters(self) -> dict[str, Parameter]:
        shares = {
            f"fraction_{n}": Parameter(f"share of {n}", low=0, high=1) for n in self.names[:-1]
        }
        return shares | {name: p for part in self.parts for name, p in part.parameters.items()}

    def shares(self, point: Values) -> list[Number]:
        """Give each part's share of the mergers, at a point."""
        shares = [point[f"fraction_{name}"] for name in self.names[:-1]]
        return [*shares, 1 - sum(shares)]

    def span(self, column: str) -> tuple[float, float]:
        lows, highs = zip(*(p.component_of(column).span(column) for p in self.parts), strict=True)
        return min(lows), max(highs)

    def allows(self, point: Values) -> Number:
        allowed = self.shares(point)[-1] >= 0
        for component in self._components:
            allowed = allowed & component.allows(point)
        return allowed

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        parts = zip(self.shares(point), self.parts, strict=True)
        return shapes.safe_log(
            sum(share * jnp.exp(p.log_prob(point, columns)) for share, p in parts)
        )

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        labels = np.searchsorted(np.cumsum(self.shares(point)[:-1]), rng.random(size), "right")

        def draw(label: int, count: int, own: Samples) -> Samples:
            return self.parts[label].sample(rng, point, count, own)

        return _drawn_by_label(self.columns, labels, given, draw)


def _drawn_by_label(
    columns: tuple[str, ...],
    labels: np.ndarray,
    given: Samples,
    draw: Callable[[int, int, Samples], Samples],
) -> dict[str, np.ndarray]:
    """Draw the sources of each label together, with `draw(label, count, their given columns)`."""
    drawn = {name: np.empty(labels.size) for name in columns}
    for label in np.unique(labels):
        rows = labels == label
        own = draw(label, int(rows.sum()), {name: x[rows] for name, x in given.items()})
        for name in columns:
            drawn[name][rows] = own[name]
    return drawn
