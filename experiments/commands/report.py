"""`study=report`: writes a run's page and figures from the store alone."""

import json
from collections.abc import Mapping
from dataclasses import asdict

import xarray as xr

from experiments.config import Config
from experiments.config.commands import ReportConfig
from experiments.reports.cells import cells_of
from experiments.reports.page import Answer, page
from experiments.studies.declarations import built_in_studies
from experiments.studies.loading import Study, load_study
from storage import Commit, Store, StoreError
from storage.runs import find_run, report_folder
from storage.trees import scalars_of


def write_report(
    store: Store,
    run: Commit,
    config: ReportConfig,
    studies: Mapping[str, Study],
    again: bool = False,
) -> str:
    """Write the page of a run beside its figures, and return a line that says where.

    Parameters
    ----------
    store, run
        The store, and the run's commit in it.
    config
        Which figures to draw.
    studies
        The studies that supply the page's text, by name.
    again
        Whether to write a report that exists already.
    """
    files = store.files
    folder = report_folder(run)
    wanted = json.dumps(asdict(config)).encode()
    drawn = f"{folder}/.drawn"
    if again or "report.html" not in files.names(folder) or files.read(drawn) != wanted:
        tree = store.open(run, cache=True)
        figures = []
        try:
            with files.staging(folder) as local:
                if config.figures:
                    # Imported late: Matplotlib takes a while, and a repeat does not need it.
                    from experiments.reports.figures import write_figures
                    from experiments.reports.style import Options
                    from experiments.studies.drawings import drawings_of

                    figures = write_figures(drawings_of(tree, Options(config.events)), local)
                text = page(tree, _answers(tree, studies), figures)
                (local / "report.html").write_text(text, "utf-8", "replace")
            files.replace(drawn, wanted)
        except OSError as error:
            raise StoreError(
                f"cannot write the report into {files.location(folder)}: {error}"
            ) from error
    lines = [f"The report is {files.location(f'{folder}/report.html')}"]
    if any(name.endswith(".pdf") for name in files.names(folder)):
        lines.append(f"Figures are in {files.location(folder)}")
    return "\n".join(lines)


def _answers(tree: xr.DataTree, studies: Mapping[str, Study]) -> list[Answer]:
    kind = json.loads(tree.attrs["config"])["study"]["kind"]
    answers = []
    for cell in cells_of(tree):
        own = kind if isinstance(kind, str) else cell.labels["study"]
        # A store may come from anyone, so no file that it names is run.
        if own not in studies and own not in built_in_studies():
            answers.append(Answer(cell, f"a result of {own}", ""))
            continue
        study = studies.get(own) or load_study(own)
        answers.append(Answer(cell, study.headline(scalars_of(cell.tree)), study.table(cell.tree)))
    return answers


def redraw(config: Config) -> str:
    """Report on the latest run, or a named one, and say where."""
    store = Store(config.store)
    return write_report(store, find_run(store, config.name), config.report, {}, again=True)
