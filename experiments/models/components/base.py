"""What a factor of the population density must provide."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, prod
from typing import Any

import jax
import numpy as np

from experiments.catalogs.source_parameters import source_parameter
from experiments.errors import InputError
from experiments.labels import element_labels

#: Sources, as a NumPy array for each source parameter.
Samples = Mapping[str, np.ndarray]
#: A number, or an array of NumPy's or JAX's. The formulas of the models take all three alike,
#: which a union cannot tell a type checker.
type Number = Any
#: Numbers by name: a point's hyperparameters, the columns of some sources, or derived values.
Values = Mapping[str, Number]

# This resolves a normal distribution down to a width of 1% of its range.
_QUADRATURE_ORDER = 96
# Across one of this many cells, ln p of a population changes by a few tenths at most. That error
# differs in sign between samples, so it adds little to the Monte Carlo error of ln L.
_FINE_CELLS = 256
_COARSE_CELLS = 48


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
    is_edge
        Whether it places a step in the density, as a largest mass does. ln L then jumps as it
        passes a sample, which no gradient shows, so the gradient sampler moves it otherwise.
    """

    long_name: str
    units: str = "1"
    low: float = -inf
    high: float = inf
    shape: tuple[int, ...] = ()
    dims: tuple[str, ...] = ()
    is_edge: bool = False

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
        return element_labels(name, self.shape)


class Component(ABC):
    """A normalised density over some source parameters, and draws from it.

    A subclass gives its `columns`, its `parameters`, `log_prob` and `sample`, and any columns that
    it is conditional on as `given`. It must be a frozen dataclass, because equal components share
    compiled code and results. `experiments.models.kernels` has quicker forms of the built-in ones.
    """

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
        """The source parameters of other components on which this density is conditional."""
        return ()

    @abstractmethod
    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        """Compute the normalised log density of some sources, in JAX.

        Parameters
        ----------
        point
            One value of each hyperparameter.
        columns
            An array over the sources for each of `columns` and `given`.

        Returns
        -------
        jax.Array
            One value for each source. It is -inf where the density is zero.
        """

    @abstractmethod
    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        """Draw independent sources.

        Parameters
        ----------
        rng
            The source of random numbers.
        point
            One value of each hyperparameter.
        size
            The number of sources.
        given
            The value of each of the `given` columns, for each source.

        Returns
        -------
        dict
            An array for each of `columns`.
        """

    @property
    def constraint(self) -> str:
        """What `allows` demands, in words."""
        return "any values"

    def allows(self, point: Values) -> Number:
        """Mark the points that meet the constraints which ranges cannot express.

        Each value of `point` may have a first axis over several points.
        """
        return True

    def span(self, column: str) -> tuple[float, float]:
        """Give the range of a column outside which the density is zero.

        The default is the column's whole range, so a mass or a redshift needs one of its own.
        """
        declared = source_parameter(column)
        return declared.low, declared.high

    def quadrature(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        """Give the nodes and the weights that integrate the density over a column."""
        low, high = self.span(column)
        nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_ORDER)
        return low + (high - low) * (nodes + 1) / 2, (high - low) * weights / 2

    def cells(self, samples: Samples) -> np.ndarray:
        """Number some sources, so that those with one number have nearly the same density.

        Only the gradient sampler's approximation uses this. The default is a grid over the sources.
        """
        names = (*self.columns, *self.given)
        cells = np.zeros(len(samples[names[0]]), int)
        for name in names:
            values = np.log(samples[name]) if name == "mass_1" else samples[name]
            count = _FINE_CELLS if name == "mass_1" or len(names) == 1 else _COARSE_CELLS
            edges = np.linspace(values.min(), values.max(), count + 1)[1:-1]
            cells = np.unique(cells * count + np.searchsorted(edges, values), return_inverse=True)[
                1
            ]
        return cells

    def covering(self, column: str) -> "Component":
        """Give the smallest component that has the same marginal distribution of a column."""
        return self

    @property
    def leaves(self) -> tuple["Component", ...]:
        """The components inside this one that hold no others."""
        return (self,)
