"""The P-P plot of the hyperparameters."""

from collections.abc import Iterator, Sequence

from experiments.labels import split_arrays
from experiments.reports.caveats import caveats
from experiments.reports.cells import ResultCell
from experiments.reports.style import Drawing, Options, caption
from experiments.studies.pe.figures import pp_plot


def draw(cells: Sequence[ResultCell], options: Options) -> Iterator[Drawing]:
    """Draw one plot for each cell."""
    for cell in cells:
        figure = pp_plot(split_arrays(cell.tree["ranks"], ["catalog"]), "catalog")
        summary = cell.tree["summary"]
        title = f"P-P plot of the hyperparameters: p = {float(summary['p_value_ranks']):.2g}"
        caption(figure, title, cell.without(), caveats(cell))
        yield Drawing("calibration", figure, cell.without())
