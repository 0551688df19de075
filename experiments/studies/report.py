"""`study=report`: writes a run's page and figures from the store alone."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import xarray as xr

from experiments.config import Config, ReportConfig
from experiments.reports.cells import cells_of
from experiments.reports.page import Answer, page
from experiments.studies import BUILT_IN, Study, load_study
from storage import Commit, Store, StoreError
from storage.runs import find_run, report_folder
from storage.trees import open_tree, scalars_of


def write_report(
    store: Store,
    run: Commit,
    config: ReportConfig,
    studies: Mapping[str, Study],
    again: bool = False,
) -> Path:
    """The page of a run, beside its figures. It is written once, unless asked `again`."""
    folder, wanted = report_folder(store, run), json.dumps(asdict(config))
    path, drawn = folder / "report.html", folder / ".drawn"
    if again or not (path.exists() and drawn.exists()) or drawn.read_text() != wanted:
        tree, figures = open_tree(store.path(run)), []
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if config.figures:
                # Imported late: Matplotlib takes a while, and a repeated command does not need it.
                from experiments.reports.figures import write_figures
                from experiments.reports.style import Options

                figures = write_figures(tree, folder, Options(config.events))
            path.write_text(page(tree, _answers(tree, studies), figures), "utf-8", "replace")
            drawn.write_text(wanted)
        except OSError as error:
            raise StoreError(f"cannot write the report into {folder}: {error}") from error
    return path


def _answers(tree: xr.DataTree, studies: Mapping[str, Study]) -> list[Answer]:
    kind, answers = json.loads(tree.attrs["config"])["study"]["kind"], []
    for cell in cells_of(tree):
        own = kind if isinstance(kind, str) else cell.labels["study"]
        # A store may come from anyone, so no file that it names is run.
        if own not in studies and own not in BUILT_IN:
            answers.append(Answer(cell, f"a result of {own}", ""))
            continue
        study = studies.get(own) or load_study(own)
        answers.append(Answer(cell, study.headline(scalars_of(cell.tree)), study.table(cell.tree)))
    return answers


def redraw(config: Config) -> str:
    """Report on the latest run, or a named one, and say where."""
    store = Store(config.store)
    path = write_report(store, find_run(store, config.name), config.report, {}, again=True)
    return announcement(path)


def announcement(path: Path) -> str:
    """Where a report is."""
    return f"The report is {path}" + f"\nFigures are in {path.parent}" * any(
        path.parent.glob("*.pdf")
    )
