"""A user's own density, or a gwpopulation model, which is normalised and drawn from numerically."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp

from experiments.errors import InputError
from experiments.models.components import shapes
from experiments.models.components.base import Component, Number, Parameter, Samples, Values
from experiments.models.components.own_code import (
    Definition,
    Options,
    Shapes,
    check_traces,
    gwpopulation_model,
    plain_parameters,
)
from experiments.padding import padded

# The log2 of the number of quasi-random nodes of the normalisation: over one column, over more,
# and over more for each value of a given column.
_LOG2_NODES = {"one": 12, "more": 15, "conditional": 11}
# The Gauss-Legendre nodes over one column, for each value of a given column.
_CONDITIONAL_ORDER = 192
# Rejection sampling tries this many candidates at once, and gives up at this many for each draw.
_CANDIDATES = 2**16
_MOST_CANDIDATES_PER_DRAW = 10**4
# The ceiling of rejection sampling is this far above the highest ln density seen.
_HEADROOM = 0.2
# With a given column, each of this many groups of similar sources has a ceiling of its own.
_GROUPS = 32

#: A column, and the ends of its range.
Range = tuple[str, float, float]


@dataclass(frozen=True)
class PythonDensity(Component):
    """A density that a user's function gives up to a factor.

    Attributes
    ----------
    function
        Called as `function(columns, point)`, it gives the log density in JAX.
    ranges
        The columns that it describes, each with the range on which it is normalised.
    shapes
        Its hyperparameters.
    identical
        Whether the columns are independent and alike. The function then gets the values of one of
        them in place of `columns`, and any given columns as a third argument.
    conditions
        The given columns, with their ranges. The density is normalised at each value of them.
    """

    kind: ClassVar[str] = "python"

    function: Definition
    ranges: tuple[Range, ...]
    shapes: Shapes
    identical: bool = False
    conditions: tuple[Range, ...] = ()

    def __post_init__(self) -> None:
        if len(self.conditions) > 2:
            raise InputError(
                "a function is normalised given at most two columns; for more, write a class"
            )
        if self.identical and len({tuple(ends) for _, *ends in self.ranges}) > 1:
            raise InputError("identical columns must have one range")

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name, *_ in self.ranges)

    @property
    def given(self) -> tuple[str, ...]:
        return tuple(name for name, *_ in self.conditions)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return plain_parameters(self.shapes)

    def span(self, column: str) -> tuple[float, float]:
        ranges = *self.ranges, *self.conditions
        return next((low, high) for name, low, high in ranges if name == column)

    def quadrature(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        count = 256 if len(self.columns) < 3 else 16
        nodes, widths = self.from_unit(column, (np.arange(count) + 0.5) / count)
        return nodes, widths / count

    def covering(self, column: str) -> "PythonDensity":
        if not self.identical:
            return self
        return replace(self, ranges=((column, *self.span(column)),))

    def from_unit(self, column: str, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Spread numbers from 0 to 1 over a column's range: evenly, or a mass in its logarithm.

        Returns
        -------
        values, jacobians
            numpy.ndarray: The values of the column, and their derivative by `unit`.
        """
        low, high = self.span(column)
        if column == "mass_1":
            values = low * (high / low) ** unit
            return values, values * np.log(high / low)
        return low + (high - low) * unit, np.full(unit.shape, high - low)

    def _filling(self, unit: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Map rows of the unit cube to sources, and give the log Jacobian of each."""
        values, jacobians = zip(*map(self.from_unit, self.columns, unit.T), strict=True)
        return dict(zip(self.columns, values, strict=True)), np.log(jacobians).sum(axis=0)

    def ln_shape(self, point: Values, columns: Values) -> Number:
        """Compute the log density of sources within the ranges at a point, up to `ln_norm`."""
        if not self.identical:
            return self.function(dict(columns), point)
        given = [{name: columns[name] for name in self.given}] if self.given else []
        return sum(self.function(columns[name], point, *given) for name in self.columns)

    def ln_norm(self, point: Values, given: Values) -> jax.Array:
        """Compute the log of the integral of exp(`ln_shape`) over the columns.

        Parameters
        ----------
        point
            One value of each hyperparameter.
        given
            One value of each given column.
        """
        part = self.covering(self.columns[0])
        unit, weights = _nodes(len(part.columns), bool(self.given))
        sources, ln_jacobians = part._filling(unit)
        columns = {name: jnp.asarray(values) for name, values in sources.items()}
        columns |= {name: jnp.full(len(unit), given[name]) for name in self.given}
        ln_norm = logsumexp(part.ln_shape(point, columns) + ln_jacobians + np.log(weights))
        return len(self.columns) // len(part.columns) * ln_norm

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        own = {name: point[name] for name in self.parameters}
        clipped = {n: jnp.clip(columns[n], *self.span(n)) for n in (*self.columns, *self.given)}
        inside = jnp.array([clipped[name] == columns[name] for name in self.columns]).all(axis=0)
        if self.given:
            given = {name: clipped[name] for name in self.given}
            ln_norm = jax.lax.map(lambda each: self.ln_norm(own, each), given, batch_size=256)
        else:
            ln_norm = self.ln_norm(own, {})
        return jnp.where(inside, self.ln_shape(own, clipped) - ln_norm, -jnp.inf)

    def try_out(self) -> None:
        """Show a mistake in the function before any data are read."""
        check_traces(self.function, self.ln_shape, (*self.columns, *self.given), self.parameters)

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        own = {name: np.asarray(point[name], float) for name in self.parameters}
        if not self.identical:
            return self._reject(rng, own, size, given)
        parts = [self.covering(name)._reject(rng, own, size, given) for name in self.columns]
        return {name: part[name] for name, part in zip(self.columns, parts, strict=True)}

    def _reject(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        """Draw by rejection from uniform candidates, under a ceiling that is learned from them."""
        groups = np.zeros(size, int)
        if self.given:
            groups = np.argsort(np.argsort(given[self.given[0]])) * _GROUPS // max(size, 1)
        ceilings = np.full(_GROUPS, -np.inf)
        drawn = {name: np.empty(size) for name in self.columns}
        pending = np.ones(size, bool)
        tried = 0
        while pending.any():
            rows = padded(rng.permutation(np.flatnonzero(pending)), _CANDIDATES)
            sources, ln_jacobians = self._filling(rng.random((_CANDIDATES, len(self.columns))))
            conditions = {name: given[name][rows] for name in self.given}
            with jax.enable_x64():
                ln_shapes = np.asarray(_compiled_ln_shape(self, point, sources | conditions))
            ln_shapes = ln_shapes + ln_jacobians
            highest = np.full(_GROUPS, -np.inf)
            np.fmax.at(highest, groups[rows], ln_shapes)
            # Earlier draws of such a group were accepted under too low a ceiling.
            too_low = highest > ceilings
            pending |= too_low[groups]
            ceilings = np.where(too_low, highest + _HEADROOM, ceilings)
            accepted = ln_shapes > ceilings[groups[rows]] - rng.exponential(size=_CANDIDATES)
            for name in self.columns:
                drawn[name][rows[accepted]] = sources[name][accepted]
            pending[rows[accepted]] = False
            tried += _CANDIDATES
            if tried > _MOST_CANDIDATES_PER_DRAW * (size + 100):
                raise InputError(f"{self.function.name} is too narrow to draw from, or not finite")
        return drawn


@partial(jax.jit, static_argnums=0)
def _compiled_ln_shape(part: PythonDensity, point: Values, columns: Values) -> jax.Array:
    return part.ln_shape(point, columns)


@dataclass(frozen=True)
class GwpopulationDensity(PythonDensity):
    """A model of gwpopulation's: `function(dataset, **point)`, or a class of such.

    Attributes
    ----------
    options
        The arguments of the class, or fixed ones of the function.
    in_mass_2
        Whether it is a density in both masses, and not in the mass ratio.
    """

    kind: ClassVar[str] = "gwpopulation"

    options: Options = ()
    in_mass_2: bool = False

    def ln_shape(self, point: Values, columns: Values) -> Number:
        dataset = dict(columns)
        if "mass_1" in dataset and "mass_ratio" in dataset:
            dataset["mass_2"] = dataset["mass_1"] * dataset["mass_ratio"]
        # A copy, since a model may keep what it has traced.
        model = copy(gwpopulation_model(self.function, self.options))
        with self.function.code.imports(), jax.ensure_compile_time_eval():
            density = model(dataset, **point)
        # gwpopulation gives NaN where a model has no support, which this takes for zero.
        return shapes.safe_log(density * dataset["mass_1"] if self.in_mass_2 else density)


@cache
def _nodes(dimensions: int, conditional: bool) -> tuple[np.ndarray, np.ndarray]:
    """Give nodes in the unit cube, and weights that add up to 1."""
    from scipy.stats import qmc  # slow to import, and most models never need it

    if conditional and dimensions == 1:
        nodes, weights = np.polynomial.legendre.leggauss(_CONDITIONAL_ORDER)
        return (nodes[:, None] + 1) / 2, weights / 2
    power = _LOG2_NODES["conditional" if conditional else "one" if dimensions == 1 else "more"]
    return qmc.Sobol(dimensions, seed=0).random_base2(power), np.full(2**power, 0.5**power)
