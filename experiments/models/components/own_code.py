"""A user's own functions and classes, and gwpopulation's, as the components refer to them."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, partial
from types import ModuleType
from typing import Any, Protocol

import jax
import numpy as np

from experiments.errors import InputError
from experiments.models.components.base import Number, Parameter, Values
from experiments.models.gwpopulation_backend import jax_gwpopulation

#: Keyword arguments, as sorted pairs so that they can be hashed.
Options = tuple[tuple[str, object], ...]
#: The hyperparameters of a user's function, each with its shape.
Shapes = tuple[tuple[str, tuple[int, ...]], ...]


class Code(Protocol):
    """A module with the user's own modules that it imports, whose text is part of a key."""

    def load(self) -> ModuleType:
        """Give the module."""

    def imports(self) -> AbstractContextManager[None]:
        """Open a block in which the module's functions can be called."""


@dataclass(frozen=True)
class Definition:
    """A function or a class that the user names.

    Attributes
    ----------
    name
        FILE.py:NAME or MODULE:NAME.
    code
        That file or module.
    """

    name: str
    code: Code

    def load(self) -> Callable[..., Any]:
        """Give the function or the class."""
        return getattr(self.code.load(), self.name.rpartition(":")[2])

    def __call__(self, *arguments: object) -> Number:
        """Call it."""
        with self.code.imports():
            return self.load()(*arguments)


def plain_parameters(shapes: Shapes) -> dict[str, Parameter]:
    """Declare unbounded hyperparameters of some shapes. Their axes are named as ArviZ would."""
    return {
        name: Parameter(name, shape=shape, dims=tuple(f"{name}_dim_{n}" for n in range(len(shape))))
        for name, shape in shapes
    }


def check_traces(
    definition: Definition,
    function: Callable[[Values, Values], Number],
    columns: tuple[str, ...],
    parameters: Mapping[str, Parameter],
) -> None:
    """Trace a function as a fit will, to show a mistake before any data are read.

    Parameters
    ----------
    definition
        What to blame.
    function
        Called as `function(point, columns)`.
    columns, parameters
        All that it may read.

    Raises
    ------
    InputError
        If it fails, or does not give one value for each source.
    """
    point = {name: np.ones(parameter.shape) for name, parameter in parameters.items()}
    try:
        with jax.enable_x64():
            traced = jax.eval_shape(function, point, {name: np.zeros(3) for name in columns})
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


@cache
def gwpopulation_model(definition: Definition, options: Options) -> Any:
    """Make a model of gwpopulation's, without the cache that would keep one block of samples.

    Parameters
    ----------
    definition, options
        Its class and the constructor's arguments, or its function and fixed arguments.

    Raises
    ------
    InputError
        If the constructor fails.
    """
    with definition.code.imports():
        jax_gwpopulation("a gwpopulation component")
    model = definition.load()
    if not inspect.isclass(model):
        return partial(model, **dict(options))
    uncached = {"cache": False} if "cache" in inspect.signature(model).parameters else {}
    try:
        with definition.code.imports(), jax.ensure_compile_time_eval():
            return model(**uncached | dict(options))
    except Exception as error:
        raise InputError(f"{definition.name} with {dict(options)} raised {error!r}") from error


def parameters_of(model: Callable) -> Shapes:
    """Find the hyperparameters that a model of gwpopulation's needs."""
    names = sorted(getattr(model, "variable_names", None) or ())
    if not names:
        arguments = list(inspect.signature(model).parameters.values())[1:]
        names = [a.name for a in arguments if a.default is a.empty and a.kind != a.VAR_KEYWORD]
    return tuple((name, ()) for name in names)
