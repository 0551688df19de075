"""The cells of a run, whether its swept keys became dimensions or child nodes.

A cell is one combination of the swept values. A run without a sweep has one cell.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from urllib.parse import unquote

import xarray as xr

#: Swept keys with their values, as text.
type SweptValues = tuple[tuple[str, str], ...]

# Well below the 255 bytes that file systems allow.
_LONGEST_NAME = 120


@dataclass(frozen=True)
class ResultCell:
    """One cell of a stored run.

    Attributes
    ----------
    labels
        The value of each swept key, as text.
    status
        "ok" or "unconverged".
    tree
        The result that this cell alone would have given.
    """

    labels: dict[str, str]
    status: str
    tree: xr.DataTree

    def without(self, *keys: str) -> SweptValues:
        """Give the labels of all other keys. Cells that differ only in `keys` have equal ones."""
        return tuple((key, value) for key, value in self.labels.items() if key not in keys)

    def describe(self, separator: str = ", ") -> str:
        """Write the labels as on a command line, such as "seed=1, model=gwtc4"."""
        return separator.join(f"{key}={value}" for key, value in self.labels.items())


def cells_of(tree: xr.DataTree) -> Iterator[ResultCell]:
    """Split a run into its cells.

    Parameters
    ----------
    tree
        A stored run, or a branch of its sweep.

    Yields
    ------
    ResultCell
        Every cell that did not fail.
    """
    branches = {
        name: child
        for name, child in tree.children.items()
        if "=" in name or "swept_key" in child.attrs
    }
    if not branches:
        yield from _cells_along_dimensions(tree)
    for name, child in branches.items():
        key, _, value = map(unquote, name.partition("="))
        # A name that was too long for a folder is shortened, and its node holds the label.
        label = {child.attrs.get("swept_key", key): str(child.attrs.get("swept_value", value))}
        for cell in cells_of(child):
            yield ResultCell(label | cell.labels, cell.status, cell.tree)


def _cells_along_dimensions(tree: xr.DataTree) -> Iterator[ResultCell]:
    """The swept keys are the dimensions of the coordinate `status`."""
    nodes = {
        node.relative_to(tree): node.to_dataset()
        for node in tree.subtree
        if "status" in node.coords
    }
    statuses = next(iter(nodes.values()))["status"]
    for indices in product(*map(range, statuses.shape)):
        position = dict(zip(statuses.dims, indices, strict=True))
        status = str(statuses[position].values)
        if status == "failed":
            continue
        labels = {str(key): str(statuses[key].values[index]) for key, index in position.items()}
        picked = {path: node.isel(position, drop=True) for path, node in nodes.items()}
        yield ResultCell(labels, status, xr.DataTree.from_dict(picked))


class FileNames:
    """Safe and distinct names for the files of a run's cells."""

    def __init__(self) -> None:
        self._taken = Counter[str]()

    def take(self, name: str, labels: Iterable[tuple[str, str]]) -> str:
        """Make a file name, without a suffix, that no earlier call has returned.

        Parameters
        ----------
        name
            What the file holds.
        labels
            The swept keys and values that it is for.
        """
        words = "_".join([name, *(f"{key}={value}" for key, value in labels)])
        stem = re.sub(r"[^\w.=+-]+", "-", words, flags=re.ASCII)[:_LONGEST_NAME]
        self._taken[stem] += 1
        if self._taken[stem] == 1:
            return stem
        return f"{stem}_{self._taken[stem]}"
