"""The kernel of a user's own density, which normalises it once for each point."""

import inspect
from functools import reduce
from itertools import product
from math import prod

import jax
import jax.numpy as jnp
import numpy as np

from experiments.models.components.base import Number, Samples, Values
from experiments.models.components.own_density import GwpopulationDensity, PythonDensity
from experiments.models.interpolation import locate
from experiments.models.kernels.base import Kernel, Terms, kernel_for

# The nodes of the table of normalisations along each given column, by the number of those.
_TABLE_NODES = {1: 385, 2: 33}
# Between nodes whose ln normalisations differ by more than this, the density has a step.
_LARGEST_STEP = 1.0
# This stands for ln 0 in the table, where interpolating would make NaN of minus infinity.
_LN_ZERO = -1e4


@kernel_for(PythonDensity, GwpopulationDensity)
class OwnDensityKernel(Kernel[PythonDensity]):
    """Interpolates the normalisation between values of any given columns."""

    @property
    def wants_whole_arrays(self) -> bool:
        # gwpopulation's classes normalise themselves in every call.
        part = self.part
        return isinstance(part, GwpopulationDensity) and inspect.isclass(part.function.load())

    def ln_base(self, samples: Samples) -> np.ndarray:
        ranges = self.part.ranges
        inside = [(samples[name] >= low) & (samples[name] <= high) for name, low, high in ranges]
        return np.where(np.all(inside, axis=0), 0, -np.inf)

    def _nodes(self, column: str) -> np.ndarray:
        unit = np.linspace(0, 1, _TABLE_NODES[len(self.part.given)])
        return self.part.from_unit(column, unit)[0]

    def features(self, samples: Samples) -> Values:
        part = self.part
        columns = {n: np.clip(samples[n], *part.span(n)) for n in (*part.columns, *part.given)}
        positions = []
        for name in part.given:
            nodes = self._nodes(name)
            index = np.interp(columns[name], nodes, np.arange(nodes.size))
            positions.append(locate(index, 0, nodes.size - 1, nodes.size))
        return {"columns": columns, "positions": positions}

    def constants(self, point: Values) -> Values:
        part = self.part
        own = super().constants(point)
        if not part.given:
            return {"point": own, "ln_norm": part.ln_norm(own, {})}
        mesh = np.meshgrid(*map(self._nodes, part.given), indexing="ij")
        given = {name: values.ravel() for name, values in zip(part.given, mesh, strict=True)}
        table = jax.vmap(lambda each: part.ln_norm(own, each))(given)
        return {"point": own, "ln_norm": jnp.maximum(table, _LN_ZERO).reshape(mesh[0].shape)}

    def terms(self, features: Values, constants: Values) -> Terms:
        ln_shape = self.part.ln_shape(constants["point"], features["columns"])
        if not self.part.given:
            return ln_shape - constants["ln_norm"], 1.0
        corners = []
        ln_norm: Number = 0.0
        positions = features["positions"]
        for steps in product((0, 1), repeat=len(positions)):
            pairs = list(zip(positions, steps, strict=True))
            corners.append(constants["ln_norm"][tuple(each.node + step for each, step in pairs)])
            ln_norm += corners[-1] * prod(
                e.past_node if step else 1 - e.past_node for e, step in pairs
            )
        # Across a step, interpolation could make a density far too large. This bounds it.
        return ln_shape - jnp.maximum(ln_norm, reduce(jnp.maximum, corners) - _LARGEST_STEP), 1.0
