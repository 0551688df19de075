"""A fit's marginal posteriors and population curves, with a sweep's cells laid over each other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure

from experiments.reports.caveats import caveats
from experiments.reports.cells import ResultCell
from experiments.reports.panels import (
    CURVE_PANELS,
    axis_label,
    frame_curve,
    free_parameters,
    panel_grid,
)
from experiments.reports.style import BLUE, COLOURS, RED, Drawing, Options, caption, plain

_BINS = 30


def draw(cells: Sequence[ResultCell], options: Options) -> Iterator[Drawing]:
    """Two figures for every few cells of one model, and a predictive check of each cell."""
    by_model, checks = defaultdict(list), []
    for cell in cells:
        if cell.tree["posterior"].to_dataset().sizes.keys() == {"chain", "draw"}:
            by_model[cell.labels.get("model")].append(cell)
    for own in by_model.values():
        for start in range(0, len(own), len(COLOURS)):
            group = own[start : start + len(COLOURS)]
            common = tuple(
                pair for pair in group[0].without() if all(pair in c.without() for c in group)
            )
            names = [
                plain(", ".join(f"{k}={v}" for k, v in c.without(*dict(common)))) for c in group
            ]
            notes = caveats(*group)
            figures = {"posterior": (_marginals(group, names), "Marginal posteriors")}
            if all("curves" in cell.tree.children for cell in group):
                figures["population"] = _curves(group, names), "The population: median and 90% band"
            for cell in (cell for cell in group if "predictive" in cell.tree.children):
                title = "Predictive check: observed and predicted catalogs, 90% bands"
                caption(check := _predictive(cell), title, cell.without(), caveats(cell))
                checks.append(Drawing("predictive", check, cell.without()))
            for name, (figure, title) in figures.items():
                if len(group) > 1:
                    figure.axes[0].legend(fontsize=6)
                caption(figure, title, common, notes)
                yield Drawing(name, figure, common)
    yield from checks


def _marginals(cells: Sequence[ResultCell], labels: Sequence[str]) -> Figure:
    posteriors = [cell.tree["posterior"].to_dataset().load() for cell in cells]
    names = sorted({name for posterior in posteriors for name in free_parameters(posterior)})
    figure, panels = panel_grid(len(names), 4, 2, 1.5)
    for axes, name in zip(panels, names, strict=True):
        ends = np.quantile(
            np.concatenate([p[name].values.ravel() for p in posteriors]), [1e-3, 1 - 1e-3]
        )
        for posterior, label, colour in zip(posteriors, labels, COLOURS, strict=False):
            counts, edges = np.histogram(posterior[name], _BINS, ends.tolist())
            axes.stairs(
                counts / posterior[name].size, edges, color=colour, linewidth=1.2, label=label
            )
        axes.set(xlabel=axis_label(posteriors[0][name]), yticks=[])
        axes.locator_params(axis="x", nbins=4)
    return figure


def _curves(cells: Sequence[ResultCell], labels: Sequence[str]) -> Figure:
    curves = [cell.tree["curves"].to_dataset().load() for cell in cells]
    names = [name for name in CURVE_PANELS if name in curves[0]]
    figure, panels = panel_grid(len(names), 2, 4, 2.7)
    for axes, name in zip(panels, names, strict=True):
        for own, label, colour in zip(curves, labels, COLOURS, strict=False):
            x, (low, median, high) = own[own[name].dims[-1]].values, own[name].values
            axes.fill_between(x, low, high, color=colour, alpha=0.25, linewidth=0)
            axes.plot(x, median, color=colour, label=label)
        frame_curve(axes, name, x, high, max(float(own[name].max()) for own in curves))
    return figure


def _predictive(cell: ResultCell) -> Figure:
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
