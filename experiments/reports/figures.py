"""Writes figures into a folder."""

from collections.abc import Iterable
from pathlib import Path

import matplotlib

from experiments.reports.cells import FileNames
from experiments.reports.style import RC, Drawing


def write_figures(drawings: Iterable[Drawing], folder: Path) -> list[tuple[Path, str]]:
    """Write each figure as PDF and PNG.

    Parameters
    ----------
    drawings
        The figures. A generator draws them in the project's style, and one at a time.
    folder
        Where the files go.

    Returns
    -------
    list of (Path, str)
        The PNG files, with their titles.
    """
    names = FileNames()
    written = []
    with matplotlib.rc_context(RC):  # type: ignore[arg-type]
        for drawing in drawings:
            stem = names.take(drawing.name, drawing.labels)
            png = folder / f"{stem}.png"
            drawing.figure.savefig(png, dpi=130)
            # The layout is settled now, and takes longer than the drawing.
            drawing.figure.set_layout_engine(None)
            drawing.figure.savefig(folder / f"{stem}.pdf")
            written.append((png, drawing.figure.get_suptitle()))
    return written
