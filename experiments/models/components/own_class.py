"""A user's own subclass of `Component`, as a model's YAML names it."""

from dataclasses import dataclass
from functools import cache
from math import isfinite
from typing import ClassVar

import jax
import numpy as np

from experiments.errors import InputError
from experiments.models.components.base import Component, Number, Parameter, Samples, Values
from experiments.models.components.own_code import Definition, Options, check_traces


@dataclass(frozen=True)
class OwnComponent(Component):
    """Stands for an instance of a user's class, so that keys hold the code of that class.

    Attributes
    ----------
    definition, options
        The class, and the arguments of its constructor.
    """

    kind: ClassVar[str] = "class"

    definition: Definition
    options: Options = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(_instance(self).columns)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return dict(_instance(self).parameters)

    @property
    def given(self) -> tuple[str, ...]:
        return tuple(_instance(self).given)

    @property
    def constraint(self) -> str:
        return _instance(self).constraint

    def span(self, column: str) -> tuple[float, float]:
        return _instance(self).span(column)

    def quadrature(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        return _instance(self).quadrature(column)

    def allows(self, point: Values) -> Number:
        with self.definition.code.imports():
            return _instance(self).allows(point)

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        with self.definition.code.imports():
            return _instance(self).log_prob(point, columns)

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        with self.definition.code.imports():
            return _instance(self).sample(rng, point, size, given)

    def try_out(self) -> None:
        """Show a mistake in the class before any data are read."""
        name = self.definition.name
        if "redshift" in self.columns:
            raise InputError(
                f"{name} describes the redshift, which must define a merger rate; give ln R(z) as "
                "a function instead"
            )
        for column in self.columns:
            low, high = self.span(column)
            if not (isfinite(low) and isfinite(high)) or (column == "mass_1" and low <= 0):
                raise InputError(f"{name} needs a method span that gives the range of {column}")
        check_traces(self.definition, self.log_prob, (*self.columns, *self.given), self.parameters)


@cache
def _instance(component: OwnComponent) -> Component:
    definition = component.definition
    try:
        with definition.code.imports():
            instance = definition.load()(**dict(component.options))
    except Exception as error:
        raise InputError(
            f"{definition.name}({dict(component.options) or ''}) raised {error!r}"
        ) from error
    if not isinstance(instance, Component):
        raise InputError(
            f"{definition.name} must be a subclass of experiments.population.Component"
        )
    return instance
