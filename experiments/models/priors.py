"""The prior on a model's hyperparameters, as a JAX log density and as a map from the unit cube."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import isfinite, prod

import jax
import jax.numpy as jnp
import numpy as np

from experiments.errors import InputError
from experiments.models.components.base import Values
from experiments.models.constraints import traced_allows
from experiments.models.joint_priors import JointPrior
from experiments.models.model import Model
from experiments.models.prior_entries import EntryParser
from experiments.models.prior_factors import End, FixedPrior, Points, PriorFactor

# With this many points, the share of a prior that meets the constraints is good to 0.4% if it is
# a half. A component must allow `_FEWEST_ALLOWED` of them, or no sampler would find its region.
_TRIAL_POINTS = 2**16
_FEWEST_ALLOWED = 10
# No batch of random points holds more numbers than this, which is 32 MB.
_MOST_TRIAL_VALUES = 2**22
# A posterior rails if it has twice the prior's share in the outermost twentieth of a range.
_EDGE_WIDTH = 0.05
_RAILING_SHARE = 2 * _EDGE_WIDTH


@dataclass(frozen=True)
class Priors:
    """A product of priors, cut to the region where the model's constraints hold.

    Make one with `Priors.parse`.

    Attributes
    ----------
    names
        The hyperparameters, in the model's order.
    factors
        The priors on one or several of them. An end of a range may name a hyperparameter of an
        earlier factor.
    """

    names: tuple[str, ...]
    factors: tuple[PriorFactor, ...]

    @classmethod
    def parse(
        cls,
        model: Model,
        entries: Mapping[str, object],
        key: str = "priors",
        origins: Mapping[str, str] | None = None,
    ) -> "Priors":
        """Check one entry for each hyperparameter, and make the prior.

        Parameters
        ----------
        model
            The model whose hyperparameters these are.
        entries
            By hyperparameter: a number, which fixes it; `[low, high]`; a prior of bilby's such as
            "Gaussian(mu=0, sigma=1)"; or a joint prior such as "RandomWalk(step=0.5, sigma=3)".
            For an array, the first three apply to each element, and an array of values fixes it.
            A name that ends in * stands for each hyperparameter that starts so and has no entry.
        key
            Messages call an entry `key.NAME`.
        origins
            What messages call the entries that come from elsewhere, such as a file.

        Raises
        ------
        InputError
            If an entry is missing, unknown or malformed, reaches where the model is not defined,
            or leaves almost no point that meets a component's constraints.
        """
        origins = origins or {}
        priors = cls(tuple(model.parameters), EntryParser(model, entries, key, origins).factors())
        trial = priors.trial_points()
        for part in model.components:
            if part.parameters and Model((part,)).allows(trial).sum() < _FEWEST_ALLOWED:
                problem = f"{key} leaves almost no point with {part.constraint}"
                others = [f"see {origins[name]}" for name in part.parameters if name in origins]
                raise InputError("; ".join([problem, *others]))
        return priors

    @property
    def dimensions(self) -> int:
        """The number of coordinates of the unit cube, which is that of free scalars."""
        return sum(factor.dimensions for factor in self.factors)

    @property
    def free(self) -> tuple[str, ...]:
        """The hyperparameters that are not fixed."""
        free = {name for factor in self.factors if factor.dimensions for name in factor.names}
        return tuple(name for name in self.names if name in free)

    @property
    def ranges(self) -> tuple[tuple[str, End, End], ...]:
        """Each hyperparameter's name and its lower and upper end, which may name another."""
        ends = {name: factor.ends for factor in self.factors for name in factor.names}
        return tuple((name, *ends[name]) for name in self.names)

    def points(self, unit: np.ndarray) -> dict[str, np.ndarray]:
        """Map rows of the unit cube to points. Uniform rows give the prior without constraints.

        Parameters
        ----------
        unit
            Shaped (point, `dimensions`).

        Returns
        -------
        dict
            For every hyperparameter, fixed ones too, its values with the points on the first axis.
        """
        points: dict[str, np.ndarray] = {}
        for factor, coordinates in self._coordinates(unit):
            values = factor.from_unit(coordinates, points)
            start = 0
            for name, shape in zip(factor.names, factor.shapes, strict=True):
                points[name] = values[:, start : start + prod(shape)].reshape(len(unit), *shape)
                start += prod(shape)
        return {name: points[name] for name in self.names}

    def from_normal(self, normals: jax.Array) -> dict[str, jax.Array]:
        """Map standard normal coordinates to a point in JAX, as `points` maps their quantiles."""
        point: dict[str, jax.Array] = {}
        start = 0
        for factor in self.factors:
            values = factor.from_normal(normals[start : start + factor.dimensions], point)
            start += factor.dimensions
            ends = np.cumsum([prod(shape) for shape in factor.shapes])
            blocks = jnp.split(values, ends[:-1])
            for name, shape, block in zip(factor.names, factor.shapes, blocks, strict=True):
                point[name] = block.reshape(shape)
        return point

    def edge_coordinates(self, model: Model) -> np.ndarray:
        """Mark the coordinates of the unit cube that move a hard edge of a model."""
        parameters = model.parameters
        marks = [any(parameters[name].is_edge for name in each.names) for each in self.factors]
        return np.repeat(marks, [factor.dimensions for factor in self.factors])

    def unit(self, points: Points) -> np.ndarray:
        """Map points to rows of the unit cube. This inverts `points`."""
        blocks = []
        for factor in self.factors:
            flat = [points[name].reshape(len(points[name]), -1) for name in factor.names]
            blocks.append(factor.to_unit(np.hstack(flat), points))
        return np.hstack(blocks)

    def _coordinates(self, unit: np.ndarray) -> Iterator[tuple[PriorFactor, np.ndarray]]:
        """Give each factor with its own columns of the unit cube."""
        start = 0
        for factor in self.factors:
            yield factor, unit[:, start : start + factor.dimensions]
            start += factor.dimensions

    def with_fixed(self, point: Values) -> dict[str, jax.Array]:
        """Complete one point of the `free` hyperparameters with the values of the fixed ones.

        Raises
        ------
        InputError
            If the point lacks a free hyperparameter, or holds one in the wrong shape.
        """
        full: dict[str, jax.Array] = {}
        for factor in self.factors:
            for name, shape in zip(factor.names, factor.shapes, strict=True):
                if isinstance(factor, FixedPrior):
                    value = full[factor.value] if isinstance(factor.value, str) else factor.value
                    full[name] = jnp.resize(jnp.asarray(value, float), shape)
                elif name in point and np.shape(point[name]) == shape:
                    full[name] = jnp.asarray(point[name], float)
                else:
                    raise InputError(f"the point needs a value of {name}, of the shape {shape}")
        return {name: full[name] for name in self.names}

    def log_prob(self, model: Model, point: Values) -> jax.Array:
        """Compute the log density of the free hyperparameters at one point, in JAX.

        Parameters
        ----------
        model
            The model, whose constraints cut the prior.
        point
            A value of each of the `free` hyperparameters. Those of fixed ones are not read.

        Returns
        -------
        jax.Array
            A scalar, which is -inf outside the prior. The density is normalised over the region
            where the constraints hold. That region's share is counted on the `trial_points`, so
            the constant is off by a few thousandths if they remove half of the prior.
        """
        point = self.with_fixed(point)
        total = jnp.asarray(-_ln_allowed_share(self, model))
        for factor in self.factors:
            values = jnp.concatenate([point[name].ravel() for name in factor.names])
            total += factor.log_prob(values, point)
        return jnp.where(traced_allows(model, point), total, -jnp.inf)

    def draw(self, model: Model, rng: np.random.Generator, size: int) -> dict[str, np.ndarray]:
        """Draw independent points that meet a model's constraints.

        Parameters
        ----------
        model
            The model.
        rng
            The source of random numbers.
        size
            The number of points. The first ones do not depend on it.
        """
        unit = np.empty((0, self.dimensions))
        while len(unit) < size:
            trial = rng.random((self.affordable(_TRIAL_POINTS), self.dimensions))
            unit = np.vstack([unit, trial[model.allows(self.points(trial))]])
        return self.points(unit[:size])

    def trial_points(self) -> dict[str, np.ndarray]:
        """Give many random points, always the same, whether or not they meet the constraints."""
        shape = self.affordable(_TRIAL_POINTS), self.dimensions
        return self.points(np.random.default_rng(0).random(shape))

    def affordable(self, count: int) -> int:
        """Lower a number of points, if need be, so that those of large arrays fit in memory."""
        scalars = max(sum(factor.size for factor in self.factors), 1)
        return min(count, max(_MOST_TRIAL_VALUES // scalars, _FEWEST_ALLOWED))

    def railing(self, model: Model, unit: np.ndarray) -> str:
        """Name the ends of the prior at which a posterior piles up.

        Parameters
        ----------
        model
            The model. Its own limits, such as a fraction's 0 and 1, do not count as ends.
        unit
            Equal-weight posterior draws, as rows of the unit cube.

        Returns
        -------
        str
            Such as "alpha (lower), mmax (upper)". An array is named if any element rails.
        """
        railing = []
        for factor, shares in self._coordinates(unit):
            # A joint prior has no ends that the user chose.
            if isinstance(factor, FixedPrior | JointPrior):
                continue
            (name,) = factor.names
            parameter = model.parameters[name]
            for side, end, limit, gaps in (
                ("lower", factor.ends[0], parameter.low, shares),
                ("upper", factor.ends[1], parameter.high, 1 - shares),
            ):
                chosen = end != limit and not isinstance(end, str) and isfinite(end)
                if chosen and np.mean(gaps < _EDGE_WIDTH, axis=0).max() > _RAILING_SHARE:
                    railing.append(f"{name} ({side})")
        return ", ".join(railing)

    def as_text(self) -> str:
        """Write the lines of a bilby `.prior` file. What that cannot express is a comment."""
        lines = []
        for factor in self.factors:
            line = f"{factor.names[0]} = {factor}"
            lines.append(line if factor.is_bilbys else f"# {line}")
        return "\n".join(lines)


@lru_cache(maxsize=16)
def _ln_allowed_share(priors: Priors, model: Model) -> float:
    # The points are constants, even while JAX traces the caller.
    with jax.ensure_compile_time_eval():
        return float(np.log(model.allows(priors.trial_points()).mean()))
