"""A population model: a product of components."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.catalogs.variables import SPINS
from experiments.errors import InputError
from experiments.models.components import Component, Parameter
from experiments.models.components.base import Samples, Values
from experiments.models.components.redshift import Redshift
from experiments.models.components.shapes import exp

_SLAB = 8192


@dataclass(frozen=True)
class Model:
    """The product of components over distinct source parameters."""

    components: tuple[Component, ...]

    def __post_init__(self) -> None:
        names = [name for part in self.components for name in (*part.columns, *part.parameters)]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"more than one model component describes {', '.join(repeated)}")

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
        names = sorted({leaf.cosmology for leaf in leaves if isinstance(leaf, Redshift)})
        if not names:
            raise InputError("the model needs a redshift component, which defines the merger rate")
        if len(names) > 1:
            raise InputError(f"the model's parts need one cosmology, not {' and '.join(names)}")
        return names[0]

    def component_of(self, column: str) -> Component:
        """The component that describes a source parameter."""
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

    def ln_base(self, samples: Samples) -> Any:
        """See `Component.ln_base`."""
        return sum(part.ln_base(samples) for part in self.components)

    def features(self, samples: Samples) -> list[dict[str, np.ndarray]]:
        """See `Component.features`."""
        return [part.features(samples) for part in self.components]

    def constants(self, point: Values) -> list[Values]:
        """See `Component.constants`."""
        return [part.constants(point) for part in self.components]

    def shortcut_features(self, features: Sequence[Values]) -> dict[int, Any]:
        """By component, the feature that decides where its shortcut holds."""
        names = (part.shortcut_feature for part in self.components)
        return {index: features[index][name] for index, name in enumerate(names) if name}

    def evaluate(
        self,
        ln_base: Any,
        features: Sequence[Values],
        constants: Sequence[Values],
        shortcut: bool = False,
    ) -> jax.Array:
        """The density from its stages. Adding to `ln_base` weights the samples for free."""
        exponent, factor = ln_base, 1.0
        for part, *arguments in zip(self.components, features, constants, strict=True):
            part_exponent, part_factor = (part.shortcut_terms if shortcut else part.terms)(
                *arguments
            )
            exponent, factor = exponent + part_exponent, factor * part_factor  # type: ignore[assignment]
        return exp(exponent) * factor

    @property
    def kernel(self) -> "Model":
        """The density in stages, for the likelihood's inner loop."""
        return self

    def log_prob(self, point: Values, columns: Samples) -> jax.Array:
        """Compute the normalised log density of each source at one point, in JAX."""
        stages = self.ln_base(columns), self.features(columns), self.constants(point)
        return jnp.log(self.evaluate(*stages))

    def density(self, samples: Samples, point: Values) -> np.ndarray:
        """The normalised density of the samples at one hyperparameter point, in float64."""
        return np.concatenate(
            [np.empty(0), *(slab[0] for _, slab in self.densities(samples, point))]
        )

    def densities(self, samples: Samples, points: Values) -> Iterator[tuple[int, np.ndarray]]:
        """The same at several points, a slab at a time: its first row, and (point, row) values."""
        needed = {*self.columns, *(name for part in self.components for name in part.given)}
        columns = {name: np.asarray(samples[name], float) for name in needed}
        size = columns[self.columns[0]].size
        table = self.as_table(points)
        with jax.enable_x64():
            constants = _constants(self, table)
        # In slabs of one size, so that other samples compile nothing.
        for start in range(0, size, _SLAB):
            slab = {name: np.resize(x[start : start + _SLAB], _SLAB) for name, x in columns.items()}
            ln_base = self.ln_base(slab) + np.zeros(_SLAB)
            with jax.enable_x64():
                computed = np.asarray(_densities(self, ln_base, self.features(slab), constants))
            yield start, computed[:, : size - start]

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples | None = None
    ) -> dict[str, np.ndarray]:
        """Independent sources at one hyperparameter point. `given` holds any outside columns."""
        if not self.allows(point):
            raise InputError(f"the model is not defined at {dict(point)}")
        sources = dict(given or {})
        for part in self._in_order(sources):
            sources |= part.draw_given(rng, point, size, sources)
        return {name: sources[name] for name in self.columns}

    draw = sample

    def _in_order(self, outside: Iterable[str] = ()) -> list[Component]:
        """The components, each after those that it depends on."""
        known, waiting, ordered = set(outside), list(self.components), []
        while waiting:
            if not (ready := next((p for p in waiting if known.issuperset(p.given)), None)):
                names = ", ".join(waiting[0].columns), ", ".join(waiting[0].given)
                raise InputError(
                    "{} depends on {}, which the model must describe first".format(*names)
                )
            waiting.remove(ready)
            ordered.append(ready)
            known |= set(ready.columns)
        return ordered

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
    """With an array that sets the batch's size, since a model may have no constants."""
    points = model.from_table(table)
    return jax.vmap(model.constants, axis_size=len(table))(points), jnp.zeros(len(table))


@partial(jax.jit, static_argnums=0)
def _densities(model: Model, ln_base: Any, features: Sequence[Values], constants: Any) -> jax.Array:
    return jax.vmap(lambda own: model.evaluate(ln_base, features, own[0]))(constants)
