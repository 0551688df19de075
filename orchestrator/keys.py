"""Content keys: equal exactly when two tasks would compute the same thing."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import Field, dataclass, field, fields, is_dataclass
from pathlib import Path

from orchestrator.hashes import file_hash
from orchestrator.hdf5_links import linked_files
from orchestrator.own_modules import PROJECT


@dataclass(frozen=True)
class InputFile:
    """A file from outside the store. Its content is part of a key, and its path is not.

    Attributes
    ----------
    path
        It is absolute, and ends in the name that the user gave, even if that is a symbolic link.
    sha256
        The hash of its content.
    """

    path: Path = field(compare=False)
    sha256: str

    @classmethod
    def at(cls, path: str | Path) -> InputFile:
        """Hash a file and any that it links to, once for as long as each stays unchanged."""
        path = Path(path).expanduser().absolute()
        digest = file_hash(path)
        if linked := linked_files(path):
            return LinkingFile(path, digest, tuple(map(file_hash, linked)))
        return InputFile(path, digest)

    def check_unchanged(self) -> None:
        """Keep a result from being filed under content that it was not computed from."""
        if InputFile.at(self.path) != self:
            raise OSError(f"{self.path} changed while the command was running; run it again")


@dataclass(frozen=True)
class LinkingFile(InputFile):
    """An HDF5 file that keeps data in other files, with the hashes of those."""

    linked_sha256: tuple[str, ...]


def _type_in_key(cls: type) -> str:
    """Name a class of settings in a key.

    gwsweep's own classes can be renamed, so they count by their fields and by any class attribute
    `kind`, which tells apart those that can stand in one place. A user's class counts by its name.
    """
    if cls.__module__.partition(".")[0] not in PROJECT:
        return cls.__name__
    if any(each.name == "kind" for each in fields(cls)):
        return ""
    return vars(cls).get("kind", "")


def _is_neutral(setting: Field, value: object) -> bool:
    return "neutral" in setting.metadata and value == setting.metadata["neutral"]


def canonical(value: object) -> object:
    """Turn a config into the JSON data that its key hashes.

    A dataclass field is left out if it is marked `compare=False`, or while it has the value that
    `metadata={"neutral": VALUE}` gives. A setting that is added in the second way keeps all keys.

    Raises
    ------
    TypeError
        For a value that cannot be hashed faithfully, such as an array.
    """
    if is_dataclass(value) and not isinstance(value, type):
        active = {
            each.name: canonical(getattr(value, each.name))
            for each in fields(value)
            if each.compare and not _is_neutral(each, getattr(value, each.name))
        }
        return {"type": _type_in_key(type(value)), "fields": active}
    if isinstance(value, Mapping):
        return {str(name): canonical(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [canonical(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"a task config cannot hold a {type(value).__name__}: {value!r}")


def content_key(*parts: object) -> str:
    """The hash of configs and other keys."""
    return hashlib.sha256(json.dumps(canonical(parts), sort_keys=True).encode()).hexdigest()[:32]


def input_files(value: object) -> Iterator[InputFile]:
    """The outside files that a config names."""
    if isinstance(value, InputFile):
        yield value
    elif is_dataclass(value):
        yield from input_files([getattr(value, f.name) for f in fields(value)])
    elif isinstance(value, Mapping):
        yield from input_files(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from input_files(item)
