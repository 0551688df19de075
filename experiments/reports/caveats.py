"""What a reader must know before trusting a cell's numbers: how large it is, and what mends it.

Each caveat follows from stored variables, whichever study stored them.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from experiments.labels import text_of
from experiments.limits import MAX_ERROR, MOST_UNCOVERED, NOTABLE_SHARE_AT_CUT
from experiments.reports.cells import ResultCell

# A sentence names at most this many events or thresholds, and this many cells.
_MOST_NAMED = 8
_MOST_NAMED_CELLS = 3
# An event with this share of its samples in masked bins is no longer held by the others.
_NOTABLE_MASKED_SHARE = 0.1


class _Caveat(NamedTuple):
    """A sentence. Of several cells' caveats of one `kind`, the one of largest `size` is shown."""

    kind: str
    size: float
    text: str


class _Occurrence(NamedTuple):
    caveat: _Caveat
    cell_name: str


def caveats(*cells: ResultCell) -> list[str]:
    """List what limits the trust in some cells' numbers.

    Returns
    -------
    list of str
        One sentence for each kind of caveat, the gravest kind first. It gives the figures of the
        cell in which the effect is largest.
    """
    return [_worst(occurrences).caveat.text for occurrences in _by_kind(cells)]


def sweep_notes(cells: Sequence[ResultCell]) -> list[str]:
    """List the `caveats` of a run for the terminal.

    Returns
    -------
    list of str
        One line for each kind of caveat. It names the cells that have it, unless all have it alike.
    """
    lines = []
    for occurrences in _by_kind(cells):
        worst = _worst(occurrences)
        where = []
        if len(occurrences) < len(cells):
            if len(occurrences) <= _MOST_NAMED_CELLS:
                where.append(", ".join(each.cell_name for each in occurrences))
            else:
                where.append(f"{len(occurrences)} cells")
        if any(each.caveat.text != worst.caveat.text for each in occurrences):
            where.append(f"the figures are of {worst.cell_name}")
        line = f"Note: {worst.caveat.text}"
        if where:
            line += f" ({'; '.join(where)})"
        lines.append(line)
    return lines


def events_left_out(cell: ResultCell) -> dict[str, str]:
    """Find the events that were given but not fitted, and the reason for each."""
    reasons: dict[str, str] = {}
    for node in cell.tree.subtree:
        reasons |= json.loads(node.attrs.get("left_out", "{}"))
        # Runs of release 0.1.0 name only these.
        for name in filter(None, node.attrs.get("outside_runs", "").split(", ")):
            reasons[name] = "outside the injections' observing runs"
    return reasons


def _by_kind(cells: Iterable[ResultCell]) -> list[list[_Occurrence]]:
    occurrences = defaultdict(list)
    for cell in cells:
        for caveat in _caveats(cell):
            occurrences[caveat.kind].append(_Occurrence(caveat, cell.describe(" ")))
    return list(occurrences.values())


def _worst(occurrences: list[_Occurrence]) -> _Occurrence:
    return max(occurrences, key=lambda each: each.caveat.size)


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
    # What holds for a cell's refits is said once, and not again for its original fit.
    for prefix in ("original/", ""):
        if (fits := nodes.get(f"{prefix}diagnostics")) is not None:
            remedy = _remedy(nodes.get(f"{prefix}sample_stats"), simulated=bool(methods))
            of_fits |= {caveat.kind: caveat for caveat in _of_fits(fits, remedy)}
    yield from of_fits.values()
    for path, node in nodes.items():
        if path.endswith("maps"):
            yield from _masked(node)
    yield from _left_out(events_left_out(cell))
    for node in nodes.values():
        if "time_note" in node and (note := text_of(node, "time_note")):
            yield _plain(f"Injection times: {note}")


def _plain(text: str) -> _Caveat:
    """Make a caveat that has no size."""
    return _Caveat(text, 0.0, text)


def _of_fits(fits: xr.Dataset, remedy: str) -> Iterator[_Caveat]:
    """Judge a `diagnostics` node, of one fit or of several along a dimension."""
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
    # Runs of release 0.1.0 do not say where.
    if "uncovered_edge" in fits:
        edge = f", mostly at {fits['uncovered_edge'].values.ravel()[np.nanargmax(ratios.values)]}"
    key = "model.components.redshift.z_max" if "redshift" in edge else "model.priors"
    text = (
        f"The model reaches beyond the injections, which biases {where}: they miss "
        f"{_largest(ratios / (1 + ratios), '.1%')} of its detections{edge}. Keep it inside their "
        f"range with {key}."
    )
    yield _Caveat("uncovered", float(ratios.max()), text)


def _masked(maps: xr.Dataset) -> Iterator[_Caveat]:
    ranges = []
    for dim in maps["found_injections"].dims:
        bins = np.flatnonzero(maps[f"masked_rate_{dim}"] > 0.5)
        edges = maps[dim].attrs["edges"]
        for run in np.split(bins, np.flatnonzero(np.diff(bins) > 1) + 1) if bins.size else ():
            ranges.append(f"{dim} {edges[run[0]]:.3g} to {edges[run[-1] + 1]:.3g}")
    if ranges:
        text = (
            "Over half of the rate lies in bins without a found injection, and so rests on the "
            f"prior, at {', '.join(ranges[:_MOST_NAMED])}."
        )
        yield _Caveat("masked rate", len(ranges), text)
    shares = maps["masked_share"]
    if shares.max() > _NOTABLE_MASKED_SHARE:
        worst = shares.isel(event=int(shares.values.argmax()))
        text = (
            f"Bins without a found injection hold {float(shares.mean()):.1%} of the events' "
            f"samples, and {float(worst):.0%} of those of event {worst['event'].item()}. Only the "
            "prior limits the rate there. Use fewer bins or more injections."
        )
        yield _Caveat("masked", float(worst), text)


def _remedy(stats: xr.Dataset | None, simulated: bool) -> str:
    """Say how to lower the larger part of the Monte Carlo variance."""
    if stats is None or "variance_events" not in stats:
        return "Use more PE samples or injections"
    if stats["variance_events"].median() > stats["variance_selection"].median():
        return "Raise pe.samples" if simulated else "Use more samples of each event"
    return "Raise injections.draws" if simulated else "Use more injections"


def _left_out(reasons: Mapping[str, str]) -> Iterator[_Caveat]:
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
    """Name the affected posteriors. The text is empty if there are none."""
    if not (count := np.count_nonzero(affected)):
        return ""
    if not affected.ndim:
        return "the posterior"
    dim = str(affected.dims[0])
    if dim.endswith("threshold") and count <= _MOST_NAMED:
        values = ", ".join(f"{value:g}" for value in affected[dim].values[affected.values])
        return f"the posterior at {dim.removesuffix('_threshold').upper()} {values}"
    return f"the posterior in {count} of {affected.size} fits"
