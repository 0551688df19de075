"""The files of events in a folder, among whatever else it holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from glob import glob
from pathlib import Path

from experiments.catalogs.files import HDF5_SUFFIXES, format_suffix, naming
from experiments.catalogs.layouts import Contents, contents_of, event_name
from experiments.catalogs.names import identity, name_in
from experiments.catalogs.pe_files import analysis_in_json
from experiments.errors import InputError

#: A file with one of these is taken to hold events.
_EVENT_SUFFIXES = (*HDF5_SUFFIXES, ".json", ".csv", ".tsv")
#: One of these may as well hold notes or a noise curve, so its content decides.
_DOUBTFUL_SUFFIXES = (".txt", ".dat", ".nc", ".h5py", "")
#: Formats in which people keep samples, but which are not read.
_UNREAD_SUFFIXES = (".npy", ".npz", ".pkl", ".pickle", ".parquet", ".xlsx", ".bz2", ".xz", ".zip")


@dataclass(frozen=True)
class EventPath:
    """A file that may hold events.

    Attributes
    ----------
    path
        Where it is.
    contents
        What it holds.
    error
        The error that opening it gave, if any.
    """

    path: Path
    contents: Contents
    error: InputError | None = None

    @classmethod
    def of(cls, path: Path) -> "EventPath":
        """A file that cannot be opened is taken for the event in its name, which may be unused."""
        try:
            return cls(path, contents_of(path))
        except InputError as error:
            return cls(path, Contents("unknown", (event_name(path),)), error)

    def holds_events(self) -> bool:
        """Whether its layout is one of events. A JSON file is read to tell."""
        if self.contents.layout == "pe" and format_suffix(self.path) == ".json":
            try:
                with naming(self.path):
                    analysis_in_json(self.path)
            except InputError:
                return False
        return self.contents.layout != "unknown"


def files_in(folder: Path) -> list[Path]:
    """The files below a folder, through links. Hidden ones and Zarr stores are skipped."""
    found: dict[tuple[Path, str], Path] = {}
    # Unlike Path.rglob, this skips hidden folders.
    for name in sorted(glob("**", root_dir=folder, recursive=True)):  # noqa: PTH207
        path = folder / name
        if not path.is_dir() and not any(part.endswith(".zarr") for part in Path(name).parts):
            found.setdefault((path.resolve(), path.name), path)
    return list(found.values())


def event_paths(paths: Sequence[Path]) -> tuple[list[EventPath], dict[str, str]]:
    """Sort a folder's files.

    Returns
    -------
    list of EventPath
        The files to take events from.
    dict
        By the name of each other file that seems to hold an event, why it is not used.
    """
    files = []
    others = []
    for path in paths:
        if format_suffix(path) in _EVENT_SUFFIXES and path.suffix.lower() != ".gz":
            files.append(EventPath.of(path))
        else:
            others.append(path)
    known = {identity(event_name(file.path)) for file in files}
    unread = []
    left_out = {}
    for path in others:
        readable = format_suffix(path) in (*_EVENT_SUFFIXES, *_DOUBTFUL_SUFFIXES)
        if not readable or (file := EventPath.of(path)).contents.layout == "unknown":
            unread.append(path)
        elif identity(event_name(path)) in known:
            left_out[path.name] = "another file holds this event"
        else:
            files.append(file)
    known = {identity(name) for file in files for name in file.contents.events or ()}
    known |= {identity(event_name(file.path)) for file in files}
    patterns = {_pattern(file.path) for file in files}
    for path in unread:
        if {identity(event_name(path)), identity(_stem(path))} & known:
            continue
        has_data = format_suffix(path) in (*_EVENT_SUFFIXES, *_UNREAD_SUFFIXES)
        if not path.exists():
            left_out[path.name] = "a link whose target is missing"
        elif has_data or name_in(path.name) or _pattern(path) in patterns:
            left_out[path.name] = "not in a format that is read"
    return files, left_out


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]


def _pattern(path: Path) -> str:
    """What the names of a series of files, such as event1.csv and event2.dat, have in common."""
    return re.sub(r"\d+", "0", _stem(path))
