"""gwpopulation, imported only when needed, and computing in JAX."""

from functools import cache
from typing import Any

import jax

from experiments.errors import import_optional


def jax_gwpopulation(feature: str) -> Any:
    """The module. Its switch of backend is for the whole process, but JAX's precision is kept."""
    with import_optional(feature):
        import gwpopulation
    return _in_jax(gwpopulation)


@cache
def _in_jax(gwpopulation: Any) -> Any:
    """Once for each copy: if it is installed as editable, each model imports one of its own."""
    precision = jax.config.jax_enable_x64
    with jax.ensure_compile_time_eval():
        gwpopulation.set_backend("jax")
    jax.config.update("jax_enable_x64", precision)
    return gwpopulation
