"""The population likelihood as a pure JAX function of (point, data), for gradient samplers.

It evaluates the same model kernel as `Likelihood`, and turns the sums into ln L by the same
`combine`. It differs in taking one point, in float64 throughout, so that `jax.jit`, `jax.grad` and
`jax.vmap` apply. No cut is applied here.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax.typing import ArrayLike

from experiments.errors import InputError
from experiments.models.components.base import Values
from experiments.models.constraints import traced_allows
from experiments.models.model import Model
from experiments.population.estimate import (
    SMALLEST_SQUARES,
    CatalogSize,
    GroupSums,
    ScaledSums,
    combine,
)
from experiments.population.likelihood import GroupedRows, grouped_rows


class _DeviceRows(NamedTuple):
    """What the kernel needs of each row, with its fixed weight divided by its group's largest."""

    ln_base: jax.Array
    features: Sequence[Values]
    groups: jax.Array
    ln_offsets: jax.Array


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class LikelihoodData:
    """A catalog that is prepared for one model, as a pytree; `likelihood_data` makes one.

    Pass it to a jitted function as an argument. Captured from outside, its arrays would be
    compiled in as constants, which is slow.

    Attributes
    ----------
    model
        The population model, which JAX treats as static.
    events, injections
        The rows of each, on the device.
    sample_counts
        The number of posterior samples of each event.
    total_generated
        The number of injections that were made. Replace it for a resampled catalog.
    """

    model: Model = field(metadata={"static": True})
    events: _DeviceRows
    injections: _DeviceRows
    sample_counts: jax.Array
    total_generated: jax.Array


def likelihood_data(
    model: Model,
    events: xr.Dataset,
    injections: xr.Dataset,
    injection_groups: np.ndarray | None = None,
    group_count: int = 0,
) -> LikelihoodData:
    """Do the work that no hyperparameter changes, once, for `ln_likelihood`.

    The parameters are those of `Likelihood`.

    Raises
    ------
    InputError
        If JAX is not set to float64.
    """
    _require_float64()
    of_events, of_injections = grouped_rows(
        model, events, injections, injection_groups, group_count
    )
    size = CatalogSize.of(events, injections)
    return LikelihoodData(
        model,
        _on_device(model, of_events),
        _on_device(model, of_injections),
        jnp.asarray(size.sample_counts, float),
        jnp.asarray(size.total_generated, float),
    )


def ln_likelihood(
    point: Values,
    data: LikelihoodData,
    event_multiplicities: ArrayLike | None = None,
    injection_multiplicities: ArrayLike | None = None,
) -> jax.Array:
    """Compute ln L at one point, marginalised over the merger rate.

    Parameters
    ----------
    point
        A value of each of the model's hyperparameters, fixed ones too.
    data
        The catalog, from `likelihood_data`.
    event_multiplicities, injection_multiplicities
        How often the catalog holds each event and each group of injections. The default is once.

    Returns
    -------
    jax.Array
        A scalar. It is -inf where the model's constraints fail or an event has no support, and the
        gradient has no meaning there. A hard edge, such as `mmax`, makes ln L jump as it passes a
        sample, which the gradient does not see.
    """
    return ln_likelihood_and_variance(point, data, event_multiplicities, injection_multiplicities)[
        0
    ]


def ln_likelihood_and_variance(
    point: Values,
    data: LikelihoodData,
    event_multiplicities: ArrayLike | None = None,
    injection_multiplicities: ArrayLike | None = None,
) -> tuple[jax.Array, jax.Array]:
    """Compute `ln_likelihood` and its Monte Carlo variance, which is differentiable too.

    The parameters are those of `ln_likelihood`.
    """
    _require_float64()
    model = data.model
    point = _checked_point(model, point)
    allowed = traced_allows(model, point)
    constants = model.kernel.constants(point)
    # Only the merger rate needs the spacetime volume and the observing time.
    size = CatalogSize(cast(np.ndarray, data.sample_counts), cast(float, data.total_generated), 1)
    sums = GroupSums.of(
        _scaled_sums(model, data.events, constants, allowed),
        _scaled_sums(model, data.injections, constants, allowed),
        size.sample_counts,
        spacetime_volume=np.ones(1),
    )
    estimate = combine(
        sums,
        size,
        _checked_multiplicities("event", event_multiplicities, data.events),
        _checked_multiplicities("injection", injection_multiplicities, data.injections),
    )
    return estimate.ln_likelihood[0], estimate.variance[0]


def _require_float64() -> None:
    if jax.dtypes.canonicalize_dtype(float) != np.float64:
        raise InputError(
            "the differentiable likelihood needs float64, since its weights leave the range of "
            'float32; first call numpyro.enable_x64() or jax.config.update("jax_enable_x64", True)'
        )


def _checked_point(model: Model, point: Values) -> dict[str, jax.Array]:
    if missing := [name for name in model.parameters if name not in point]:
        raise InputError(
            f"the point has no {', '.join(missing)}; Priors.with_fixed adds the fixed values"
        )
    arrays = {name: jnp.asarray(point[name], float) for name in model.parameters}
    for name, parameter in model.parameters.items():
        if arrays[name].shape != parameter.shape:
            raise InputError(
                f"{name} must have the shape {parameter.shape}, got {arrays[name].shape}; "
                "use jax.vmap for several points"
            )
    return arrays


def _checked_multiplicities(
    what: str, values: ArrayLike | None, rows: _DeviceRows
) -> np.ndarray | None:
    if values is None:
        return None
    array = jnp.asarray(values, float)
    if array.shape != rows.ln_offsets.shape:
        raise InputError(
            f"{what}_multiplicities must have the shape {rows.ln_offsets.shape}, got {array.shape}"
        )
    return cast(np.ndarray, array)


def _on_device(model: Model, rows: GroupedRows) -> _DeviceRows:
    ln_base = rows.ln_weights + model.kernel.ln_base(rows.samples)
    # Rows whose weight is zero at every point are left out.
    kept = ~np.isneginf(ln_base)
    ln_base = ln_base[kept]
    groups = rows.groups[kept]
    largest = np.full(rows.group_count, -np.inf)
    np.maximum.at(largest, groups, ln_base)
    ln_offsets = np.where(np.isfinite(largest), largest, 0)
    samples = {name: np.asarray(values[kept], float) for name, values in rows.samples.items()}
    features = model.kernel.features(samples)
    return _DeviceRows(
        *jax.device_put((ln_base - ln_offsets[groups], features, groups, ln_offsets))
    )


def _scaled_sums(
    model: Model, rows: _DeviceRows, constants: Sequence[Values], allowed: jax.Array
) -> ScaledSums:
    """Sum each group's weights, as a batch of one point."""
    weights = model.kernel.evaluate(rows.ln_base, rows.features, constants)
    totals = jax.ops.segment_sum(weights, rows.groups, rows.ln_offsets.size)
    squares = jax.ops.segment_sum(weights**2, rows.groups, rows.ln_offsets.size)
    # As in `Likelihood`, a sum whose squares underflow counts as zero.
    zero = ~allowed | (squares < SMALLEST_SQUARES[np.float64])
    sums = jnp.where(zero, 0, totals)[None], jnp.where(zero, 0, squares)[None], rows.ln_offsets
    return ScaledSums(*cast(tuple[np.ndarray, ...], sums))
