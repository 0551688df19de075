"""Kernels of the components that are made of others, from the kernels of those."""

import jax
import jax.numpy as jnp
import numpy as np

from experiments.models.components.base import Number, Samples, Values
from experiments.models.components.combined import VARYING_NODES, Mixture, Renamed, Varying
from experiments.models.interpolation import StackedTable, interpolated, locate
from experiments.models.kernels.base import Kernel, ProductKernel, Terms, kernel_for, kernel_of

# This stands for minus infinity among constants, which could not be interpolated.
_LOWEST = -1e30


@kernel_for(Renamed)
class RenamedKernel(Kernel[Renamed]):
    """Hands everything to the inner component's kernel."""

    @property
    def wants_whole_arrays(self) -> bool:
        return kernel_of(self.part.part).wants_whole_arrays

    def ln_base(self, samples: Samples) -> np.ndarray | float:
        return kernel_of(self.part.part).ln_base(samples)

    def features(self, samples: Samples) -> Values:
        return kernel_of(self.part.part).features(samples)

    def constants(self, point: Values) -> Values:
        return kernel_of(self.part.part).constants(self.part.inner(point))

    def terms(self, features: Values, constants: Values) -> Terms:
        return kernel_of(self.part.part).terms(features, constants)


@kernel_for(Varying)
class VaryingKernel(Kernel[Varying]):
    """Interpolates the inner kernel's constants between values of the column."""

    @property
    def _inner(self) -> Kernel | None:
        """The inner kernel, unless a `log_prob` in it expects one value of each parameter."""
        if any(type(kernel_of(leaf)) is Kernel for leaf in self.part.leaves):
            return None
        return kernel_of(self.part.part)

    def ln_base(self, samples: Samples) -> np.ndarray | float:
        return self._inner.ln_base(samples) if self._inner else 0.0

    def features(self, samples: Samples) -> Values:
        if not self._inner:
            return super().features(samples)
        part = self.part
        position = locate(samples[part.column], part.low, part.high, VARYING_NODES)
        return {"inner": self._inner.features(samples), "position": position}

    def constants(self, point: Values) -> Values:
        if not (inner := self._inner):
            return super().constants(point)
        stacked = jax.vmap(lambda x: inner.constants(self.part.at(point, x)))(self.part.nodes)
        return jax.tree.map(lambda values: jnp.maximum(values, _LOWEST), stacked)

    def terms(self, features: Values, constants: Values) -> Terms:
        if not self._inner:
            return super().terms(features, constants)

        def of_each_sample(values: Number) -> jax.Array | StackedTable:
            if values.ndim > 1:
                return StackedTable(values, features["position"])
            return interpolated(values, features["position"])

        return self._inner.terms(features["inner"], jax.tree.map(of_each_sample, constants))


@kernel_for(Mixture)
class MixtureKernel(Kernel[Mixture]):
    """Adds up the densities of the parts, as its factor."""

    @property
    def _kernels(self) -> list[ProductKernel]:
        return [part.kernel for part in self.part.parts]

    @property
    def wants_whole_arrays(self) -> bool:
        return any(kernel.wants_whole_arrays for kernel in self._kernels)

    def features(self, samples: Samples) -> Values:
        return {"parts": [(k.ln_base(samples), k.features(samples)) for k in self._kernels]}

    def constants(self, point: Values) -> Values:
        parts = [kernel.constants(point) for kernel in self._kernels]
        return {"shares": self.part.shares(point), "parts": parts}

    def terms(self, features: Values, constants: Values) -> Terms:
        factor = 0.0
        for index, kernel in enumerate(self._kernels):
            ln_base, own = features["parts"][index]
            density = kernel.evaluate(ln_base, own, constants["parts"][index])
            factor += constants["shares"][index] * density
        return 0.0, factor
