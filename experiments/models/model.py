"""A population model: a product of components."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from graphlib import CycleError, TopologicalSorter
from math import prod
from typing import TYPE_CHECKING, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np

from experiments.catalogs.source_parameters import SPINS, Column, SourceParameter
from experiments.errors import InputError
from experiments.models.components import Component, Parameter
from experiments.models.components.base import Samples, Values
from experiments.models.components.pixels import Pixels
from experiments.models.components.redshift import Redshift
from experiments.padding import padded

if TYPE_CHECKING:
    from experiments.models.kernels import ProductKernel

# `densities` takes this many sources at a time, so that other sources compile nothing.
_SLAB = 8192


def defines_rate(part: Component) -> TypeGuard[Redshift | Pixels]:
    """Tell whether a component has a merger rate per comoving volume, and so a cosmology."""
    return isinstance(part, Redshift | Pixels) and "redshift" in part.columns


@dataclass(frozen=True)
class Model:
    """A population's density, as the product of components over distinct source parameters.

    Attributes
    ----------
    components
        The factors.
    declared
        The declarations of any source parameters that are not built in.
    """

    components: tuple[Component, ...]
    declared: tuple[SourceParameter, ...] = field(default=(), metadata={"neutral": ()})

    def __post_init__(self) -> None:
        names = [name for part in self.components for name in (*part.columns, *part.parameters)]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"more than one model component describes {', '.join(repeated)}")

    @property
    def source_parameters(self) -> tuple[Column, ...]:
        """The `columns` as the readers take them, with those that are `declared` in full."""
        declared = {each.name: each for each in self.declared}
        return tuple(declared.get(name, name) for name in self.columns)

    @property
    def columns(self) -> tuple[str, ...]:
        """The source parameters that the density is over."""
        return tuple(name for part in self.components for name in part.columns)

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The hyperparameters, by name."""
        return {name: value for part in self.components for name, value in part.parameters.items()}

    @property
    def cosmology(self) -> str:
        """The name of the cosmology in which the redshifts are."""
        leaves = (leaf for part in self.components for leaf in part.leaves)
        names = sorted({leaf.cosmology for leaf in leaves if defines_rate(leaf)})
        if not names:
            raise InputError("the model needs a redshift component, which defines the merger rate")
        if len(names) > 1:
            raise InputError(f"the model's parts need one cosmology, not {' and '.join(names)}")
        return names[0]

    def component_of(self, column: str) -> Component:
        """Find the component that describes a source parameter."""
        return next(part for part in self.components if column in part.columns)

    @property
    def labels(self) -> tuple[str, ...]:
        """A label for each column of `as_table`, such as `alpha` or `heights[3]`."""
        return tuple(label for name, each in self.parameters.items() for label in each.labels(name))

    def as_table(self, points: Values) -> np.ndarray:
        """Flatten points into the table that samplers and the likelihood's sums work on.

        Parameters
        ----------
        points
            For each parameter, a value of its own shape, or one for each point along a first
            axis. Other entries are ignored.

        Returns
        -------
        numpy.ndarray
            Shaped (point, scalar), with the columns that `labels` names.
        """
        arrays, batch_shape = self._as_arrays(points)
        count = prod(batch_shape)
        blocks = [np.empty((count, 0))]
        for name, parameter in self.parameters.items():
            values = np.broadcast_to(arrays[name], batch_shape + parameter.shape)
            blocks.append(values.reshape(count, parameter.size))
        return np.hstack(blocks)

    def from_table[Array: (np.ndarray, jax.Array)](self, table: Array) -> dict[str, Array]:
        """Split a table, or one row of it, into parameters. This is the inverse of `as_table`.

        Parameters
        ----------
        table
            A NumPy or JAX array whose last axis runs over `labels`.

        Returns
        -------
        dict
            For each parameter, an array with the table's other axes and then its own.
        """
        parameters = self.parameters
        width = sum(parameter.size for parameter in parameters.values())
        if table.shape[-1] != width:
            raise InputError(f"the model has {width} scalars, but the table has {table.shape[-1]}")
        points = {}
        start = 0
        for name, parameter in parameters.items():
            block = table[..., start : start + parameter.size]
            points[name] = block.reshape(table.shape[:-1] + parameter.shape)
            start += parameter.size
        return points

    def _as_arrays(self, points: Values) -> tuple[dict[str, np.ndarray], tuple[int, ...]]:
        """Check the shapes of points. Return them as arrays, and the shape of their batch."""
        arrays = {}
        batch_shapes = set()
        for name, parameter in self.parameters.items():
            values = np.asarray(points[name], float)
            if values.ndim == 0 and parameter.shape:
                values = np.full(parameter.shape, values)
            batch_axes = values.ndim - len(parameter.shape)
            if batch_axes < 0 or values.shape[batch_axes:] != parameter.shape:
                raise InputError(
                    f"{name} has the shape {parameter.shape} at each point, got {values.shape}"
                )
            arrays[name] = values
            batch_shapes.add(values.shape[:batch_axes])
        return arrays, np.broadcast_shapes(*batch_shapes)

    def allows(self, points: Values) -> np.ndarray:
        """Mark the points that meet every component's constraints."""
        arrays, batch_shape = self._as_arrays(points)
        allowed = np.ones(batch_shape, bool)
        for part in self.components:
            allowed &= part.allows(arrays)
        return allowed

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        """Add up the components' log densities. See `Component.log_prob`."""
        return jnp.sum(jnp.array([part.log_prob(point, columns) for part in self.components]), 0)

    @property
    def kernel(self) -> "ProductKernel":
        """The same density in stages, for the likelihood's inner loop."""
        # Imported late, since the kernel of a mixture is made of those of models.
        from experiments.models.kernels import ProductKernel

        return ProductKernel(self.components)

    def density(self, samples: Samples, point: Values) -> np.ndarray:
        """Compute the normalised density of some `samples` at one `point`, in float64."""
        return np.concatenate(
            [np.empty(0), *(slab[0] for _, slab in self.densities(samples, point))]
        )

    def densities(self, samples: Samples, points: Values) -> Iterator[tuple[int, np.ndarray]]:
        """Compute the density of many sources at several points, a few thousand sources at a time.

        Parameters
        ----------
        samples
            The sources.
        points
            The hyperparameters, with the points on a first axis.

        Yields
        ------
        start
            int: The first source of a slab.
        densities
            numpy.ndarray: Those of the slab, shaped (point, source).
        """
        needed = {*self.columns, *(name for part in self.components for name in part.given)}
        columns = {name: np.asarray(samples[name], float) for name in needed}
        size = columns[self.columns[0]].size
        kernel = self.kernel
        with jax.enable_x64():
            constants = _constants(self, self.as_table(points))
        for start in range(0, size, _SLAB):
            slab = {name: padded(x[start : start + _SLAB], _SLAB) for name, x in columns.items()}
            with jax.enable_x64():
                computed = _densities(self, kernel.ln_base(slab), kernel.features(slab), *constants)
            yield start, np.asarray(computed)[:, : size - start]

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples | None = None
    ) -> dict[str, np.ndarray]:
        """Draw independent sources.

        Parameters
        ----------
        rng, point, size
            As for `Component.sample`.
        given
            Any columns on which the model depends, and which it does not describe.

        Raises
        ------
        InputError
            If the point breaks a component's constraints.
        """
        if not self.allows(point):
            raise InputError(f"the model is not defined at {dict(point)}")
        sources = dict(given or {})
        for part in self._in_order(sources):
            sources |= part.sample(rng, point, size, sources)
        return {name: sources[name] for name in self.columns}

    def _in_order(self, outside: Iterable[str] = ()) -> list[Component]:
        """Give the components, each after those on which it depends."""
        owners = {name: n for n, part in enumerate(self.components) for name in part.columns}
        graph = {}
        for index, part in enumerate(self.components):
            if missing := set(part.given) - owners.keys() - set(outside):
                raise InputError(
                    f"{', '.join(part.columns)} depends on {', '.join(sorted(missing))}, which "
                    "the model must describe first"
                )
            graph[index] = [owners[name] for name in part.given if name in owners]
        try:
            return [self.components[index] for index in TopologicalSorter(graph).static_order()]
        except CycleError as error:
            cycle = (", ".join(self.components[index].columns) for index in error.args[1])
            raise InputError(
                f"the components depend on each other in a circle: {' -> '.join(cycle)}"
            ) from error

    def check_complete(self) -> None:
        """Check that the components fit together as the description of a whole source."""
        self._in_order()
        columns = set(self.columns)
        if "chi_p" in columns and "chi_eff" not in columns:
            raise InputError("a model of chi_p needs one of chi_eff too")
        if "chi_eff" in columns and ("mass_ratio" not in columns or not columns.isdisjoint(SPINS)):
            raise InputError(
                "a model of chi_eff needs one of the mass ratio, and none of the spins' magnitudes "
                "or tilts"
            )


@partial(jax.jit, static_argnums=0)
def _constants(model: Model, table: jax.Array) -> tuple[list[Values], jax.Array]:
    """Give the constants, and an array that sets the batch's size, since there may be none."""
    constants = jax.vmap(model.kernel.constants, axis_size=len(table))(model.from_table(table))
    return constants, jnp.zeros(len(table))


@partial(jax.jit, static_argnums=0)
def _densities(
    model: Model,
    ln_base: jax.Array,
    features: Sequence[Values],
    constants: Sequence[Values],
    batch: jax.Array,
) -> jax.Array:
    at_point = partial(model.kernel.evaluate, ln_base, features)
    return jax.vmap(at_point, axis_size=len(batch))(constants)
