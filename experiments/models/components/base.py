"""What a factor of the population density must provide."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, prod
from typing import Any, ClassVar

import numpy as np
from jax.typing import ArrayLike

from experiments.errors import InputError

Samples = Mapping[str, np.ndarray]
Values = Mapping[str, Any]

_QUADRATURE_ORDER = 96


@dataclass(frozen=True)
class Parameter:
    """A parameter of the population (a hyperparameter): one number, or an array of them.

    Attributes
    ----------
    long_name, units
        Its label in results and figures. The units of a pure number are "1".
    low, high
        The range on which its component is defined. For an array it holds for each element.
    shape
        The shape of its value at one point. The default is a scalar.
    dims
        A name for each axis of `shape`, which stored results use as dimensions.
    """

    long_name: str
    units: str = "1"
    low: float = -inf
    high: float = inf
    shape: tuple[int, ...] = ()
    dims: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.dims) != len(self.shape) or len(set(self.dims)) != len(self.dims):
            raise InputError(
                f"{self.long_name} has the shape {self.shape}, and needs a different name for "
                f"each axis; got {self.dims}"
            )
        if not all(isinstance(length, int) and length > 0 for length in self.shape):
            raise InputError(
                f"the shape of {self.long_name} must be positive whole numbers, got {self.shape}"
            )

    @property
    def size(self) -> int:
        """The number of scalars that it holds."""
        return prod(self.shape)

    def labels(self, name: str) -> list[str]:
        """Label each of its scalars in row-major order: `name`, `name[3]` or `name[1,2]`."""
        if not self.shape:
            return [name]
        return [f"{name}[{','.join(map(str, index))}]" for index in np.ndindex(self.shape)]


def default_span(column: str) -> tuple[float, float]:
    """The range of a spin or of the mass ratio."""
    return (-1, 1) if column.startswith("cos_") or column == "chi_eff" else (0, 1)


class Component(ABC):
    """A normalised density over some source parameters, and draws from it.

    The density is `exp(ln_base + exponent) * factor`, in three stages so that each piece of
    work is done as rarely as possible: `features` and `ln_base` once per catalog, `constants`
    once per hyperparameter point, and `terms` for every pair. Subclasses are frozen
    dataclasses, because compiled code is shared between equal components.
    """

    #: What `allows` demands, in words.
    constraint: ClassVar[str] = "any values"
    #: Where this feature exceeds the constant `shortcut_above`, `shortcut_terms` equals `terms`.
    shortcut_feature: ClassVar[str | None] = None

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The source parameters that this density is over."""

    @property
    @abstractmethod
    def parameters(self) -> dict[str, Parameter]:
        """The hyperparameters, by name."""

    @property
    def given(self) -> tuple[str, ...]:
        """Other source parameters that this density depends on."""
        return ()

    @property
    def wants_whole_arrays(self) -> bool:
        """Whether `terms` has a cost of its own, which small blocks of samples would repeat."""
        return False

    @property
    def leaves(self) -> tuple["Component", ...]:
        """The components inside this one that hold no others."""
        return (self,)

    def allows(self, point: Values) -> Any:
        """Where the hyperparameters meet the constraints that ranges cannot express."""
        return True

    def span(self, column: str) -> tuple[float, float]:
        """The range outside which the density is zero."""
        return default_span(column)

    def quadrature(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        """Nodes and weights that integrate the density over a column."""
        low, high = self.span(column)
        nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_ORDER)
        return low + (high - low) * (nodes + 1) / 2, (high - low) * weights / 2

    def ln_base(self, samples: Samples) -> np.ndarray | float:
        """The part of the log density that no hyperparameter changes (NumPy)."""
        return 0.0

    @abstractmethod
    def features(self, samples: Samples) -> dict[str, np.ndarray]:
        """Finite per-sample values that `terms` needs (NumPy)."""

    @abstractmethod
    def constants(self, point: Values) -> Values:
        """Normalisations and tables at one point (JAX, float64)."""

    @abstractmethod
    def terms(self, features: Values, constants: Values) -> tuple[ArrayLike, ArrayLike]:
        """The exponent and factor per sample (JAX). All exponents share one exponential."""

    def shortcut_terms(self, features: Values, constants: Values) -> tuple[ArrayLike, ArrayLike]:
        """A cheaper form of `terms`, for the samples that `shortcut_feature` picks out."""
        return self.terms(features, constants)

    @abstractmethod
    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        """Independent sources from this density."""

    def draw_given(
        self, rng: np.random.Generator, point: Values, size: int, sources: Samples
    ) -> dict[str, np.ndarray]:
        """The same for `sources` that hold the `given` columns."""
        return self.draw(rng, point, size)
