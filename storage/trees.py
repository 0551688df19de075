"""xarray objects as Zarr groups."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from zarr.codecs import BloscCodec
from zarr.storage import MemoryStore

#: Arrays are cut into chunks of at most this many values.
CHUNK_VALUES = 2**18
#: The entry of an opened tree's encoding that holds its Zarr store.
ORIGIN = "gwsweep_origin"


def chunk_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Chunks that keep the last dimensions whole, since queries select along the first."""
    chunks = []
    room = CHUNK_VALUES
    for length in reversed(shape):
        chunks.append(max(1, min(length, room)))
        room //= chunks[-1]
    return tuple(reversed(chunks))


def layout_of(shape: tuple[int, ...], dtype: np.dtype) -> dict[str, Any]:
    """How an array is stored. Floats shrink more, and sooner, with their bytes sorted by place."""
    packing = {"compressors": [BloscCodec(cname="lz4", shuffle="shuffle")]}
    return {"chunks": chunk_shape(shape), **(packing if dtype.kind == "f" else {})}


@contextmanager
def consolidating() -> Iterator[None]:
    """Allow consolidated metadata, which cannot go stale because commits never change."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        yield


def storable(dataset: xr.Dataset) -> xr.Dataset:
    """The dataset with chunks set, and text in the form that Zarr specifies."""
    dataset = dataset.drop_encoding()
    text = {name: v.astype(object) for name, v in dataset.variables.items() if v.dtype.kind in "UT"}
    coords = {name: text.pop(name) for name in dataset.coords if name in text}
    dataset = dataset.assign_coords(coords).assign(text)
    for variable in dataset.variables.values():
        variable.encoding = layout_of(variable.shape, variable.dtype)
    return dataset


def _nodes(output: xr.DataArray | xr.Dataset | xr.DataTree) -> dict[str, xr.Dataset]:
    if isinstance(output, xr.DataArray):
        return {"/": output.to_dataset(name=output.name or "values")}
    if isinstance(output, xr.Dataset):
        return {"/": output}
    if isinstance(output, xr.DataTree):
        return {node.path: node.to_dataset(inherit=False) for node in output.subtree}
    raise TypeError(f"a task must return an xarray object, not {type(output).__name__}")


def write_tree(
    output: xr.DataArray | xr.Dataset | xr.DataTree, path: Path, consolidated: bool = True
) -> None:
    """Write an `output` as a new Zarr group at `path`, with `consolidated` metadata or without."""
    tree = xr.DataTree.from_dict({name: storable(node) for name, node in _nodes(output).items()})
    # Zarr looks for many files that are not there, which on a disk takes longer than the writing.
    written: dict[str, Any] = {}
    with consolidating():
        tree.to_zarr(MemoryStore(written), mode="w-", zarr_format=3, consolidated=consolidated)
    for name, content in written.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content.as_buffer_like())


def open_tree(result: Any, cache: bool) -> xr.DataTree:
    """Open a Zarr store lazily. Without `cache`, reading a variable does not keep it in memory."""
    tree = xr.open_datatree(result, engine="zarr", cache=cache, zarr_format=3)
    tree.encoding[ORIGIN] = result
    return tree


def scalars_of(output: xr.DataArray | xr.Dataset | xr.DataTree) -> dict[str, Any]:
    """The variables without dimensions, by path."""
    return {
        f"{path}/{name}".lstrip("/"): np.asarray(variable).item()
        for path, node in _nodes(output).items()
        for name, variable in node.data_vars.items()
        if not variable.ndim and variable.dtype.kind in "biufOUT"
    }
