"""Random streams that depend on a seed and a purpose, and on nothing else."""

import numpy as np


def stream(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    """A generator independent of every other purpose and index under the same seed."""
    identity = (int.from_bytes(purpose.encode()), *indices)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=identity))
