"""`study=export`: writes a run's fits as popsummary and bilby files."""

import json
from pathlib import Path

import xarray as xr

from experiments.catalogs.exports import write_bilby_result, write_popsummary
from experiments.config import Config
from experiments.errors import InputError
from experiments.labels import text_of
from experiments.reports.caveats import caveats
from experiments.reports.cells import FileNames, ResultCell, cells_of
from storage import Store
from storage.runs import find_run, run_id


def export(config: Config) -> str:
    """Write the latest run's converged fits, or a named run's, and say where."""
    store = Store(config.store)
    tree = store.open(run := find_run(store, config.name), cache=True)
    folder, lines, names = (
        Path(config.export.folder).expanduser() / run_id(run.key),
        [],
        FileNames(),
    )
    model = json.dumps(json.loads(tree.attrs["config"])["model"]["components"])
    for cell in cells_of(tree):
        fit = cell.tree.children.get("original", cell.tree)
        if "posterior" not in fit.children:
            continue
        # A threshold study has a fit at each threshold.
        dims = [str(dim) for dim in fit["posterior"].dims if str(dim).endswith("_threshold")]
        fits = [
            (fit.sel({d: x}), [(d, f"{x:g}")]) for d in dims for x in fit["posterior"].indexes[d]
        ]
        for own, labels in fits or [(fit, [])]:
            if own["posterior"].sizes.keys() != {"chain", "draw"}:
                continue
            stem = names.take(_name(own), [*cell.without(), *labels])
            if not own["diagnostics"]["converged"]:
                lines.append(f"{stem} has NOT CONVERGED, and is left out")
                continue
            notes = caveats(ResultCell(cell.labels, "ok", own))
            try:
                folder.mkdir(parents=True, exist_ok=True)
                write_popsummary(own, folder / f"{stem}.h5", cell.labels.get("model", model), notes)
                write_bilby_result(own, folder / f"{stem}_result.json", stem, notes)
            except OSError as error:
                raise InputError(f"export.folder: cannot write into {folder}: {error}") from error
            lines.append(f"Wrote {folder / stem}.h5 and {stem}_result.json")
    if not any(line.startswith("Wrote") for line in lines):
        raise InputError(f"run {tree.attrs['name']} holds no converged fit to export")
    return "\n".join(lines)


def _name(fit: xr.DataTree) -> str:
    """A file's name is all that some readers see, so it says if the events were simulated."""
    summary = fit.children.get("summary")
    if summary is None or "pe_method" not in summary.data_vars:
        return "fit"
    return f"fit_mock_{text_of(summary, 'pe_method')}_pe"
