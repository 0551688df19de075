"""Figures 1 to 4 of arXiv:2603.00239, and the peaks and influences beyond it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from experiments.labels import text_of
from experiments.reports.caveats import caveats
from experiments.reports.cells import ResultCell
from experiments.reports.panels import CURVE_PANELS, frame_curve
from experiments.reports.style import (
    BLUE,
    COLOURS,
    RED,
    Drawing,
    Options,
    caption,
    new_figure,
    plain,
)
from experiments.shares import share_text

_YEAR_SECONDS = 365.25 * 86400
_EDGES = ((0.95, RED, "upper"), (0.05, BLUE, "lower"))
_DASHES = ("--", "-", ":", "-.")


def draw(cells: Sequence[ResultCell], options: Options) -> Iterator[Drawing]:
    """The figures of each cell, and one across `bootstrap.segments` where that was swept."""
    by_segments = defaultdict(list)
    for cell in cells:
        labels = cell.without()
        summary = cell.tree["summary"]
        method = text_of(summary, "method")
        count = int(summary["realizations"])
        figures = {
            "timeline": (
                _timeline(cell.tree["resampling"].to_dataset()),
                "Resampling the observing time",
            ),
            method: (_bands([cell]), f"Catalog variance from {count} {method} realizations"),
        }
        if method == "jackknife":
            figures["influence"] = (
                _influence(summary.to_dataset()),
                "The segments that move each parameter most",
            )
        else:
            by_segments[cell.without("bootstrap.segments")].append(cell)
        if "peak_range" in summary.coords:
            figures["peaks"] = _peaks(summary.to_dataset()), "Peaks in the primary mass"
        for name, (figure, title) in figures.items():
            caption(figure, title, labels, caveats(cell) if name != "timeline" else ())
            yield Drawing(name, figure, labels)
    for labels, group in by_segments.items():
        if len(group) > 1:
            notes = caveats(*group)
            caption(figure := _bands(group), "The effect of the number of segments", labels, notes)
            yield Drawing("segments", figure, labels)


def _bands(cells: Sequence[ResultCell]) -> Figure:
    """The original 90% band, and the 90% ranges of its edges over the realizations."""
    figure = new_figure(8, 8.6)
    curves = [cell.tree["curves"].to_dataset() for cell in cells]
    names = [name for name in CURVE_PANELS if name in curves[0]]
    grid = figure.subplots(3, 2).ravel()
    for axes, name in zip(grid, names, strict=False):
        original = curves[0][f"{name}_original"].load()
        x = original[original.dims[-1]].values
        low, median, high = original.values
        axes.fill_between(x, low, high, color="black", alpha=0.15, linewidth=0)
        axes.plot(x, low, "k-", x, high, "k-", x, median, "k:", linewidth=0.9, zorder=3)
        for index, curve in enumerate(curves):
            dashes: Any = _DASHES[index % len(_DASHES)] if len(curves) > 1 else "-"
            for quantile, colour, _ in _EDGES:
                edge = curve[f"{name}_range"].sel(quantile=quantile)
                if len(curves) == 1:
                    axes.fill_between(x, edge[0], edge[-1], color=colour, alpha=0.25, linewidth=0)
                axes.plot(x, edge.sel(across=quantile), color=colour, linestyle=dashes)
        frame_curve(axes, name, x, high, max(float(c[f"{name}_range"].max()) for c in curves))
    for axes in grid[len(names) :]:
        axes.set_axis_off()
    handles: list[Any] = [
        Patch(facecolor="0.85", edgecolor="black", label="original fit: 90% band"),
        Line2D([], [], color="black", linestyle=":", label="original fit: median"),
    ]
    for quantile, colour, side in _EDGES:
        if len(cells) == 1:
            handles.append(Patch(color=colour, alpha=0.25, label=f"90% range of the {side} edge"))
        label = f"{quantile:.0%} point of the {side} edge"
        handles.append(Line2D([], [], color=colour, label=label))
    for index, cell in enumerate(cells if len(cells) > 1 else ()):
        label = f"{int(cell.tree['summary']['segments'])} segments"
        dashes = _DASHES[index % len(_DASHES)]
        handles.append(Line2D([], [], color="0.4", linestyle=dashes, label=label))
    grid[-1].legend(handles=handles, loc="center", fontsize=9)
    return figure


def _timeline(resampling: xr.Dataset) -> Figure:
    figure = new_figure(8, 5)
    calendar, joined, drawn = figure.subplots(3, 1, height_ratios=(1, 1.4, 1.4))
    starts, ends = (_year(resampling[f"run_{end}"].values) for end in ("start", "end"))
    runs = list(zip(starts, ends - starts, strict=True))
    calendar.broken_barh(runs, (0, 1), color=BLUE, alpha=0.35, label="runs, from the injections")
    calendar.vlines(
        _year(resampling["event_time"].values), 0, 1, "0.2", linewidth=0.6, label="events"
    )
    calendar.set(xlabel="year", yticks=[], ylim=(0, 1.6))
    calendar.legend(ncols=2, loc="upper left")
    edges = np.arange(resampling.sizes["segment"] + 1)
    events = np.bincount(resampling["event_segment"].values.astype(int), minlength=edges.size - 1)
    joined.stairs(events, edges, fill=True, color="0.35")
    length = float(resampling["timeline_length"])
    joined.set(ylabel="events", xlabel=f"segment of the {length:.3g} yr without breaks")
    injections = joined.twinx()
    injections.stairs(resampling["listed_injections"].values, edges, color=BLUE, baseline=None)
    injections.set_ylabel("injections", color=BLUE)
    injections.set_ylim(bottom=0)
    drawn.stairs(resampling["segment_copies"].values[0], edges, fill=True, color=RED, alpha=0.7)
    drawn.set(ylabel="copies in realization 0", xlabel="segment")
    for axes in (joined, drawn):
        axes.set_xlim(edges[0], edges[-1])
        axes.locator_params(axis="y", integer=True)
    return figure


def _year(gps: np.ndarray) -> np.ndarray:
    return 1980.014 + gps / _YEAR_SECONDS


def _peaks(summary: xr.Dataset) -> Figure:
    figure = new_figure(5, 3.6)
    axes = figure.subplots()
    for index, masses in enumerate(summary["peak_range"].values):
        peak = summary.sel(peak_range=masses)
        colour = COLOURS[index % len(COLOURS)]
        shares = peak["peak_probability"].dropna("realization").values
        credible = share_text(float(peak["peak_credible_share"]), shares.size, "realizations")
        label = rf"{masses} $M_\odot$: credible in" + f"\n{credible}"
        axes.ecdf(shares, complementary=True, color=colour, label=label)
        original = float(peak["peak_probability_original"])
        axes.plot(original, np.mean(shares >= original), "o", color=colour, clip_on=False)
    axes.plot([], [], "o", color="0.4", label="the original fit's probability")
    axes.axvline(float(summary["peak_credibility"]), color="0.4", linestyle=":", label="credible")
    axes.set(xlabel="posterior probability of a local maximum", xlim=(0, 1), ylim=(0, 1.02))
    axes.set_ylabel("share of realizations above")
    axes.legend(loc="lower left")
    return figure


def _influence(summary: xr.Dataset) -> Figure:
    free = summary.isel(parameter=summary["original_std"].values > 0).load()
    count = free.sizes["parameter"]
    figure = new_figure(7, 1.4 + 0.34 * count)
    axes = figure.subplots()
    for row in range(count):
        parameter = free.isel(parameter=row)
        shifts = (parameter["shift"] / parameter["original_std"]).values
        axes.plot(shifts, np.full(shifts.size, row), "|", color="0.6", markersize=6)
        top = parameter.isel(rank=0)
        shift = float(top["influential_shift"])
        axes.errorbar(
            shift, row, xerr=float(top["influential_shift_error"]), fmt="o", color=RED, markersize=3
        )
        events = str(top["influential_events"].values).split(", ")
        text = ", ".join(events[:2])
        if len(events) > 2:
            text += f" and {len(events) - 2} more"
        axes.annotate(
            plain(f"{int(top['influential_segment'])}: {text or 'no event'}"),
            (1.01, row),
            xycoords=("axes fraction", "data"),
            va="center",
            fontsize=7,
        )
    axes.set_yticks(range(count), [plain(name) for name in free["parameter"].values])
    axes.set(xlabel="shift of the posterior mean without a segment [posterior standard deviations]")
    axes.invert_yaxis()
    return figure
