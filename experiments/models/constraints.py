"""A model's constraints at a point that JAX is tracing."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from experiments.models.components.base import Component, Values
from experiments.models.model import Model

_NEEDS_VALUES = (jax.errors.TracerArrayConversionError, jax.errors.ConcretizationTypeError)


def traced_allows(model: Model, point: Values) -> jax.Array:
    """Do as `Model.allows` does for one point, under `jax.jit`, `jax.grad` or `jax.vmap`.

    A component may state its constraints in NumPy, which JAX cannot trace. They are then checked
    on the host, through a callback, which is slower on a GPU.
    """
    allowed = jnp.array(True)
    for part in model.components:
        own = jax.lax.stop_gradient({name: point[name] for name in part.parameters})
        try:
            allowed &= part.allows(own)
        except _NEEDS_VALUES:
            result = jax.ShapeDtypeStruct((), bool)
            on_host = partial(_allows_on_host, part)
            allowed &= jax.pure_callback(on_host, result, own, vmap_method="sequential")
    return allowed


def _allows_on_host(part: Component, point: Values) -> np.ndarray:
    return np.asarray(part.allows({name: np.asarray(value) for name, value in point.items()}))
