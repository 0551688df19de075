"""Run an algorithm step by step, and save its state so that another process can continue it.

An algorithm is a pair of functions, as in blackjax: `init` makes the first state, and `step` makes
the next state from the last, which it leaves unchanged. Together with the position of the random
generator, a state decides all that follows. A resumed run thus repeats no work, and ends with the
same numbers as one that was never interrupted.

A state is saved as an `.npz` file of plain arrays, with a JSON description of how they nest.
Reading one runs no pickle, and builds only the classes that are marked `storable`.
"""

import io
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, Protocol
from zipfile import BadZipFile

import numpy as np

from experiments.sampler_defaults import CHECKPOINT_SECONDS

#: The longest time between checkpoints: three years, which stands for never.
MOST_CHECKPOINT_SECONDS = 10**8

#: The time between two reports of progress.
REPORT_SECONDS = 30.0

_STORABLE: dict[str, type] = {}


class Checkpointer(Protocol):
    """Where a long run keeps its state, so that another process can continue it."""

    def load(self) -> bytes | None:
        """Return the state that was saved last, or None if there is none."""

    def save(self, state: bytes) -> None:
        """Replace the saved state."""


class AlgorithmState(Protocol):
    """What `run_steps` needs to know of a state."""

    @property
    def finished(self) -> bool:
        """Whether no step is left."""


def storable[T: type](cls: T) -> T:
    """Allow a dataclass or a named tuple to be part of a saved state.

    Its fields may hold arrays, numbers, text, None, other storable classes, and tuples, lists and
    dictionaries of all those.
    """
    _STORABLE[cls.__name__] = cls
    return cls


def run_steps[State: AlgorithmState](
    init: Callable[[], State],
    step: Callable[[State], State],
    rng: np.random.Generator,
    checkpoint: Checkpointer | None,
    identity: str,
    seconds: float = CHECKPOINT_SECONDS,
    describe: Callable[[State], str] | None = None,
) -> State:
    """Take steps until the state is finished, starting from the checkpoint if it holds this run.

    Parameters
    ----------
    init, step
        The algorithm.
    rng
        The generator from which `init` and `step` draw. Its position is saved with the state, and
        a resumed run moves it there.
    checkpoint
        Where to keep the state, if anywhere.
    identity
        Text that tells this run's settings from others. A checkpoint that was written with another
        identity or another seed is ignored, as is one that cannot be read.
    seconds
        The least time between two saves.
    describe
        It says in a line how far a state has come. If the checkpoint has a method `report`, that
        gets the line twice a minute, and None at the end.

    Returns
    -------
    State
        The finished state.
    """
    run = identity + repr(_position(rng))
    saved = from_bytes(checkpoint.load()) if checkpoint is not None else None
    if isinstance(saved, dict) and saved.get("run") == run:
        state = saved["state"]
        _move(rng, saved["rng"])
    else:
        state = init()
    last_save = time.monotonic()
    last_report = started = last_save
    report = getattr(checkpoint, "report", None)
    while not state.finished:
        state = step(state)
        if report and describe and time.monotonic() - last_report >= REPORT_SECONDS:
            report(describe(state))
            last_report = time.monotonic()
        if checkpoint is not None and time.monotonic() - last_save >= seconds:
            checkpoint.save(to_bytes({"run": run, "state": state, "rng": _position(rng)}))
            last_save = time.monotonic()
    if report and last_report > started:
        report(None)
    return state


def _position(rng: np.random.Generator) -> dict[str, Any]:
    """Describe what a generator will draw next, and which child it will spawn next."""
    children = getattr(rng.bit_generator.seed_seq, "n_children_spawned", 0)
    return {"bits": rng.bit_generator.state, "children": children}


def _move(rng: np.random.Generator, position: Mapping[str, Any]) -> None:
    rng.bit_generator.state = position["bits"]
    # NumPy's count of children cannot be set, only advanced.
    if missing := position["children"] - _position(rng)["children"]:
        rng.spawn(missing)


def to_bytes(state: object) -> bytes:
    """Write a state as the content of an `.npz` file.

    Raises
    ------
    TypeError
        If the state holds anything that `storable` does not list.
    """
    arrays: dict[str, np.ndarray] = {}
    layout = np.frombuffer(json.dumps(_describe(state, arrays)).encode(), np.uint8)
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, layout=layout, **arrays)
    return buffer.getvalue()


def from_bytes(content: bytes | None) -> object:
    """Read what `to_bytes` wrote. Return None if it is missing, damaged or of another version."""
    try:
        with np.load(io.BytesIO(content or b""), allow_pickle=False) as arrays:
            return _rebuild(json.loads(arrays["layout"].tobytes()), arrays)
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError):
        return None


def _describe(value: Any, arrays: dict[str, np.ndarray]) -> list:
    """Return [kind, content] for JSON, and move the value's arrays into `arrays`."""
    kind = type(value).__name__
    if type(value) in _STORABLE.values():
        names = [field.name for field in fields(value)] if is_dataclass(value) else value._fields
        return [kind, {name: _describe(getattr(value, name), arrays) for name in names}]
    if type(value) is dict:
        return [kind, {name: _describe(item, arrays) for name, item in value.items()}]
    if type(value) in (list, tuple):
        return [kind, [_describe(item, arrays) for item in value]]
    if value is None or type(value) in (bool, int, float, str):
        return ["plain", value]
    if hasattr(value, "__array__"):
        name = str(len(arrays))
        arrays[name] = np.asarray(value)
        return ["scalar" if isinstance(value, np.generic) else "array", name]
    raise TypeError(f"a sampler's state cannot hold a {kind}")


def _rebuild(description: list, arrays: Mapping[str, np.ndarray]) -> object:
    """Invert `_describe`."""
    kind, content = description
    match kind:
        case "plain":
            return content
        case "array":
            return arrays[content]
        case "scalar":
            return arrays[content][()]
        case "list":
            return [_rebuild(item, arrays) for item in content]
        case "tuple":
            return tuple(_rebuild(item, arrays) for item in content)
    items = {name: _rebuild(item, arrays) for name, item in content.items()}
    return items if kind == "dict" else _STORABLE[kind](**items)
