"""The P-P plot of the hyperparameters."""

from collections.abc import Iterator, Sequence

from experiments.reports.caveats import caveats
from experiments.reports.cells import ResultCell
from experiments.reports.style import Drawing, Options, caption
from experiments.studies.pe.figures import pp_plot


def draw(cells: Sequence[ResultCell], options: Options) -> Iterator[Drawing]:
    """One plot for each cell."""
    for cell in cells:
        figure, summary = pp_plot(cell.tree["ranks"].to_dataset(), "catalog"), cell.tree["summary"]
        title = f"P-P plot of the hyperparameters: p = {float(summary['p_value_ranks']):.2g}"
        caption(figure, title, cell.without(), caveats(cell))
        yield Drawing("calibration", figure, cell.without())
