"""Figures 1 to 4 of arXiv:2606.21076, and their like for a user's own configurations."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from experiments.correlation.configuration import Configuration
from experiments.reports.cells import ResultCell, SweptValues
from experiments.reports.style import COLOURS, Drawing, Options, caption, plain
from experiments.shares import percent_text, share_error
from experiments.studies.correlation.plots import (
    DASHES,
    Histogram,
    Trend,
    of_size,
    plot_distributions,
    plot_noise_grid,
    plot_trends,
)


def draw(cells: Sequence[ResultCell], options: Options) -> Iterator[Drawing]:
    """Draw the paper's figures for each cell that holds them, and compare the single cases."""
    singles = []
    for cell in cells:
        if "configuration" not in cell.tree["summary"].dims:
            singles.append(cell)
            continue
        for name, title, figure in _paper_figures(cell):
            caption(figure, title, cell.without(), ())
            yield Drawing(name, figure, cell.without())
    if 0 < len(singles) <= len(COLOURS):
        histograms = [
            Histogram(_label(cell.without()), _summary(cell), cell.tree["catalogs"].to_dataset())
            for cell in singles
        ]
        figure = plot_distributions(histograms)
        caption(figure, "Estimates over catalogs", (), ())
        yield Drawing("distributions", figure)
    if len(singles) > 1:
        for key in singles[0].labels:
            if trends := _trends_along(singles, key):
                yield Drawing("sweep", plot_trends(trends, plain(key)), (("along", key),))


def _label(labels: SweptValues) -> str:
    return plain(", ".join(f"{key.removeprefix('correlation.')}={value}" for key, value in labels))


def _summary(cell: ResultCell) -> xr.Dataset:
    """Load a cell's summary, and add the share of its catalogs that are `unphysical`."""
    summary = cell.tree["summary"].to_dataset().load()
    share = (summary["nonpositive_variance"] + summary["rho_beyond_one"]) / summary["catalogs"]
    error = share.copy(data=share_error(share, summary["catalogs"]))
    return summary.assign(unphysical=share, unphysical_error=error)


def _trends_along(cells: Sequence[ResultCell], key: str) -> list[Trend]:
    """Make a line for each combination of the other keys, if `key` is a number and they are few."""
    groups = defaultdict(list)
    for cell in cells:
        try:
            value = float(cell.labels[key])
        except ValueError:
            return []
        groups[cell.without(key)].append((value, _summary(cell)))
    if len(groups) > len(COLOURS):
        return []
    trends = []
    for labels, points in groups.items():
        x, summaries = zip(*sorted(points, key=itemgetter(0)), strict=True)
        trends.append(Trend(_label(labels), np.array(x), xr.concat(summaries, "x")))
    return trends


def _paper_figures(cell: ResultCell) -> Iterator[tuple[str, str, Figure]]:
    """Yield the name, the title and the figure of each of the four."""
    summary = _summary(cell)
    catalogs = cell.tree["catalogs"].to_dataset()
    default = Configuration()
    gaussian = summary["population"] == "gaussian"
    fixed_phi = summary["phi_width"] == 0
    unbiased = fixed_phi & (summary["phi"] == 0)
    usual_noise = (summary["sigma_pe"] == default.sigma_pe) & (summary["rho_pe"] == default.rho_pe)
    usual_size = summary["catalog_size"] == default.catalog_size

    def distributions(chosen: xr.DataArray, baseline: str) -> Figure:
        histograms = []
        for label in summary["configuration"].values[usual_noise & usual_size & chosen]:
            # The first three words of a label give the size and the noise, which all share.
            words = " ".join(label.split()[3:]).replace("_", " ") or baseline
            words = words.replace("phi=N", "phi~N").replace("phi=|", "phi~|")
            own = {"configuration": label}
            histograms.append(Histogram(words, summary.sel(own), catalogs.sel(own)))
        return plot_distributions(histograms)

    figure = plot_noise_grid(summary.isel(configuration=gaussian & unbiased))
    yield "noise", "Without mismodelling", figure

    figure = _fixed_bias(summary.isel(configuration=usual_noise & gaussian & fixed_phi))
    yield "fixed_bias", "With one bias for all events", figure

    size = f"$N={default.catalog_size}$"
    figure = distributions(gaussian & (~fixed_phi | summary["phi"].isin([0, 0.5])), "phi=0")
    yield "random_bias", f"With a bias that varies, {size}", figure

    figure = distributions(unbiased, "gaussian")
    yield "populations", f"With a population that is not Gaussian, {size}", figure


def _fixed_bias(summary: xr.Dataset) -> Figure:
    """Plot the trends along phi, with the share of significantly biased events on the top axis."""
    parts = {size: of_size(summary, size) for size in DASHES}
    trends = [Trend(f"$N={size}$", part["phi"].values, part) for size, part in parts.items()]
    figure = plot_trends(trends, r"$\varphi$")
    first = trends[0].summary
    shares = first["significant_bias_fraction"].values
    errors = share_error(shares, first["catalogs"] * first["catalog_size"])
    ticks = [
        percent_text(share, error).replace(" +- ", "\n$\\pm$") if share else "0"
        for share, error in zip(shares, errors, strict=True)
    ]
    top = figure.axes[0].secondary_xaxis("top")
    top.set_xticks(trends[0].x, ticks, fontsize=6, rotation=90)
    top.set_xlabel("events with a significant bias")
    return figure
