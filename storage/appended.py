"""A result too large for memory, written piece by piece."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import xarray as xr
import zarr

from storage.trees import CHUNK_VALUES, consolidating, storable, write_tree


@dataclass(frozen=True)
class Appended:
    """The tree `head`, plus one more `node` made of `pieces` laid end to end along `dim`."""

    head: xr.DataTree
    node: str
    dim: str
    pieces: Iterable[xr.Dataset]

    def write(self, path: Path) -> None:
        """Write one Zarr tree, holding about one chunk of each variable in memory."""
        write_tree(self.head, path, consolidated=False)
        for index, block in enumerate(self._blocks()):
            if index:
                block.to_zarr(path, group=self.node, append_dim=self.dim, consolidated=False)
            else:
                storable(block).to_zarr(path, group=self.node, mode="a", consolidated=False)
        with consolidating():
            zarr.consolidate_metadata(path)

    def _blocks(self) -> Iterator[xr.Dataset]:
        waiting: list[xr.Dataset] = []
        values = 0
        for piece in self.pieces:
            waiting.append(piece)
            values += max(variable.size for variable in piece.data_vars.values())
            if values >= CHUNK_VALUES:
                yield xr.concat(waiting, self.dim)
                waiting = []
                values = 0
        if waiting:
            yield xr.concat(waiting, self.dim)
