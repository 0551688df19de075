"""The three kinds of plot of the correlation study: a grid of noise, trends and distributions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.reports.style import COLOURS, new_figure
from experiments.shares import percent_text

#: The paper's catalog sizes, and the style of their lines.
DASHES = {50: "--", 100: "-"}

_ESTIMATE_LABELS = {"rho": r"$\rho_\mathrm{pop}$", "sigma_rho": r"$\sigma_\rho$", "r": r"$r_\rho$"}
_FALSE_POSITIVES = "false positives [%]"
_UNPHYSICAL = "unphysical [%]"
# More catalogs would not visibly change a histogram.
_MOST_SHOWN_CATALOGS = 200_000
_BINS = 120


class Trend(NamedTuple):
    """A line of `plot_trends`: its `label`, a setting's values `x`, and the `summary` at each."""

    label: str
    x: np.ndarray
    summary: xr.Dataset


class Histogram(NamedTuple):
    """A line of `plot_distributions`: its `label`, and the nodes `summary` and `catalogs`."""

    label: str
    summary: xr.Dataset
    catalogs: xr.Dataset


def of_size(summary: xr.Dataset, size: int) -> xr.Dataset:
    """Select the configurations whose catalogs have `size` events."""
    return summary.isel(configuration=summary["catalog_size"] == size)


def plot_noise_grid(summary: xr.Dataset) -> Figure:
    """Plot the estimates and rates against the noise's correlation, for each width and size."""
    figure = new_figure(7, 8.5)
    layout: list = [
        [f"rho {size}" for size in DASHES],
        [f"sigma_rho {size}" for size in DASHES],
        ["false", "false"],
        ["unphysical", "unphysical"],
    ]
    panels = figure.subplot_mosaic(layout, height_ratios=(3, 3, 3, 1.5))
    for size, dashes in DASHES.items():
        for colour, width in zip(COLOURS, np.unique(summary["sigma_pe"]), strict=False):
            part = of_size(summary.isel(configuration=summary["sigma_pe"] == width), size)
            label = rf"$\sigma_\mathrm{{pe}}={width:g}$, $N={size}$"
            trend = Trend(label, part["rho_pe"].values, part)
            for name in ("rho", "sigma_rho"):
                _band(panels[f"{name} {size}"], trend, name, colour)
            _rates(panels["false"], trend, "false_positive_rate", colour, dashes)
            _rates(panels["unphysical"], trend, "unphysical", colour, dashes)
        panels[f"rho {size}"].set_title(f"$N={size}$: median and 90% range")
    for name in ("rho", "sigma_rho"):
        panels[f"{name} 100"].sharey(panels[f"{name} 50"])
        panels[f"{name} 50"].set_ylabel(_ESTIMATE_LABELS[name])
    for axes in panels.values():
        axes.set_xlabel(r"$\rho_\mathrm{pe}$")
    panels["false"].set_ylabel(_FALSE_POSITIVES)
    # Room for the legend, below the lines.
    panels["false"].set_ylim(bottom=panels["false"].get_ylim()[0] - 1.5)
    panels["false"].legend(ncols=3, loc="lower center")
    panels["unphysical"].set_ylabel(_UNPHYSICAL)
    return figure


def plot_trends(trends: Sequence[Trend], x_label: str) -> Figure:
    """Plot the estimates' medians and 90% ranges, and the rates, along one setting."""
    rates = {"false_positive_rate": _FALSE_POSITIVES}
    if any(trend.summary["rho_true"].any() for trend in trends):
        rates = {"false_positive_rate": "truth missed [%]", "detection_rate": "detected [%]"}
    names = ("rho", "sigma_rho", *rates)
    figure = new_figure(5.5, 6 + 1.5 * len(rates))
    heights = [2] * len(names) + [1]
    *panels, unphysical = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    for colour, trend in zip(COLOURS, trends, strict=False):
        for axes, name in zip(panels, names, strict=True):
            if name in rates:
                _rates(axes, trend, name, colour)
                axes.set_ylabel(rates[name])
            else:
                _band(axes, trend, name, colour)
                axes.set_ylabel(_ESTIMATE_LABELS[name])
        _rates(unphysical, trend, "unphysical", colour)
    top = max(unphysical.get_ylim()[1], 1)
    unphysical.set(xlabel=x_label, ylabel=_UNPHYSICAL, ylim=(-0.05, top))
    if len(trends) > 1:
        panels[names.index("false_positive_rate")].legend()
    return figure


def plot_distributions(histograms: Sequence[Histogram]) -> Figure:
    """Plot the distribution of each estimate over the catalogs, with the rates in the legend."""
    figure = new_figure(6.5, 7.5)
    panels = figure.subplots(len(_ESTIMATE_LABELS))
    for axes, (name, x_label) in zip(panels, _ESTIMATE_LABELS.items(), strict=True):
        columns = [each.catalogs[name][:_MOST_SHOWN_CATALOGS].values for each in histograms]
        columns = [column[np.isfinite(column)] for column in columns]
        ends = [np.quantile(column, [0.002, 0.998]) for column in columns if column.size]
        span = (np.min(ends), np.max(ends)) if ends else (0, 1)
        edges = np.histogram_bin_edges([], _BINS, span)
        for colour, column, histogram in zip(COLOURS, columns, histograms, strict=False):
            density = np.histogram(column, edges)[0] / max(column.size, 1) / np.diff(edges)
            axes.stairs(density, edges, color=colour, linewidth=1.2, label=_legend(histogram))
        axes.set(xlabel=x_label, ylabel="density", xlim=(edges[0], edges[-1]))
    panels[-1].axvline(1, color="0.4", linestyle=":")
    panels[-1].legend(loc="upper right", fontsize=6)
    return figure


def _legend(histogram: Histogram) -> str:
    summary = histogram.summary

    def share(name: str) -> str:
        text = percent_text(float(summary[name]), float(summary[f"{name}_error"]))
        return text.replace("+-", r"$\pm$")

    rate = "detection_rate" if summary["rho_true"] else "false_positive_rate"
    text = f"{share(rate)} {'detected' if summary['rho_true'] else 'false'}"
    if f"exact_{rate}" in summary:
        text += f" (exact: {share(f'exact_{rate}')})"
    text += f",\n{share('unphysical')} unphysical"
    return f"{histogram.label}: {text}" if histogram.label else text


def _band(axes: Axes, trend: Trend, name: str, colour: str) -> None:
    low, median, high = trend.summary[name].transpose("quantile", ...).values
    axes.fill_between(trend.x, low, high, color=colour, alpha=0.2, linewidth=0)
    axes.plot(trend.x, median, ".-", color=colour)


def _rates(axes: Axes, trend: Trend, name: str, colour: str, dashes: str = "-") -> None:
    """Plot a rate with its errors, and that of the exact posterior if the run has it."""
    summary = trend.summary
    axes.errorbar(
        trend.x,
        100 * summary[name],
        100 * summary[f"{name}_error"],
        color=colour,
        linestyle=dashes,
        marker=".",
        label=trend.label,
    )
    if (exact := f"exact_{name}") not in summary:
        return
    axes.errorbar(
        trend.x,
        100 * summary[exact],
        100 * summary[f"{exact}_error"],
        color=colour,
        linestyle=dashes,
        linewidth=0.6,
        marker="o",
        markersize=4,
        fillstyle="none",
    )
    axes.set_title("dots: Gaussian approximation; circles: exact posterior", fontsize=8)
