"""Checkpoints for any sampler that repeats its steps: a record of the likelihood's values.

A resumed run asks for the same points as before, and gets their values back at no cost.
"""

import hashlib
import io
import time
from zipfile import BadZipFile

import numpy as np

from experiments.sampling.target import Checkpointer, Evaluation, Target, join, take

CHECKPOINT_SECONDS = 300.0
#: The longest time between checkpoints: three years, which stands for never.
MOST_CHECKPOINT_SECONDS = 10**8
# A save can come after this many points. A shorter rest joins the piece before it.
_PIECE, _SHORTEST = 2048, 128


class EvaluationCache:
    """A target that saves its evaluations every so many seconds, and replays those it finds."""

    def __init__(
        self, target: Target, checkpoint: Checkpointer | None, seconds: float = CHECKPOINT_SECONDS
    ) -> None:
        self._target, self._checkpoint, self._seconds = target, checkpoint, seconds
        self.dimensions, self.allows = target.dimensions, target.allows
        self._entries = _read(checkpoint.load() if checkpoint else None)
        self._saved = time.monotonic()

    def evaluate(self, unit: np.ndarray) -> Evaluation:
        """See `Target`."""
        if self._checkpoint is None:
            return self._target.evaluate(unit)
        pieces = np.split(unit, range(_PIECE, len(unit) - _SHORTEST, _PIECE))
        return join([self._evaluate(piece, self._checkpoint) for piece in pieces])

    def _evaluate(self, unit: np.ndarray, checkpoint: Checkpointer) -> Evaluation:
        # Another kind of device leads to other points, which then find no entry.
        digest = hashlib.sha256(unit.tobytes()).hexdigest()
        if digest not in self._entries:
            self._entries[digest] = self._target.evaluate(unit)
            if time.monotonic() - self._saved >= self._seconds:
                checkpoint.save(_written(self._entries))
                self._saved = time.monotonic()
        return self._entries[digest]


def _written(entries: dict[str, Evaluation]) -> bytes:
    whole, buffer = join(list(entries.values())), io.BytesIO()
    index = {
        "digests": np.array(list(entries)),
        "ends": np.cumsum([len(entry.margin) for entry in entries.values()]),
        "values": np.array(whole[:2]),
    }
    stats = {f"stats {name}": values for name, values in whole.stats.items()}
    np.savez(buffer, allow_pickle=False, **index, **stats)
    return buffer.getvalue()


def _read(state: bytes | None) -> dict[str, Evaluation]:
    try:
        saved = dict(np.load(io.BytesIO(state or b"")))
    except (BadZipFile, EOFError, ValueError):
        return {}
    digests, ends, (ln_likelihood, margin) = map(saved.pop, ("digests", "ends", "values"))
    stats = {name.removeprefix("stats "): values for name, values in saved.items()}
    whole = Evaluation(ln_likelihood, margin, stats)
    rows = np.split(np.arange(ends[-1]), ends[:-1])
    return {str(digest): take(whole, own) for digest, own in zip(digests, rows, strict=True)}
