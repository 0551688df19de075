"""A fit's marginal posteriors and population curves, with a sweep's cells laid over each other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.labels import DRAW_DIMS, is_one_fit
from experiments.reports.caveats import caveats
from experiments.reports.cells import ResultCell
from experiments.reports.panels import CURVE_PANELS, axis_label, frame_curve, panel_grid
from experiments.reports.style import BLUE, COLOURS, RED, Drawing, Options, caption, plain
from experiments.studies.fit.map_figures import rate_map

_BINS = 30
# A histogram leaves out this share of the draws at each end, so that no outlier sets its range.
_TAIL = 1e-3


class _Overlay(NamedTuple):
    """One cell's node, with its entry in the legend."""

    node: xr.Dataset
    label: str
    colour: str


def draw(cells: Sequence[ResultCell], options: Options) -> Iterator[Drawing]:
    """Draw two figures for every few cells of one model, and a predictive check of each cell."""
    by_model = defaultdict(list)
    for cell in cells:
        if is_one_fit(cell.tree):
            by_model[cell.labels.get("model")].append(cell)
    for own in by_model.values():
        for start in range(0, len(own), len(COLOURS)):
            yield from _overlaid(own[start : start + len(COLOURS)])
    for own in by_model.values():
        for cell in own:
            if "maps" in cell.tree.children:
                figure = rate_map(cell.tree["maps"].to_dataset())
                title = "The merger rate in each bin; grey where no injection was found"
                caption(figure, title, cell.without(), caveats(cell))
                yield Drawing("map", figure, cell.without())
            if "predictive" in cell.tree.children:
                figure = _predictive(cell)
                title = "Predictive check: observed and predicted catalogs, 90% bands"
                caption(figure, title, cell.without(), caveats(cell))
                yield Drawing("predictive", figure, cell.without())


def _overlaid(cells: Sequence[ResultCell]) -> Iterator[Drawing]:
    """Draw the figures that several cells share. The legend has the labels in which they differ."""
    common = tuple(
        pair for pair in cells[0].without() if all(pair in cell.without() for cell in cells)
    )

    def overlays(node: str) -> list[_Overlay]:
        found = []
        for cell, colour in zip(cells, COLOURS, strict=False):
            label = ", ".join(f"{key}={value}" for key, value in cell.without(*dict(common)))
            found.append(_Overlay(cell.tree[node].to_dataset().load(), plain(label), colour))
        return found

    figures = [("posterior", "Marginal posteriors", _marginals(overlays("posterior")))]
    if all("curves" in cell.tree.children for cell in cells):
        title = "The population: median and 90% band"
        figures.append(("population", title, _curves(overlays("curves"))))
    notes = caveats(*cells)
    for name, title, figure in figures:
        if len(cells) > 1:
            figure.axes[0].legend(fontsize=6)
        caption(figure, title, common, notes)
        yield Drawing(name, figure, common)


def _marginals(posteriors: Sequence[_Overlay]) -> Figure:
    free = {
        str(name)
        for posterior in posteriors
        for name, draws in posterior.node.items()
        if (draws.max(DRAW_DIMS) > draws.min(DRAW_DIMS)).any()
    }
    figure, panels = panel_grid(len(free), 4, 2, 1.5)
    for axes, name in zip(panels, sorted(free), strict=True):
        having = [posterior for posterior in posteriors if name in posterior.node]
        if having[0].node[name].dims == DRAW_DIMS:
            _histograms(axes, name, having)
        else:
            _elements(axes, name, having)
    return figure


def _histograms(axes: Axes, name: str, posteriors: Sequence[_Overlay]) -> None:
    pooled = np.concatenate([posterior.node[name].values.ravel() for posterior in posteriors])
    low, high = np.quantile(pooled, [_TAIL, 1 - _TAIL])
    for node, label, colour in posteriors:
        counts, edges = np.histogram(node[name], _BINS, (low, high))
        axes.stairs(counts / node[name].size, edges, color=colour, linewidth=1.2, label=label)
    axes.set(xlabel=axis_label(posteriors[0].node[name]), yticks=[])
    axes.locator_params(axis="x", nbins=4)


def _elements(axes: Axes, name: str, posteriors: Sequence[_Overlay]) -> None:
    """Show the median and 90% interval of each element of an array, in row-major order."""
    for node, label, colour in posteriors:
        low, median, high = np.quantile(node[name].values, [0.05, 0.5, 0.95], axis=(0, 1))
        edges = np.arange(median.size + 1) - 0.5
        axes.stairs(high.ravel(), edges, baseline=low.ravel(), fill=True, color=colour, alpha=0.25)
        axes.stairs(median.ravel(), edges, baseline=None, color=colour, label=label)
    array = posteriors[0].node[name]
    axes.set(xlabel=plain(", ".join(map(str, array.dims[2:]))), ylabel=axis_label(array))
    axes.locator_params(axis="x", nbins=4, integer=True)


def _curves(curves: Sequence[_Overlay]) -> Figure:
    names = [name for name in CURVE_PANELS if all(name in each.node for each in curves)]
    figure, panels = panel_grid(len(names), 2, 4, 2.7)
    for axes, name in zip(panels, names, strict=True):
        for node, label, colour in curves:
            x = node[node[name].dims[-1]].values
            low, median, high = node[name].values
            axes.fill_between(x, low, high, color=colour, alpha=0.25, linewidth=0)
            axes.plot(x, median, color=colour, label=label)
        frame_curve(axes, name, x, high, max(float(each.node[name].max()) for each in curves))
    return figure


def _predictive(cell: ResultCell) -> Figure:
    """Compare the cumulative distributions of the observed and the predicted catalogs."""
    node = cell.tree["predictive"].to_dataset().load()
    names = sorted(str(n).removeprefix("informed_") for n in node if "informed_" in str(n))
    figure, panels = panel_grid(len(names), 4, 2.1, 1.9)
    shares = (np.arange(node.sizes["event"]) + 0.5) / node.sizes["event"]
    for axes, name in zip(panels, names, strict=True):
        for kind, label, colour in (
            ("predicted", "predicted", BLUE),
            ("informed", "observed", RED),
        ):
            low, high = np.quantile(np.sort(node[f"{kind}_{name}"].values), [0.05, 0.95], axis=0)
            axes.fill_betweenx(
                shares, low, high, color=colour, alpha=0.35, linewidth=0, label=label
            )
        axes.set(xlabel=axis_label(node[f"informed_{name}"].rename(name)), ylim=(0, 1))
    panels[0].set_ylabel("share of events below")
    panels[0].legend(fontsize=7)
    return figure
