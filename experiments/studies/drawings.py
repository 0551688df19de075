"""Finds which studies' figures a run can give."""

from collections.abc import Iterator
from importlib import import_module

import xarray as xr

from experiments.reports.cells import cells_of
from experiments.reports.style import Drawing, Options
from experiments.studies.declarations import built_in_studies


def drawings_of(tree: xr.DataTree, options: Options) -> Iterator[Drawing]:
    """Draw every figure of a run.

    A cell is drawn by what it holds rather than by which study made it, so that a user's own
    study gets the figures of a fit if its result has a posterior.

    Parameters
    ----------
    tree
        The run.
    options
        The settings of the figures.
    """
    cells = list(cells_of(tree))
    for name, study in built_in_studies().items():
        node, variable = study.drawn_from.split("/")
        drawable = [
            cell
            for cell in cells
            if node in cell.tree.children and variable in cell.tree[node].data_vars
        ]
        if drawable:
            yield from import_module(f"{__package__}.{name}.figures").draw(drawable, options)
