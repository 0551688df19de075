"""An example component: tilts whose density is a smoothed step in the cosine."""

import jax.numpy as jnp


def ln_step(cos_tilt, point):
    step = jnp.tanh((cos_tilt - point["step_place"]) / 0.2)
    return jnp.log1p(point["step_height"] * step)
