"""Results as xarray objects in which every variable has a long name and units."""

from collections.abc import Collection, Hashable, Mapping, Sequence

import numpy as np
import xarray as xr

#: By variable: its long name, or that and its units.
Glossary = Mapping[str, str | tuple[str, str]]
#: A dataset, or one node of a tree.
Node = xr.Dataset | xr.DataTree
#: The dimensions over which a posterior's draws lie, as ArviZ names them.
DRAW_DIMS = ("chain", "draw")


def attrs_of(glossary: Glossary, name: str) -> dict[str, str]:
    """Look up the `long_name` and `units` of a variable. A pure number has the units "1"."""
    entry = glossary[name]
    long_name, units = (entry, "1") if isinstance(entry, str) else entry
    return {"long_name": long_name, "units": units}


def labelled(glossary: Glossary, variables: Mapping[str, object], **coords: object) -> xr.Dataset:
    """Make a dataset whose variables have their long names and units.

    Parameters
    ----------
    glossary
        An entry for each variable.
    variables
        By name, a scalar or a `(dims, values)` pair.
    **coords
        The coordinates, as xarray takes them.
    """
    described = {}
    for name, entry in variables.items():
        dims, values = entry if isinstance(entry, tuple) else ((), entry)
        if np.asarray(values).dtype.kind == "U":
            # Zarr specifies no format for NumPy's strings of fixed width.
            values = np.array(values, object)
        described[name] = xr.Variable(dims, values, attrs_of(glossary, name))
    return xr.Dataset(described, coords)


def flat_values(node: Node | xr.DataArray) -> dict[str, np.ndarray]:
    """Give a node's variables as arrays with one axis over the draws of all chains.

    The chains take turns, so that the first draws come from them all. An array parameter keeps its
    own axes after that one. A variable that does not start with (chain, draw) is flattened whole.
    """
    values = {}
    for name, variable in node.data_vars.items():
        if variable.dims[:2] == DRAW_DIMS:
            values[str(name)] = variable.values.swapaxes(0, 1).reshape(-1, *variable.shape[2:])
        else:
            values[str(name)] = variable.values.ravel()
    return values


def pooled_chains(variable: xr.DataArray) -> np.ndarray:
    """Give a scalar's draws in several fits as (fit, draw), with each fit's chains together."""
    return variable.values.reshape(len(variable), -1)


def element_labels(name: str, shape: tuple[int, ...]) -> list[str]:
    """Label the scalars of a parameter in row-major order: `name`, `name[3]` or `name[1,2]`."""
    if not shape:
        return [name]
    return [f"{name}[{','.join(map(str, index))}]" for index in np.ndindex(shape)]


def split_arrays(node: Node | xr.DataArray, along: Collection[Hashable] = DRAW_DIMS) -> xr.Dataset:
    """Replace each array parameter by its elements, for tables and files that hold only scalars.

    Parameters
    ----------
    node
        Variables over the dimensions `along`. Any further dimensions are a parameter's own.
    along
        The dimensions to keep.

    Returns
    -------
    xarray.Dataset
        A variable for each scalar, named by `element_labels`, with its parameter's attributes.
    """
    scalars = {}
    for name, array in node.data_vars.items():
        variable = array.variable.load()
        own = {dim: size for dim, size in variable.sizes.items() if dim not in along}
        shape = tuple(own.values())
        for label, index in zip(element_labels(str(name), shape), np.ndindex(shape), strict=True):
            scalars[label] = variable.isel(dict(zip(own, index, strict=True)))
    return xr.Dataset(scalars)


def is_one_fit(tree: xr.DataTree) -> bool:
    """Whether a tree holds one population fit, and not none or several along a dimension."""
    posterior = tree.children.get("posterior")
    return posterior is not None and "rate" in posterior and posterior["rate"].dims == DRAW_DIMS


def text_of(node: Node | xr.DataArray, name: str) -> str:
    """Read a variable that holds one text."""
    return str(np.asarray(node[name]).item())


def stacked(trees: Sequence[xr.DataTree], coordinate: tuple) -> dict[str, xr.Dataset]:
    """Join the like-named nodes of some trees along a new dimension.

    Parameters
    ----------
    trees
        Trees of one level. What one of them lacks is filled with NaN, or with empty text.
    coordinate
        The new dimension, as xarray's `(name, values)` or `(name, values, attrs)`.

    Returns
    -------
    dict
        The joined nodes, by name.
    """
    dim = coordinate[0]
    nodes = {}
    for name in dict.fromkeys(name for tree in trees for name in tree.children):
        own = [
            tree[name].to_dataset().load() if name in tree.children else xr.Dataset()
            for tree in trees
        ]
        fullest = max(own, key=len)
        examples = {key: value for node in (fullest, *own) for key, value in node.items()}
        parts = [
            node.assign({key: _blank(value) for key, value in examples.items() if key not in node})
            for node in own
        ]
        joined = xr.concat(
            parts, dim, data_vars="all", coords="different", compat="equals", join="outer"
        )
        nodes[name] = joined.assign_coords({dim: coordinate}).assign_attrs(fullest.attrs)
    return nodes


def _blank(variable: xr.DataArray) -> xr.DataArray:
    if variable.dtype.kind in "OUT":
        return variable.copy(data=np.full(variable.shape, "", object))
    return variable.copy(data=np.full(variable.shape, np.nan))
