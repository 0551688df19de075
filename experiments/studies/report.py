"""`study=report`: draws a run's figures from the store alone."""

from pathlib import Path

from storage import Commit, Store
from storage.runs import find_run, report_folder
from storage.trees import open_tree


def draw_run(store: Store, run: Commit, again: bool = False) -> Path | None:
    """The folder of a run's figures, if it has any. They are drawn once, unless asked `again`."""
    folder = report_folder(store, run)
    finished = folder / ".finished"
    if again or not finished.exists():
        # Imported late: Matplotlib takes a while, and a repeated command does not need it.
        from experiments.reports.figures import write_figures

        write_figures(open_tree(store.path(run)), folder)
        folder.mkdir(parents=True, exist_ok=True)
        finished.touch()
    return folder if any(folder.glob("*.pdf")) else None


def redraw(location: str, name: str | None) -> str:
    """Draw the latest run, or a named one, and say where."""
    store = Store(location)
    folder = draw_run(store, find_run(store, name), again=True)
    return f"Figures are in {folder}" if folder else "That run's study has no figures."
