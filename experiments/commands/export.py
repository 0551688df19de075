"""`study=export`: writes a run's fits as popsummary and bilby files."""

import json
from collections.abc import Iterator
from pathlib import Path

import xarray as xr

from experiments.catalogs.exports import write_bilby_result, write_popsummary
from experiments.config import Config
from experiments.errors import InputError
from experiments.labels import is_one_fit, text_of
from experiments.reports.caveats import caveats
from experiments.reports.cells import FileNames, ResultCell, cells_of
from storage import Store
from storage.runs import find_run, run_id


def export(config: Config) -> str:
    """Write the converged fits of the latest run, or of the one that `name` gives.

    Returns
    -------
    str
        A line for each fit, which says where it was written or why it was not.

    Raises
    ------
    InputError
        If the run holds no converged fit, or the folder cannot be written.
    """
    store = Store(config.store)
    run = find_run(store, config.name)
    tree = store.open(run, cache=True)
    folder = Path(config.export.folder).expanduser() / run_id(run.key)
    components = json.dumps(json.loads(tree.attrs["config"])["model"]["components"])
    names = FileNames()
    lines = []
    written = False
    for cell in cells_of(tree):
        for fit in _fits(cell):
            stem = names.take(_name(fit.tree), fit.without())
            if not fit.tree["diagnostics"]["converged"]:
                lines.append(f"{stem} has NOT CONVERGED, and is left out")
                continue
            notes = caveats(ResultCell(cell.labels, "ok", fit.tree))
            model = cell.labels.get("model", components)
            try:
                folder.mkdir(parents=True, exist_ok=True)
                write_popsummary(fit.tree, folder / f"{stem}.h5", model, notes)
                write_bilby_result(fit.tree, folder / f"{stem}_result.json", stem, notes)
            except OSError as error:
                raise InputError(f"export.folder: cannot write into {folder}: {error}") from error
            lines.append(f"Wrote {folder / stem}.h5 and {stem}_result.json")
            written = True
    if not written:
        raise InputError(f"run {tree.attrs['name']} holds no converged fit to export")
    return "\n".join(lines)


def _fits(cell: ResultCell) -> Iterator[ResultCell]:
    """Give a cell's fit, that of its original catalog, or its fit at each threshold."""
    tree = cell.tree.children.get("original", cell.tree)
    if is_one_fit(tree):
        yield ResultCell(cell.labels, cell.status, tree)
    elif "posterior" in tree.children:
        for dim, thresholds in tree["posterior"].indexes.items():
            if not str(dim).endswith("_threshold"):
                continue
            for threshold in thresholds:
                if is_one_fit(fit := tree.sel({dim: threshold})):
                    yield ResultCell(cell.labels | {str(dim): f"{threshold:g}"}, cell.status, fit)


def _name(fit: xr.DataTree) -> str:
    """A file's name is all that some readers see, so it says if the events were simulated."""
    summary = fit.children.get("summary")
    if summary is None or "pe_method" not in summary.data_vars:
        return "fit"
    return f"fit_mock_{text_of(summary, 'pe_method')}_pe"
