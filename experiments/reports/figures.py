"""Draws every figure of a run into a folder."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import matplotlib
import xarray as xr

from experiments.reports.cells import FileNames, cells_of
from experiments.reports.style import RC, Drawing, Options

# By a variable that their cells have, the modules that draw them.
_PAINTERS = {
    "events/weight": "pe",
    "injections/snr": "injections",
    "posterior/rate": "fit",
    "summary/acceptable": "threshold",
    "summary/p_value": "calibration",
    "summary/realizations": "catalog_variance",
    "summary/false_positive_rate": "correlation",
}


def write_figures(tree: xr.DataTree, folder: Path, options: Options) -> list[tuple[Path, str]]:
    """Write each figure as PDF and PNG, and return the PNG files with their titles."""
    names, written = FileNames(), []
    with matplotlib.rc_context(RC):  # type: ignore[arg-type]
        for drawing in _drawings(tree, options):
            stem = names.take(drawing.name, drawing.labels)
            written.append((folder / f"{stem}.png", drawing.figure.get_suptitle()))
            drawing.figure.savefig(written[-1][0], dpi=130)
            # The layout is settled now, and takes longer than the drawing.
            drawing.figure.set_layout_engine(None)
            drawing.figure.savefig(folder / f"{stem}.pdf")
    return written


def _drawings(tree: xr.DataTree, options: Options) -> Iterator[Drawing]:
    cells = list(cells_of(tree))
    for variable, module in _PAINTERS.items():
        node, name = variable.split("/")
        if own := [c for c in cells if node in c.tree.children and name in c.tree[node].data_vars]:
            yield from import_module(f"experiments.studies.{module}.figures").draw(own, options)
