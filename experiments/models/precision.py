"""Moving between float64, in which constants are computed, and float32."""

import jax
from jax.typing import DTypeLike


def cast_floats[Tree](tree: Tree, dtype: DTypeLike) -> Tree:
    """Convert the floats of a `tree` of arrays to another `dtype`, and leave its integers."""
    return jax.tree.map(lambda x: x.astype(dtype) if x.dtype.kind == "f" else x, tree)
