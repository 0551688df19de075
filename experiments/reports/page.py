"""One self-contained HTML page for a run: the answer, the figures, diagnostics and provenance.

This module collects the values. `page.html.jinja` lays them out.
"""

import json
import shlex
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from experiments.reports.caveats import caveats, events_left_out
from experiments.reports.cells import ResultCell
from experiments.reports.evidence import bayes_factor_tables

# Beyond this many fits, the diagnostics give their range in place of a column for each.
_MOST_COLUMNS = 8
# A larger sweep gets only a headline for each cell, and the diagnostics of the first so many.
_MOST_CELLS_IN_FULL = 20
_EVENT_COLUMNS = ("event", "label", "pe_prior", "sample_count")


@dataclass(frozen=True)
class Answer:
    """What a study says about one cell of a run.

    Attributes
    ----------
    cell
        The cell.
    headline
        One line, without a full stop.
    table
        The main numbers, as plain text. It may be empty.
    """

    cell: ResultCell
    headline: str
    table: str


class _HtmlTable(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str = ""


def page(tree: xr.DataTree, answers: Sequence[Answer], figures: Sequence[tuple[Path, str]]) -> str:
    """Render the page of a run. No text from the run or from its user is read as HTML.

    Parameters
    ----------
    tree
        The run, with its provenance in the attributes of the root.
    answers
        One for each cell that did not fail.
    figures
        PNG files with their titles. The page embeds them.

    Returns
    -------
    str
        The HTML.
    """
    # Imported late, as a repeated command finds its page already written.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("experiments.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["entry"] = _entry_text
    environment.filters["base64"] = lambda path: b64encode(path.read_bytes()).decode()

    cells = [answer.cell for answer in answers]
    in_full = cells[:_MOST_CELLS_IN_FULL]
    statuses = [node["status"].values for node in tree.subtree if "status" in node.coords]
    return environment.get_template("page.html.jinja").render(
        name=tree.attrs["name"],
        some_failed=any(np.any(status == "failed") for status in statuses),
        bayes_factors=bayes_factor_tables(cells),
        answers=answers,
        caveats=caveats,
        show_tables=len(cells) <= _MOST_CELLS_IN_FULL,
        figures=figures,
        diagnostics=[_diagnostics(cell) for cell in in_full if "diagnostics" in cell.tree.children],
        command=_command(tree),
        input_files=_attribute_table(tree, "input_hashes", ("input file", "SHA-256")),
        versions=_attribute_table(tree, "versions", ("library", "version")),
        config=json.dumps(json.loads(tree.attrs["config"]), indent=2),
        events=_events(cells),
        left_out=[table for table in map(_left_out, in_full) if table.rows],
    )


def _entry_text(value: object) -> str:
    """Format one entry of a table. A failed check stands out in capitals."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "NO"
    if not isinstance(value, float):
        return str(value)
    if np.isnan(value):
        return ""
    return f"{value:.0f}" if abs(value) >= 1e4 else f"{value:.4g}"


def _command(tree: xr.DataTree) -> str:
    """Rebuild the command line that made a run."""
    words = ["python", "-m", "experiments"]
    if '"swept"' in tree.attrs["config"]:
        words.append("-m")
    return shlex.join([*words, *json.loads(tree.attrs["overrides"])])


def _attribute_table(tree: xr.DataTree, name: str, headings: Sequence[str]) -> _HtmlTable:
    return _HtmlTable(headings, list(json.loads(tree.attrs[name]).items()))


def _events(cells: Sequence[ResultCell]) -> _HtmlTable | None:
    """List the events that were read from files, if the run has only one cell."""
    if len(cells) != 1 or "catalog" not in cells[0].tree.children:
        return None
    catalog = cells[0].tree["catalog"].to_dataset()
    names = [name for name in _EVENT_COLUMNS if name in catalog]
    return _HtmlTable(names, list(zip(*(catalog[name].values for name in names), strict=True)))


def _left_out(cell: ResultCell) -> _HtmlTable:
    return _HtmlTable(("event", "reason"), list(events_left_out(cell).items()), cell.describe())


def _diagnostics(cell: ResultCell) -> _HtmlTable:
    """Tabulate the diagnostics: a column for each fit or event, or the range of many."""
    fits = cell.tree["diagnostics"].to_dataset()
    dim = next(iter(fits.dims), None)
    as_range = dim is not None and fits.sizes[dim] > _MOST_COLUMNS
    if dim is None:
        headings = ["value"]
    elif as_range:
        headings = ["least", "median", "most"]
    else:
        headings = [f"{dim} {_entry_text(x)}".replace("_", " ") for x in fits[dim].values]

    rows = []
    for name in sorted(map(str, fits)):
        values = fits[name].values.ravel()
        entries = _range_of(values) if as_range else list(values)
        meaning = fits[name].attrs.get("long_name", "")
        if (units := fits[name].attrs.get("units", "1")) != "1":
            meaning += f" [{units}]"
        rows.append([name, *entries, meaning])
    return _HtmlTable(["variable", *headings, "meaning"], rows, cell.describe())


def _range_of(values: np.ndarray) -> list[object]:
    """Give the least, median and largest number, or count the flags and texts that are set."""
    if values.dtype.kind in "fiu":
        return list(np.sort(values)[[0, values.size // 2, -1]])
    return ["", f"in {np.count_nonzero(values.astype(bool))} of {values.size}", ""]
