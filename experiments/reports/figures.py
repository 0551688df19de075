"""Draws every figure of a run into a folder."""

import re
from collections import Counter
from pathlib import Path

import matplotlib
import xarray as xr

from experiments.reports import catalog_variance
from experiments.reports.cells import cells_of
from experiments.reports.style import RC

# A study's cells are known by a variable that only they have.
_PAINTERS = {"summary/realizations": catalog_variance.draw}
_LONGEST_NAME = 120


def write_figures(tree: xr.DataTree, folder: Path) -> list[Path]:
    """Write each figure as PDF and PNG, and return the PDFs' paths."""
    cells, paths, taken = list(cells_of(tree)), [], Counter[str]()
    with matplotlib.rc_context(RC):  # type: ignore[arg-type]
        for variable, draw in _PAINTERS.items():
            node, name = variable.split("/")
            own = [c for c in cells if node in c.tree.children and name in c.tree[node].data_vars]
            for drawing in draw(own):
                words = "_".join(
                    [drawing.name, *(f"{key}={value}" for key, value in drawing.labels)]
                )
                stem = re.sub(r"[^\w.=+-]+", "-", words, flags=re.ASCII)[:_LONGEST_NAME]
                taken[stem] += 1
                stem += f"_{taken[stem]}" * (taken[stem] > 1)
                folder.mkdir(parents=True, exist_ok=True)
                paths.append(folder / f"{stem}.pdf")
                drawing.figure.savefig(paths[-1])
                drawing.figure.savefig(folder / f"{stem}.png", dpi=130)
    return paths
