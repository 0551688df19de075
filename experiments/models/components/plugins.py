"""A user's own density, or a gwpopulation model, normalised and drawn from by brute force."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import dataclass
from functools import cache, partial
from types import ModuleType
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp

from experiments.errors import InputError
from experiments.models.components.base import Component, Parameter, Samples, Values
from experiments.models.gwpopulation_backend import jax_gwpopulation

Options = tuple[tuple[str, Any], ...]

_LN_NODES_1D, _LN_NODES = 12, 15
_CANDIDATES, _MOST_CANDIDATES_PER_DRAW = 2**16, 10**4


class Code(Protocol):
    """A module with the user's own modules that it imports, whose text is part of a key."""

    def load(self) -> ModuleType:
        """The module."""

    def imports(self) -> AbstractContextManager[None]:
        """A block in which the module's functions can be called."""


@dataclass(frozen=True)
class Definition:
    """A function or a class in some `code`. Its `name` is FILE.py:NAME or MODULE:NAME."""

    name: str
    code: Code

    def load(self) -> Any:
        """The function or the class."""
        return getattr(self.code.load(), self.name.rpartition(":")[2])

    def __call__(self, *arguments: Any) -> Any:
        with self.code.imports():
            return self.load()(*arguments)


def check_traces(
    definition: Definition, function: Callable, columns: tuple[str, ...], names: tuple[str, ...]
) -> None:
    """Trace `function(samples, point)` as a fit will, and blame any failure on the definition."""
    samples = {name: np.zeros(3) for name in columns}
    try:
        with jax.enable_x64():
            traced = jax.eval_shape(function, samples, dict.fromkeys(names, 1.0))
    except InputError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{definition.name} raised {type(error).__name__}: {cause}. It must use jax.numpy, "
            "and only the listed columns and parameters"
        ) from error
    if getattr(traced, "shape", None) != (3,):
        raise InputError(f"{definition.name} must return one value for each sample")


