kind: jax
