"""A density in stages, so that each piece of work is done as rarely as possible."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax
import numpy as np

from experiments.models.components.base import Component, Number, Samples, Values
from experiments.models.kernels.exponential import exp

#: A density as `exp(exponent) * factor`.
Terms = tuple[Number, Number]


@dataclass(frozen=True)
class Kernel[Part: Component]:
    """A component's density, as `exp(ln_base + exponent) * factor`.

    `ln_base` and `features` are computed once for a catalog, `constants` once for a hyperparameter
    point, and only `terms` for every pair of a sample and a point. This class does all the work in
    `terms`, by calling `log_prob`. Its subclasses move work to the earlier stages.

    Attributes
    ----------
    part
        The component.
    """

    part: Part

    @property
    def shortcut_feature(self) -> str | None:
        """Where this feature exceeds the constant `shortcut_above`, `shortcut_terms` holds."""
        return None

    @property
    def wants_whole_arrays(self) -> bool:
        """Whether `terms` has a cost of its own, which small blocks of samples would repeat."""
        return False

    def ln_base(self, samples: Samples) -> np.ndarray | float:
        """Compute the part of the log density that no hyperparameter changes, in NumPy."""
        return 0.0

    def features(self, samples: Samples) -> Values:
        """Compute the finite values of each sample that `terms` needs, in NumPy."""
        return {name: samples[name] for name in (*self.part.columns, *self.part.given)}

    def constants(self, point: Values) -> Values:
        """Compute the normalisations and tables of one point, in JAX and float64."""
        return {name: point[name] for name in self.part.parameters}

    def terms(self, features: Values, constants: Values) -> Terms:
        """Compute each sample's exponent and factor from the two earlier stages, in JAX."""
        return self.part.log_prob(constants, features), 1.0

    def shortcut_terms(self, features: Values, constants: Values) -> Terms:
        """Compute `terms` more cheaply, for the samples that `shortcut_feature` picks out."""
        return self.terms(features, constants)


_KERNELS: dict[type[Component], type[Kernel]] = {}


def kernel_for[Class: type[Kernel]](*components: type[Component]) -> Callable[[Class], Class]:
    """Declare a class as the kernel of some classes of component.

    Their subclasses do not inherit it, since those may have another `log_prob`.
    """

    def declare(kernel: Class) -> Class:
        _KERNELS.update(dict.fromkeys(components, kernel))
        return kernel

    return declare


def kernel_of(component: Component) -> Kernel:
    """Give a component's own kernel, or else the one that calls its `log_prob`."""
    return _KERNELS.get(type(component), Kernel)(component)


class ProductKernel:
    """The stages of a product of `components`. Each is a list over those; see `Kernel`."""

    def __init__(self, components: Sequence[Component]) -> None:
        self._kernels = list(map(kernel_of, components))

    @property
    def wants_whole_arrays(self) -> bool:
        """Whether any component's kernel does."""
        return any(kernel.wants_whole_arrays for kernel in self._kernels)

    def ln_base(self, samples: Samples) -> np.ndarray:
        """Add up the components' `ln_base`, for each sample."""
        zeros = np.zeros(len(samples[self._kernels[0].part.columns[0]]))
        return zeros + sum(kernel.ln_base(samples) for kernel in self._kernels)

    def features(self, samples: Samples) -> list[Values]:
        """Compute each component's `features`."""
        return [kernel.features(samples) for kernel in self._kernels]

    def constants(self, point: Values) -> list[Values]:
        """Compute each component's `constants`."""
        return [kernel.constants(point) for kernel in self._kernels]

    def shortcut_features(self, features: Sequence[Values]) -> dict[int, Number]:
        """By the position of each component that has a shortcut, pick the feature that it needs."""
        names = (kernel.shortcut_feature for kernel in self._kernels)
        return {index: features[index][name] for index, name in enumerate(names) if name}

    def evaluate(
        self,
        ln_base: Number,
        features: Sequence[Values],
        constants: Sequence[Values],
        shortcut: bool = False,
    ) -> jax.Array:
        """Compute the density from its stages. All exponents share one exponential.

        Parameters
        ----------
        ln_base, features, constants
            The earlier stages. Adding log weights to `ln_base` weights the samples at no cost.
        shortcut
            Whether every sample is one for which the shortcuts hold.
        """
        exponent = ln_base
        factor: Number = 1.0
        for kernel, *stages in zip(self._kernels, features, constants, strict=True):
            terms = kernel.shortcut_terms(*stages) if shortcut else kernel.terms(*stages)
            exponent = exponent + terms[0]
            factor = factor * terms[1]
        return exp(exponent) * factor
