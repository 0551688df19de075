"""What a reader must know before trusting a cell's numbers: how large it is, and what mends it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from experiments.labels import text_of
from experiments.limits import MAX_ERROR, MOST_UNCOVERED, NOTABLE_SHARE_AT_CUT
from experiments.reports.cells import ResultCell

_MOST_NAMED, _MOST_CELLS = 8, 3


class _Caveat(NamedTuple):
    """A sentence. Of several cells' caveats of one `kind`, the one of largest `size` is shown."""

    kind: str
    size: float
    text: str


def caveats(*cells: ResultCell) -> list[str]:
    """Plain sentences on one cell, or on the worst of several, the gravest first."""
    return [_worst(found)[0].text for found in _by_kind(cells)]


def sweep_notes(cells: Sequence[ResultCell]) -> list[str]:
    """Each caveat once, with the cells that have it unless all have it alike."""
    lines = []
    for found in _by_kind(cells):
        worst, name = _worst(found)
        where = []
        if len(found) < len(cells):
            names = [name for _, name in found]
            where.append(", ".join(names) if len(found) <= _MOST_CELLS else f"{len(found)} cells")
        if any(caveat.text != worst.text for caveat, _ in found):
            where.append(f"the figures are of {name}")
        lines.append(f"Note: {worst.text} ({'; '.join(where)})" if where else f"Note: {worst.text}")
    return lines


def _by_kind(cells: Iterable[ResultCell]) -> list[list[tuple[_Caveat, str]]]:
    """The caveats of each kind, with the names of their cells."""
    found = defaultdict(list)
    for cell in cells:
        name = " ".join(f"{key}={value}" for key, value in cell.labels.items())
        for caveat in _caveats(cell):
            found[caveat.kind].append((caveat, name))
    return list(found.values())


def _worst(found: list[tuple[_Caveat, str]]) -> tuple[_Caveat, str]:
    return max(found, key=lambda pair: pair[0].size)


def _caveats(cell: ResultCell) -> Iterator[_Caveat]:
    nodes = {node.relative_to(cell.tree): node.to_dataset() for node in cell.tree.subtree}
    methods = [text_of(node, "pe_method") for node in nodes.values() if "pe_method" in node]
    if cell.status != "ok":
        yield _plain("NOT CONVERGED.")
    if "approximate" in methods:
        yield _plain(
            "PE was approximate: the samples come from a simple model of the errors. pe=fast "
            "analyses the strain."
        )
    of_fits: dict[str, _Caveat] = {}
    # What holds for the realizations is said once, and not again for the original fit.
    for prefix in ("original/", ""):
        if (fits := nodes.get(f"{prefix}diagnostics")) is not None:
            remedy = _remedy(nodes.get(f"{prefix}sample_stats"), simulated=bool(methods))
            of_fits |= {caveat.kind: caveat for caveat in _of_fits(fits, remedy)}
    yield from of_fits.values()
    for path in ("catalog", "original/catalog"):
        if path in nodes:
            yield from _left_out(nodes[path].attrs)
    if "resampling" in nodes and (note := text_of(nodes["resampling"], "time_note")):
        yield _plain(f"Injection times: {note}")


def _plain(text: str) -> _Caveat:
    return _Caveat(text, 0.0, text)


def _of_fits(fits: xr.Dataset, remedy: str) -> Iterator[_Caveat]:
    if "cut_edge_fraction" in fits:
        shares = fits["cut_edge_fraction"]
        if where := _where(shares > NOTABLE_SHARE_AT_CUT):
            text = (
                f"The Monte Carlo cut shapes {where}: one 10% tighter would remove "
                f"{_largest(shares, '.0%')} of it. {remedy}, or try cut=variance with a higher "
                "cut.max_variance."
            )
            yield _Caveat("cut", float(shares.max()), text)
    if "error_statistic" in fits:
        errors = fits["error_statistic"]
        if where := _where(errors > MAX_ERROR):
            text = (
                f"Monte Carlo error costs {where} {_largest(errors, '.2g')} bit, where at most "
                f"{MAX_ERROR} is recommended. {remedy}."
            )
            yield _Caveat("error", float(errors.max()), text)
    if "uncovered_fraction" in fits:
        yield from _uncovered(fits)
    if "railing" in fits:
        texts = fits["railing"].values.ravel()
        if ends := sorted({end for text in texts for end in text.split(", ") if end}):
            text = (
                f"The prior's edge limits {_where(fits['railing'] != '')}: over a tenth of it lies "
                f"in the last twentieth of {', '.join(ends)}. Widen that in model.priors."
            )
            yield _Caveat("railing", len(ends), text)


def _uncovered(fits: xr.Dataset) -> Iterator[_Caveat]:
    ratios = fits["uncovered_fraction"]
    if not (where := _where(ratios * fits["event_count"] > MOST_UNCOVERED)):
        return
    edge = ""
    # Runs of earlier releases do not say where.
    if "uncovered_edge" in fits:
        edge = f", mostly at {fits['uncovered_edge'].values.ravel()[np.nanargmax(ratios.values)]}"
    key = "model.components.redshift.z_max" if "redshift" in edge else "model.priors"
    text = (
        f"The model reaches beyond the injections, which biases {where}: they miss "
        f"{_largest(ratios / (1 + ratios), '.1%')} of its detections{edge}. Keep it inside their "
        f"range with {key}."
    )
    yield _Caveat("uncovered", float(ratios.max()), text)


def _remedy(stats: xr.Dataset | None, simulated: bool) -> str:
    """How to lower the larger part of the Monte Carlo variance."""
    if stats is None or "variance_events" not in stats:
        return "Use more PE samples or injections"
    if stats["variance_events"].median() > stats["variance_selection"].median():
        return "Raise pe.samples" if simulated else "Use more samples of each event"
    return "Raise injections.draws" if simulated else "Use more injections"


def _left_out(attrs: dict) -> Iterator[_Caveat]:
    reasons = json.loads(attrs.get("left_out", "{}"))
    # Runs of earlier releases name only these.
    for name in filter(None, attrs.get("outside_runs", "").split(", ")):
        reasons[name] = "outside the injections' observing runs"
    by_reason = defaultdict(list)
    for name, reason in reasons.items():
        by_reason[reason].append(name)
    for reason, names in by_reason.items():
        named = ", ".join(names[:_MOST_NAMED])
        if len(names) > _MOST_NAMED:
            named += f" and {len(names) - _MOST_NAMED} more, which the report lists"
        yield _plain(f"Left out ({reason}): {named}.")


def _largest(values: xr.DataArray, style: str) -> str:
    text = format(float(values.max()), style)
    return f"up to {text}" if values.ndim else text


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
