"""What a user's own functions and classes add to a key, and how they travel to an actor."""

import copyreg
import hashlib
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields, is_dataclass
from functools import cache, partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

from orchestrator.keys import InputFile
from orchestrator.own_code import Importer, importer_behind

_PICKLE_PROTOCOL = 4


def importers_of_classes(config: object) -> list[Importer]:
    """The importers of the own dataclasses in a config, such as a component or a sampler."""
    cls: type = type(config)
    found = _importers_of_class(cls).copy()
    items: Iterable[object] = ()
    if is_dataclass(config):
        items = [getattr(config, each.name) for each in fields(config)]
    elif isinstance(config, Mapping):
        items = config.values()
    elif isinstance(config, list | tuple):
        items = config
    for item in items:
        found += importers_of_classes(item)
    return list(dict.fromkeys(found))


@cache
def _importers_of_class(cls: type) -> list[Importer]:
    """A class names its module, but only its methods tell which copy of that module."""
    members = (member for base in cls.__mro__ for member in vars(base).values())
    namespaces = (member.__globals__ for member in members if isinstance(member, FunctionType))
    return list(dict.fromkeys(filter(None, map(importer_behind, namespaces))))


def state_of(value: object, enclosing: tuple[int, ...] = ()) -> object:
    """What decides an object's behaviour apart from the text of its modules, as data for a key.

    That is the arguments of a `functools.partial`, the variables that a closure has captured, and
    the attributes of a callable object. They may come from the config, and differ between cells.

    Parameters
    ----------
    value
        A task's function, or a part of it.
    enclosing
        The identities of the objects that `value` is part of, since it may refer back to them.
    """
    if value is None or type(value) in (bool, int, float, complex, str):
        return repr(value)
    if isinstance(value, InputFile):
        return value
    if isinstance(value, bytes | bytearray):
        return hashlib.sha256(value).hexdigest()
    if id(value) in enclosing:
        return ["enclosing", enclosing.index(id(value))]
    parts = [state_of(part, (*enclosing, id(value))) for part in _parts(value)]
    if isinstance(value, set | frozenset):
        parts.sort(key=repr)
    return [type(value).__name__, parts]


def _parts(value: Any) -> Iterable[object]:
    if type(value) in (list, tuple, set, frozenset):
        return value
    if type(value) is dict:
        return value.items()
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, FunctionType):
        return _parts_of_function(value)
    if isinstance(value, type):
        return _parts_of_class(value)
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    cls: type = type(value)
    is_wrapper = "__wrapped__" in getattr(value, "__dict__", {}) and not isinstance(value, partial)
    if is_wrapper and not _importers_of_class(cls):
        # Such as a jitted function, whose other attributes are caches.
        return [value.__wrapped__]
    return cls, _pickled_parts(value)


def _parts_of_function(function: FunctionType) -> list[object]:
    code = function.__code__
    parts: list[object] = [function.__globals__.get("__name__"), code.co_qualname]
    if importer_behind(function.__globals__):
        # Only their places in the text tell one lambda from another.
        parts.append(repr(list(code.co_positions())))
    if "<locals>" in code.co_qualname or "<lambda>" in code.co_qualname:
        parts += map(_content, function.__closure__ or ())
        parts += function.__defaults__, function.__kwdefaults__
    return parts


def _parts_of_class(cls: type) -> list[object]:
    parts: list[object] = [cls.__module__, cls.__qualname__]
    if "<locals>" in cls.__qualname__:
        # A class that a function defines can capture that function's variables.
        for name, member in vars(cls).items():
            if name == "__call__" or not name.startswith(("__", "_abc_")):
                parts += name, getattr(member, "fget", member)
    return parts


def _content(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _pickled_parts(value: object) -> object:
    """What pickle would send of an object. If it can send nothing, the object never travels."""
    reduce = copyreg.dispatch_table.get(type(value))
    try:
        parts = reduce(value) if reduce else value.__reduce_ex__(_PICKLE_PROTOCOL)
    except TypeError, pickle.PicklingError:
        return None
    if isinstance(parts, str):
        return parts
    return [list(part) if isinstance(part, Iterator) else part for part in parts]


@contextmanager
def _all_active(importers: Sequence[Importer]) -> Iterator[None]:
    with ExitStack() as stack:
        for importer in importers:
            stack.enter_context(importer.active())
        yield


@dataclass(frozen=True)
class OwnFunction:
    """A task's `function`, which runs with the `importers` of the own modules in its key."""

    importers: tuple[Importer, ...]
    function: Callable[..., Any]

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        with _all_active(self.importers):
            return self.function(*arguments, **named)


@dataclass(frozen=True)
class WithOwnCode:
    """Is pickled together with the `importers` that `value` needs, and unpickles as `value`."""

    importers: tuple[Importer, ...]
    value: object

    def __reduce__(self) -> tuple[Any, ...]:
        # Only Ray pickles this, so it has been imported and confined by now.
        from ray import cloudpickle

        with _all_active(self.importers):
            return _unpickle, (self.importers, cloudpickle.dumps(self.value))


def _unpickle(importers: tuple[Importer, ...], pickled: bytes) -> object:
    with _all_active(importers):
        return pickle.loads(pickled)
