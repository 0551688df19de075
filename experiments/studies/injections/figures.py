"""What an injection campaign found."""

from collections.abc import Iterator, Sequence

import numpy as np

from experiments.grids import bin_edges
from experiments.reports.cells import ResultCell
from experiments.reports.panels import axis_label, panel_grid
from experiments.reports.style import BLUE, Drawing, Options, caption

_COLUMNS = ("mass_1", "mass_ratio", "redshift", "a_1", "cos_tilt_1", "snr")
# More injections would not change a histogram visibly.
_MOST_SHOWN = 500_000
_BINS = 50


def draw(cells: Sequence[ResultCell], options: Options) -> Iterator[Drawing]:
    """Draw the distributions of each campaign's found sources."""
    for cell in cells:
        figure, panels = panel_grid(len(_COLUMNS), 3, 2.7, 2.1)
        for axes, name in zip(panels, _COLUMNS, strict=True):
            column = cell.tree["injections"].to_dataset()[name][:_MOST_SHOWN]
            values = column.values
            wide = name in ("mass_1", "snr")
            edges = bin_edges(values.min(), values.max(), _BINS, logarithmic=wide)
            axes.stairs(
                np.histogram(values, edges)[0] / values.size, edges, color=BLUE, linewidth=1.2
            )
            axes.set(xlabel=axis_label(column), ylabel="share per bin")
            if wide:
                axes.set(xscale="log", yscale="log")
        caption(figure, "The found injections", cell.without(), ())
        yield Drawing("found", figure, cell.without())
