"""The marker that says that a task is done, and how it is written down."""

import hashlib
from dataclasses import dataclass, fields
from typing import Any

from storage.files import decode, encode


@dataclass(frozen=True)
class Commit:
    """The marker of a finished task.

    Attributes
    ----------
    key, attempt
        The task, and the attempt that counts.
    kind
        The name of the xarray class of its result.
    files
        The size and the SHA-256 of each file that it wrote.
    scalars
        The result's values without a dimension, by path.
    about
        Its provenance: the task's name, config and inputs, and the libraries' versions.
    finished
        When it was committed.
    """

    key: str
    attempt: str
    kind: str
    files: dict[str, tuple[int, str]]
    scalars: dict[str, Any]
    about: dict[str, Any]
    finished: str

    @property
    def folder(self) -> str:
        """The name of the result's Zarr group in its store."""
        return f"tasks/{self.key}/{self.attempt}"

    @property
    def inputs(self) -> list[str]:
        """The keys of the results that this one was computed from."""
        return self.about.get("inputs", [])

    def encoded(self) -> bytes:
        """The marker's content, with a checksum of what the result's own files cannot confirm."""
        return encode(vars(self) | {"about": self.about | {"checksum": self._checksum()}})

    @classmethod
    def decoded(cls, key: str, marker: bytes | None) -> Commit | None:
        """The commit that the marker of `key` holds, or None if it is absent or damaged."""
        record = decode(marker)
        if record is None or record.keys() != _FIELDS or record["key"] != key:
            return None
        commit = cls(**record)
        # The markers of release 0.1.0 have no checksum.
        if commit.about.pop("checksum", None) not in (None, commit._checksum()):
            return None
        return commit

    def _checksum(self) -> str:
        covered = {"kind": self.kind, "scalars": self.scalars, "inputs": self.inputs}
        return hashlib.sha256(encode(covered)).hexdigest()


_FIELDS = {field.name for field in fields(Commit)}
