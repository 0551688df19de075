"""Moving between float64, in which constants are computed, and float32."""

from typing import Any

import jax


def cast_floats(tree: Any, dtype: Any) -> Any:
    """A tree of arrays with its floats in another precision."""
    return jax.tree.map(lambda x: x.astype(dtype) if x.dtype.kind == "f" else x, tree)
