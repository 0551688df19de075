"""Many result trees, streamed into one in which each swept key is a dimension or a level."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import xarray as xr
import zarr

from storage.trees import ORIGIN, consolidating, layout_of, storable

Label = str | int | float | bool

_STATUS_ATTRS = {"long_name": "ok, unconverged or failed", "units": "1"}
# File systems allow a name 255 bytes. Buckets allow a whole path 1024, of which the store's
# prefix, the task's folder and the variable's name need their share.
_LONGEST_NAME = 255
_LONGEST_PATH = 600
_SHORTENED_NAME = 60


@dataclass(frozen=True)
class Cell:
    """One combination of swept values.

    Attributes
    ----------
    labels
        The value of each swept key.
    status
        "ok", "unconverged" or "failed".
    tree
        Its result, unless it failed.
    """

    labels: dict[str, Label]
    status: str
    tree: xr.DataTree | None


@dataclass(frozen=True)
class Sweep:
    """Cells that form a full grid.

    Attributes
    ----------
    cells
        The cells.
    attrs
        The attributes of their root.
    nested
        Keys that give child nodes. So does a key that is named like a variable, or that changes the
        cells' variables, shapes, labels, units or attributes.
    """

    cells: Sequence[Cell]
    attrs: dict[str, Any]
    nested: tuple[str, ...] = ()

    def write(self, path: Path) -> None:
        """Write one Zarr tree, holding one chunk's worth of cells in memory at a time."""
        zarr.create_group(path, attributes=self.attrs, zarr_format=3)
        _write_cells(
            path, "", _with_exact_labels(self.cells), list(self.cells[0].labels), self.nested
        )
        with consolidating():
            zarr.consolidate_metadata(path)


def _with_exact_labels(cells: Sequence[Cell]) -> list[Cell]:
    """Label a key by text if no array holds its values exactly, as with seeds above 2**64."""
    as_text = set()
    for key in cells[0].labels:
        values = _distinct(cells, key)
        array = np.array(values)
        if array.dtype.kind == "O" or array.tolist() != values:
            as_text.add(key)
    return [
        replace(cell, labels=cell.labels | {key: str(cell.labels[key]) for key in as_text})
        for cell in cells
    ]


def _layout(tree: xr.DataTree) -> Hashable:
    """What two trees must share to be stacked."""
    return frozenset(
        (node.path, repr(node.attrs), name, _form(variable), _labels(node, name))
        for node in tree.subtree
        for name, variable in node.variables.items()
    )


def _form(variable: xr.Variable) -> Hashable:
    """A variable's shape and units, and whether it holds numbers, text or times."""
    kind = variable.dtype.kind
    content = "numbers" if kind in "biufc" else "text" if kind in "OUT" else kind
    return tuple(variable.sizes.items()), str(variable.attrs.get("units")), content


def _labels(node: xr.DataTree, name: Hashable) -> Hashable:
    if name not in node.coords:
        return None
    values = node.variables[name].values
    return values.tobytes() if values.dtype.kind in "biufmM" else tuple(values.ravel())


def _key_to_nest(cells: Sequence[Cell], keys: list[str], nested: Sequence[str]) -> str | None:
    if not keys:
        return None
    trees = [(cell.labels, cell.tree) for cell in cells if cell.tree is not None]
    taken = {name for _, tree in trees for node in tree.subtree for name in node.variables}
    if forced := [key for key in keys if key in nested or key in taken or "/" in key]:
        return forced[0]
    layouts = [(labels, _layout(tree)) for labels, tree in trees]
    if len({layout for _, layout in layouts}) <= 1:
        return None
    for key in keys:
        along_key = defaultdict(set)
        for labels, layout in layouts:
            along_key[tuple(labels[other] for other in keys if other != key)].add(layout)
        if any(len(found) > 1 for found in along_key.values()):
            return key
    return keys[0]


def _distinct(cells: Sequence[Cell], key: str) -> list[Label]:
    return list(dict.fromkeys(cell.labels[key] for cell in cells))