@dataclass(frozen=True)
class PythonDensity(Component):
    """`function(samples, point)` is the ln density in JAX, up to a constant.

    `ranges` holds each column with the range on which it is normalised. With `identical`, it gets
    one column's values at a time, in place of the samples.
    """

    function: Definition
    ranges: tuple[tuple[str, float, float], ...]
    names: tuple[str, ...]
    identical: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name, *_ in self.ranges)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {name: Parameter(name) for name in self.names}

    def span(self, column: str) -> tuple[float, float]:
        return next((low, high) for name, low, high in self.ranges if name == column)

    def quadrature(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        count = 256 if len(self.columns) < 3 else 16
        nodes, widths = self._stretched(column, (np.arange(count) + 0.5) / count)
        return nodes, widths / count

    def _stretched(self, column: str, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values in a column's range, evenly or for a mass in its logarithm, and their Jacobian."""
        low, high = self.span(column)
        if column == "mass_1":
            return (values := low * (high / low) ** unit), values * np.log(high / low)
        return low + (high - low) * unit, np.full(unit.shape, high - low)

    def _filling(self, unit: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        values, widths = zip(*map(self._stretched, self.columns, unit.T), strict=True)
        return dict(zip(self.columns, values, strict=False)), np.log(widths).sum(axis=0)

    def _ln_shape(self, samples: Values, point: Values) -> Any:
        if self.identical:
            return sum(self.function(values, point) for values in samples.values())
        return self.function(samples, point)

    def try_out(self) -> None:
        """Show a mistake before any data are read."""
        check_traces(self.function, self._ln_shape, self.columns, self.names)

    def ln_base(self, samples: Samples) -> np.ndarray:
        inside = [
            (samples[name] >= low) & (samples[name] <= high) for name, low, high in self.ranges
        ]
        return np.where(np.all(inside, axis=0), 0, -np.inf)

    def features(self, samples: Samples) -> dict[str, np.ndarray]:
        return {name: np.clip(samples[name], low, high) for name, low, high in self.ranges}

    def constants(self, point: Values) -> Values:
        own = {name: point[name] for name in self.names}
        samples, ln_widths = self._filling(
            unit := _sobol(1 if self.identical else len(self.columns))
        )
        heights = self._ln_shape({k: jnp.asarray(v) for k, v in samples.items()}, own) + ln_widths
        repeats = len(self.columns) if self.identical else 1
        return {"point": own, "ln_norm": repeats * (logsumexp(heights) - np.log(len(unit)))}

    def terms(self, features: Values, constants: Values) -> tuple[jax.Array, float]:
        return self._ln_shape(features, constants["point"]) - constants["ln_norm"], 1.0

    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        own, top, tried = {name: np.float64(point[name]) for name in self.names}, -np.inf, 0
        kept: list[np.ndarray] = []
        while sum(rows.shape[1] for rows in kept) < size:
            samples, ln_widths = self._filling(rng.random((_CANDIDATES, len(self.columns))))
            with jax.enable_x64():
                heights = np.asarray(_ln_shape(self, samples, own)) + ln_widths
            if heights.max() > top:
                # Those so far were accepted against too low a ceiling.
                kept, top = [], heights.max() + 0.2
            accepted = heights - top > -rng.exponential(size=_CANDIDATES)
            kept.append(np.array(list(samples.values()))[:, accepted])
            if (tried := tried + _CANDIDATES) > _MOST_CANDIDATES_PER_DRAW * (size + 100):
                raise InputError(f"{self.function.name} is too narrow to draw from, or not finite")
        return dict(zip(self.columns, np.hstack(kept)[:, :size], strict=True))


_ln_shape = jax.jit(lambda part, *arguments: part._ln_shape(*arguments), static_argnums=0)


@dataclass(frozen=True)
class GwpopulationDensity(PythonDensity):
    """`function(dataset, **point)` as in gwpopulation, or a class of such, with `options`.

    With `in_mass_2` it is a density in both masses, not in the mass ratio.
    """

    options: Options = ()
    in_mass_2: bool = False

    @property
    def wants_whole_arrays(self) -> bool:
        return inspect.isclass(self.function.load())

    def _ln_shape(self, samples: Values, point: Values) -> Any:
        dataset = dict(samples)
        if "mass_ratio" in dataset:
            dataset["mass_2"] = dataset["mass_1"] * dataset["mass_ratio"]
        # A copy, since a model may keep what it has traced.
        model = copy(gwpopulation_model(self.function, self.options))
        with self.function.code.imports(), jax.ensure_compile_time_eval():
            density = model(dataset, **point)
        # gwpopulation gives NaN where a model has no support.
        return jnp.log(
            jnp.where(density > 0, density, 0) * (dataset["mass_1"] if self.in_mass_2 else 1)
        )


@cache
def gwpopulation_model(definition: Definition, options: Options) -> Callable:
    """The model, without the cache that would hold one block of samples for all."""
    with definition.code.imports():
        jax_gwpopulation("a gwpopulation component")
    if not inspect.isclass(definition.load()):
        return partial(definition.load(), **dict(options))
    model = definition.load()
    uncached = {"cache": False} if "cache" in inspect.signature(model).parameters else {}
    try:
        with definition.code.imports(), jax.ensure_compile_time_eval():
            return model(**uncached | dict(options))
    except Exception as error:
        raise InputError(f"{definition.name} with {dict(options)} raised {error!r}") from error


def parameters_of(model: Any) -> tuple[str, ...]:
    """The hyperparameters that a gwpopulation model needs."""
    if names := getattr(model, "variable_names", None):
        return tuple(sorted(names))
    arguments = list(inspect.signature(model).parameters.values())[1:]
    return tuple(a.name for a in arguments if a.default is a.empty and a.kind != a.VAR_KEYWORD)


@cache
def _sobol(dimensions: int) -> np.ndarray:
    from scipy.stats import qmc  # slow to import, and most models never need it

    return qmc.Sobol(dimensions, seed=0).random_base2(
        _LN_NODES_1D if dimensions == 1 else _LN_NODES
    )
