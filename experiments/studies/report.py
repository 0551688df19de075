"""`study=report`: draws a run's figures from the store alone."""

import json
from dataclasses import asdict
from pathlib import Path

from experiments.config import Config, ReportConfig
from storage import Commit, Store, StoreError
from storage.runs import find_run, report_folder
from storage.trees import open_tree


def draw_run(store: Store, run: Commit, config: ReportConfig, again: bool = False) -> Path | None:
    """The folder of a run's figures, if it has any. They are drawn once, unless asked `again`."""
    folder, wanted = report_folder(store, run), json.dumps(asdict(config))
    drawn = folder / ".drawn"
    if again or not drawn.exists() or drawn.read_text() != wanted:
        # Imported late: Matplotlib takes a while, and a repeated command does not need it.
        from experiments.reports.figures import write_figures
        from experiments.reports.style import Options

        try:
            folder.mkdir(parents=True, exist_ok=True)
            write_figures(open_tree(store.path(run)), folder, Options(**asdict(config)))
            drawn.write_text(wanted)
        except OSError as error:
            raise StoreError(f"cannot write the figures into {folder}: {error}") from error
    return folder if any(folder.glob("*.pdf")) else None


def redraw(config: Config) -> str:
    """Draw the latest run, or a named one, and say where."""
    store = Store(config.store)
    folder = draw_run(store, find_run(store, config.name), config.report, again=True)
    return f"Figures are in {folder}" if folder else "That run's study has no figures."
