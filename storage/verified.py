"""A committed result as Zarr reads it: each file is checked against its checksum on the way."""

import asyncio
import hashlib
import io
import os
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import zarr.abc.store
from zarr.storage import MemoryStore

from storage.commits import Commit
from storage.errors import DamagedResultError
from storage.files import Files, LocalFiles

#: In a bucket, a result also holds its small files in this one, so that it opens in one request.
BUNDLE = "small.zip"
_SMALL_BYTES = 2**15
_BUNDLE_BYTES = 2**20


def write_bundle(folder: Path) -> None:
    """Pack a tree's consolidated metadata and its smallest chunks."""
    entries = LocalFiles(folder).listing("")
    room = _BUNDLE_BYTES
    with ZipFile(folder / BUNDLE, "w", ZIP_DEFLATED) as bundle:
        bundle.write(folder / "zarr.json", "zarr.json")
        for size, name in sorted((entry.size, name) for name, entry in entries.items()):
            if size <= min(_SMALL_BYTES, room) and not name.endswith("zarr.json"):
                bundle.write(folder / name, name)
                room -= size


class VerifiedResult(zarr.abc.store.Store):
    """The files that a commit lists, by their sizes and hashes."""

    supports_writes = supports_deletes = False
    supports_listing = True

    def __init__(self, files: Files, commit: Commit) -> None:
        super().__init__(read_only=True)
        self._files = files
        self._folder = commit.folder
        self._listed = commit.files

    def __eq__(self, other: object) -> bool:
        return isinstance(other, VerifiedResult) and str(other) == str(self)

    def __str__(self) -> str:
        return str(self._files.location(self._folder))

    def read(self, name: str) -> bytes:
        """One of the listed files."""
        if name != BUNDLE and name in self._bundled:
            return self._bundled[name]
        if (content := self._intact_content(name)) is None:
            raise DamagedResultError(
                f"{self}/{name} is damaged; run the command again to recompute it"
            )
        return content

    def is_intact(self) -> bool:
        """Whether every listed file has its checksum."""
        return all(
            self._files.map(lambda name: self._intact_content(name) is not None, self._listed)
        )

    def _intact_content(self, name: str) -> bytes | None:
        content = self._files.read(f"{self._folder}/{name}")
        if content is None or hashlib.sha256(content).hexdigest() != self._listed[name][1]:
            return None
        return content

    @cached_property
    def _bundled(self) -> dict[str, bytes]:
        if BUNDLE not in self._listed:
            return {}
        with ZipFile(io.BytesIO(self.read(BUNDLE))) as bundle:
            return {name: bundle.read(name) for name in bundle.namelist()}

    def share(self, folder: str, target: Path) -> None:
        """Put the files below a folder into another, as hard links where they are local."""
        for name in self._listed:
            if name.startswith(f"{folder}/"):
                content = self.read(name)
                path = target / name[len(folder) + 1 :]
                path.parent.mkdir(parents=True, exist_ok=True)
                if not self._files.distant:
                    # Linux refuses a link to another user's file (fs.protected_hardlinks).
                    with suppress(PermissionError):
                        os.link(self._files.location(f"{self._folder}/{name}"), path)
                        continue
                path.write_bytes(content)

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        if key not in self._listed:
            return None
        content = await asyncio.to_thread(self.read, key) if self._files.distant else self.read(key)
        whole = MemoryStore({key: prototype.buffer.from_bytes(content)})
        return await whole.get(key, prototype, byte_range)

    async def get_partial_values(self, prototype: Any, key_ranges: Iterable[Any]) -> Any:
        return [await self.get(key, prototype, part) for key, part in key_ranges]

    async def exists(self, key: str) -> bool:
        return key in self._listed

    async def set(self, key: str, value: Any) -> None:
        self._check_writable()

    async def delete(self, key: str) -> None:
        self._check_writable()

    def list(self) -> AsyncIterator[str]:
        return self.list_prefix("")

    def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        return self._names().list_prefix(prefix)

    def list_dir(self, prefix: str) -> AsyncIterator[str]:
        return self._names().list_dir(prefix)

    def _names(self) -> MemoryStore:
        names: Any = dict.fromkeys(self._listed.keys() - {BUNDLE})
        return MemoryStore(names)
