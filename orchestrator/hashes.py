"""Hashes of outside files, remembered so that a repeated command reads no large file again."""

import hashlib
import json
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from platformdirs import user_cache_path

from storage.files import sha256

_LEAST_BYTES = 2**22
# A file's times can be this coarse, so that a change right after the last would not show in them.
_SETTLING_NANOSECONDS = 3 * 10**9


def file_hash(path: Path) -> str:
    """The hash of the content at a resolved path."""
    stat = path.stat()
    return _hash(path, stat.st_size, stat.st_ctime_ns, stat.st_mtime_ns, stat.st_ino)


@lru_cache(maxsize=4096)
def _hash(path: Path, size: int, changed: int, *identity: int) -> str:
    if size < _LEAST_BYTES or time.time_ns() - changed < _SETTLING_NANOSECONDS:
        return sha256(path)
    note = user_cache_path("gwsweep") / "hashes" / hashlib.sha256(bytes(path)).hexdigest()
    state = str((size, changed, *identity))
    # A note that is missing, stale, half written or cannot be kept costs only time.
    with suppress(OSError, ValueError, KeyError):
        return json.loads(note.read_text())[state]
    digest = sha256(path)
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(json.dumps({state: digest}))
    return digest
