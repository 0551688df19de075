"""Small files that appear whole or not at all."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any
from uuid import uuid4


def _staged(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{uuid4().hex}.partial")
    try:
        staged.write_bytes(content)
    except OSError:
        staged.unlink(missing_ok=True)
        raise
    return staged


def replace_file(path: Path, content: bytes) -> None:
    """Write a file, replacing any that is there."""
    _staged(path, content).replace(path)


def create_file(path: Path, content: bytes) -> bool:
    """Write a file unless it exists. Of any number of racing writers, exactly one gets True."""
    staged = _staged(path, content)
    try:
        os.link(staged, path)
    except FileExistsError:
        return False
    finally:
        staged.unlink()
    return True


def encode(record: dict[str, Any]) -> bytes:
    """A record as JSON."""
    return json.dumps(record).encode()


def read_record(path: Path) -> dict[str, Any] | None:
    """A JSON record, or None if it is absent or a power cut has left it incomplete."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def finished_files(folder: Path) -> list[Path]:
    """The files in a folder, without those still being written."""
    return sorted(folder.glob("[!.]*"))


def sha256(path: Path) -> str:
    """The hash of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
