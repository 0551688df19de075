"""The other files in which an HDF5 file keeps data. A change to one of them changes its content."""

import os
from contextlib import suppress
from pathlib import Path

import h5py

from orchestrator.hashes import remembered

#: The variable that tells HDF5 where to look for each kind of file.
_PREFIXES = {"link": "HDF5_EXT_PREFIX", "virtual": "HDF5_VDS_PREFIX", "raw": "HDF5_EXTFILE_PREFIX"}


def linked_files(path: Path) -> list[Path]:
    """The files behind a file's external links, virtual datasets and external raw storage.

    Their own links are followed too. A file that is not HDF5 has none.

    Raises
    ------
    FileNotFoundError
        If a virtual dataset's source is absent, since HDF5 would silently fill in for it. Other
        absent files are skipped: they stop a reader that needs them.
    """
    found = {path.resolve(): path}
    waiting = [path]
    while waiting:
        parent = waiting.pop(0)
        for kind, name in remembered("links", _references, parent):
            target = next((each for each in _places(kind, name, parent) if each.is_file()), None)
            if target is None and kind == "virtual":
                raise FileNotFoundError(f"a virtual dataset's source, {name}, is missing")
            if target is not None and target.resolve() not in found:
                found[target.resolve()] = target
                waiting.append(target)
    return list(found.values())[1:]


def _references(path: Path) -> list[tuple[str, str]]:
    """The kind and the name of each file that an HDF5 file mentions."""
    found = []

    def visit(name: bytes, link: h5py.h5l.LinkInfo) -> None:
        if link.type == h5py.h5l.TYPE_EXTERNAL:
            found.append(("link", os.fsdecode(file.id.links.get_val(name)[0])))
        elif link.type == h5py.h5l.TYPE_HARD and isinstance(item := file[name], h5py.Dataset):
            found.extend(("raw", part[0]) for part in item.external or ())
            if item.is_virtual:
                found.extend(("virtual", source.file_name) for source in item.virtual_sources())

    # What is wrong with a damaged file is for its reader to say.
    damaged = suppress(OSError, RuntimeError, KeyError, ValueError)
    # Through a Python file, HDF5 asks for no lock, which many cluster file systems would refuse.
    with path.open("rb") as stream, damaged, h5py.File(stream, "r") as file:
        file.id.links.visit(visit, info=True)
    # A virtual dataset calls its own file ".".
    return sorted({(kind, name) for kind, name in found if name != "."})


def _places(kind: str, name: str, parent: Path) -> list[Path]:
    """Where HDF5 looks for a file, in its order (see H5Lcreate_external)."""
    prefix = os.environ.get(_PREFIXES[kind], "").replace("${ORIGIN}", str(parent.parent))
    if kind == "raw":
        return [Path(prefix, name)]
    folders = [*map(Path, filter(None, prefix.split(os.pathsep))), parent.parent]
    folders += [Path(), parent.resolve().parent]
    if (path := Path(name)).is_absolute():
        return [path, *(folder / path.name for folder in folders)]
    return [folder / path for folder in folders]
