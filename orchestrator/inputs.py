"""How a user's files reach a node that cannot see them: through the store, and only if asked."""

import copy
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from orchestrator.keys import InputFile, LinkingFile, input_files
from storage import Store


class MissingFiles(frozenset[InputFile]):
    """An actor's answer when it finds these neither at their paths nor in the store."""


def _name(file: InputFile) -> str:
    return f"inputs/{file.sha256}/content"


def upload(store: Store, missing: MissingFiles, uploaded: set[str]) -> None:
    """Put the `missing` files into the `store`.

    The set `uploaded` holds the hashes of those sent so far, as several tasks may ask at once.
    """
    for file in missing:
        if file.sha256 not in uploaded or not store.files.listing(f"inputs/{file.sha256}"):
            file.check_unchanged()
            store.files.upload(file.path, _name(file))
            uploaded.add(file.sha256)


def _is_there(file: InputFile) -> bool:
    with suppress(OSError):
        return InputFile.at(file.path) == file
    return False


class LocalCopies:
    """An actor's downloads. Those of its latest task are kept."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._scratch: TemporaryDirectory[str] | None = None

    def localised(self, config: Any) -> Any:
        """The config with paths that hold on this node, or the `MissingFiles`."""
        if not (absent := [file for file in input_files(config) if not _is_there(file)]):
            return config
        if linking := [file for file in absent if isinstance(file, LinkingFile)]:
            raise OSError(
                f"{linking[0].path} keeps data in other HDF5 files, and a node does not see them "
                "all as they were hashed. Only a single file can be sent through the store: put "
                "them in a folder that all nodes share, or copy the data into one file"
            )
        self._scratch = self._scratch or TemporaryDirectory(prefix="gwsweep-inputs-")
        root = Path(self._scratch.name)
        for folder in root.iterdir():
            if folder.name not in {file.sha256 for file in absent}:
                shutil.rmtree(folder)
        # A file's name can say what it holds.
        copies = {f.path: InputFile(root / f.sha256 / f.path.name, f.sha256) for f in absent}
        missing = MissingFiles(file for file in absent if not self._fetched(copies[file.path]))
        return missing or _replaced(config, copies)

    def _fetched(self, file: InputFile) -> bool:
        file.path.parent.mkdir(exist_ok=True)
        if _is_there(file) or not self._store.files.download(_name(file), file.path):
            return _is_there(file)
        if not (whole := _is_there(file)):
            self._store.files.delete(_name(file))
        return whole


def _replaced(value: Any, copies: dict[Path, InputFile]) -> Any:
    if isinstance(value, InputFile):
        return copies.get(value.path, value)
    if not any(input_files(value)):
        return value
    if is_dataclass(value):
        changed = copy.copy(value)
        for field in fields(value):
            object.__setattr__(changed, field.name, _replaced(getattr(value, field.name), copies))
        return changed
    if isinstance(value, Mapping):
        return {name: _replaced(item, copies) for name, item in value.items()}
    items = [_replaced(item, copies) for item in value]
    return getattr(value, "_make", type(value))(items)