def _fitting_name(parent: str, name: str) -> str:
    """A child's name or, if that is too long for a folder, its start and a hash."""
    length = len(name.encode())
    fits = length <= _LONGEST_NAME and len(parent) + length <= _LONGEST_PATH
    if fits or length <= _SHORTENED_NAME:
        return name
    return f"{name[:_SHORTENED_NAME]}~{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _write_cells(
    path: Path, prefix: str, cells: Sequence[Cell], keys: list[str], nested: Sequence[str]
) -> None:
    if key := _key_to_nest(cells, keys, nested):
        for value in _distinct(cells, key):
            whole = f"{key.replace('/', '%2F')}={quote(str(value), safe=',[] ')}"
            name = _fitting_name(prefix, whole)
            child = f"{prefix}/{name}"
            subset = [cell for cell in cells if cell.labels[key] == value]
            _write_cells(path, child, subset, [other for other in keys if other != key], nested)
            if name != whole:
                group = zarr.open_group(path, path=child, mode="r+", use_consolidated=False)
                group.attrs.update(swept_key=key, swept_value=value)
        return
    axes = {key: _distinct(cells, key) for key in keys}
    by_labels = {tuple(cell.labels[key] for key in keys): cell for cell in cells}
    grid = np.array([by_labels[labels] for labels in product(*axes.values())], object)
    grid = grid.reshape([len(values) for values in axes.values()])
    statuses = np.array([cell.status for cell in grid.flat], object).reshape(grid.shape)
    coords = {key: np.array(values) for key, values in axes.items()}
    frame = xr.Dataset(coords=coords | {"status": (keys, statuses, _STATUS_ATTRS)})

    example = next((cell.tree for cell in cells if cell.tree is not None), None)
    if example is None:
        storable(frame).to_zarr(path, group=f"{prefix}/diagnostics", consolidated=False)
        return
    for node in example.subtree:
        if node.data_vars:
            _write_node(path, prefix + node.path, node, frame, grid)


def _write_node(
    path: Path, name: str, example: xr.DataTree, frame: xr.Dataset, grid: np.ndarray
) -> None:
    skeleton = frame.assign_coords(example.to_dataset().coords).assign_attrs(example.attrs)
    storable(skeleton).to_zarr(path, group=name, mode="a", consolidated=False)
    group = zarr.open_group(path, path=name, mode="r+", use_consolidated=False)
    nodes = [cell.tree[example.path] for cell in grid.flat if cell.tree is not None]
    for variable_name, variable in example.data_vars.items():
        dtypes = {node.variables[variable_name].dtype for node in nodes}
        dtype, fill = _dtype_and_fill(dtypes, complete=len(nodes) == grid.size)
        shape = grid.shape + variable.shape
        array = group.create_array(
            str(variable_name),
            shape=shape,
            dtype=str if dtype.kind == "O" else dtype,
            fill_value=fill,
            dimension_names=[str(dim) for dim in (*frame["status"].dims, *variable.dims)],
            attributes=variable.attrs,
            **layout_of(shape, dtype),
        )
        if not grid.ndim and _linked(example, str(variable_name), array, path / array.path):
            continue
        starts = (range(0, size, step) for size, step in zip(shape, array.chunks, strict=True))
        for corner in product(*starts):
            region: Any = tuple(
                slice(start, start + step) for start, step in zip(corner, array.chunks, strict=True)
            )
            cells = grid[(*region[: grid.ndim], ...)]
            block = np.full(np.broadcast_to(0, shape)[(*region, ...)].shape, fill, dtype)
            for index, cell in np.ndenumerate(cells):
                if cell.tree is not None:
                    source = cell.tree[example.path].variables[variable_name]
                    block[(*index, ...)] = source[region[grid.ndim :]].values
            array[region] = block


def _linked(node: xr.DataTree, name: str, array: Any, folder: Path) -> bool:
    """Take over a stored variable's chunks, if the new array would have the same."""
    result = node.root.encoding.get(ORIGIN)
    if result is None or array.dtype.kind != "f" or array.ndim == 0:
        return False
    source = f"{node.path}/{name}".lstrip("/")
    stored: Any = zarr.open_array(result, path=source, mode="r", zarr_format=3).metadata
    if (stored.chunk_grid, stored.codecs) != (array.metadata.chunk_grid, array.metadata.codecs):
        return False
    result.share(f"{source}/c", folder / "c")
    return True


def _dtype_and_fill(dtypes: set[np.dtype], complete: bool) -> tuple[np.dtype, Any]:
    """The stored type, which holds the values of every cell, and the value of failed cells."""
    if any(dtype.kind in "OUT" for dtype in dtypes):
        return np.dtype(object), ""
    dtype = np.result_type(*dtypes)
    if dtype.kind in "mM":
        return dtype, dtype.type("NaT", np.datetime_data(dtype))
    if dtype.kind in "iu":
        return (dtype, 0) if complete else (np.dtype(float), np.nan)
    return dtype, False if dtype.kind == "b" else np.nan
