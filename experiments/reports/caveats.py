"""What a reader must know before trusting a cell's numbers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr

from experiments.labels import text_of
from experiments.limits import MAX_ERROR, MOST_UNCOVERED, NOTABLE_BITE
from experiments.reports.cells import ResultCell

_MOST_NAMED, _MOST_CELLS = 8, 3


def caveats(cell: ResultCell) -> list[str]:
    """Plain sentences, the gravest first."""
    return list(dict.fromkeys(_caveats(cell)))


def sweep_notes(cells: Sequence[ResultCell]) -> list[str]:
    """Each caveat once, with the cells that have it unless all do."""
    having = defaultdict(list)
    for cell in cells:
        for note in caveats(cell):
            having[note].append(" ".join(f"{key}={value}" for key, value in cell.labels.items()))
    lines = []
    for note, names in having.items():
        where = ", ".join(names) if len(names) <= _MOST_CELLS else f"{len(names)} cells"
        lines.append(f"Note: {note}" + f" ({where})" * (len(names) < len(cells)))
    return lines


def _caveats(cell: ResultCell) -> Iterator[str]:
    nodes = {node.relative_to(cell.tree): node.to_dataset() for node in cell.tree.subtree}
    if cell.status != "ok":
        yield "NOT CONVERGED."
    if any("pe_method" in n and text_of(n, "pe_method") == "approximate" for n in nodes.values()):
        yield "PE was approximate: the samples come from a simple model of the errors, not strain."
    for fits in (nodes[path] for path in ("original/diagnostics", "diagnostics") if path in nodes):
        if "cut_edge_fraction" in fits and (
            where := _where(fits["cut_edge_fraction"] > NOTABLE_BITE)
        ):
            yield f"The Monte Carlo cut shapes {where}."
        if "error_statistic" in fits and (where := _where(fits["error_statistic"] > MAX_ERROR)):
            yield f"Monte Carlo error costs {where} more than the recommended {MAX_ERROR} bit."
        if "uncovered_fraction" in fits:
            missed = fits["uncovered_fraction"] * fits["event_count"]
            if where := _where(missed > MOST_UNCOVERED):
                yield (
                    f"The model reaches beyond the injections, which biases {where}: they miss "
                    f"about {float(fits['uncovered_fraction'].max()):.1%} of its detections."
                )
        if "railing" in fits:
            texts = fits["railing"].values.ravel()
            if ends := sorted({end for text in texts for end in text.split(", ") if end}):
                where = _where(fits["railing"] != "")
                yield f"The prior's edge limits {where}, which rails in {', '.join(ends)}."
    for path in ("catalog", "original/catalog"):
        if path in nodes and (names := nodes[path].attrs.get("outside_runs")):
            yield f"Left out, as outside the injections' observing runs: {names}."
    if "resampling" in nodes and (note := text_of(nodes["resampling"], "time_note")):
        yield f"Injection times: {note}"


def _where(affected: xr.DataArray) -> str:
    """The affected posteriors in words, or nothing."""
    if not (count := np.count_nonzero(affected)):
        return ""
    if not affected.ndim:
        return "the posterior"
    dim = str(affected.dims[0])
    if dim.endswith("threshold") and count <= _MOST_NAMED:
        values = ", ".join(f"{value:g}" for value in affected[dim].values[affected.values])
        return f"the posterior at {dim.removesuffix('_threshold').upper()} {values}"
    return f"the posterior in {count} of {affected.size} fits"
