"""Figures 1 to 4 of arXiv:2606.21076, and their like for a user's own configurations."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.correlation.tables import percent_text, share_error
from experiments.reports.cells import ResultCell
from experiments.reports.style import COLOURS, Drawing, Options, caption, new_figure, plain

_AXES = {"rho": r"$\rho_\mathrm{pop}$", "sigma_rho": r"$\sigma_\rho$", "r": r"$r_\rho$"}
_FALSE_POSITIVES, _UNPHYSICAL = "false positives [%]", "unphysical [%]"
_DASHES = {50: "--", 100: "-"}
_MOST_SHOWN_CATALOGS, _BINS = 200_000, 120


def draw(cells: Sequence[ResultCell], options: Options) -> Iterator[Drawing]:
    """The paper's figures for each cell that holds them, and a comparison of the other cells."""
    singles = [cell for cell in cells if "configuration" not in cell.tree["summary"].dims]
    for cell in cells:
        if "configuration" in cell.tree["summary"].dims:
            for name, title, figure in _paper(cell):
                caption(figure, title, cell.without(), ())
                yield Drawing(name, figure, cell.without())
    if 0 < len(singles) <= len(COLOURS):
        curves = [(_words(cell.without()), *_nodes(cell)) for cell in singles]
        caption(figure := _distributions(curves), "Estimates over catalogs", (), ())
        yield Drawing("distributions", figure)
    for key in singles[0].labels if len(singles) > 1 else ():
        if figure_of_key := _sweep(singles, key):
            yield Drawing("sweep", figure_of_key, (("along", key),))


def _words(labels: Sequence[tuple[str, str]]) -> str:
    return plain(", ".join(f"{key.removeprefix('correlation.')}={value}" for key, value in labels))


def _nodes(cell: ResultCell) -> tuple[xr.Dataset, xr.Dataset]:
    summary = _with_unphysical(cell.tree["summary"].to_dataset().load())
    return summary, cell.tree["catalogs"].to_dataset()


def _paper(cell: ResultCell) -> Iterator[tuple[str, str, Figure]]:
    summary, catalogs = _nodes(cell)
    gaussian, steady = summary["population"] == "gaussian", summary["phi_width"] == 0
    unbiased = steady & (summary["phi"] == 0)
    precise = (summary["sigma_pe"] == 0.1) & (summary["rho_pe"] == 0.9)
    yield (
        "noise",
        "Without mismodelling",
        _noise_grid(summary.isel(configuration=gaussian & unbiased)),
    )

    fixed = summary.isel(configuration=precise & gaussian & steady)
    sizes = [(f"$N={size}$", _sized(fixed, size)) for size in _DASHES]
    figure = _trends([(label, part["phi"].values, part) for label, part in sizes], r"$\varphi$")
    part = sizes[0][1]
    biased = part["significant_bias_fraction"]
    errors = share_error(biased, part["catalogs"] * part["catalog_size"])
    shares = [
        percent_text(share, error).replace(" +- ", "\n$\\pm$") if share else "0"
        for share, error in zip(biased.values, errors.values, strict=True)
    ]
    top = figure.axes[0].secondary_xaxis("top")
    top.set_xticks(part["phi"].values, shares, fontsize=6, rotation=90)
    top.set_xlabel("events with a significant bias")
    yield "fixed_bias", "With one bias for all events", figure

    base = precise & (summary["catalog_size"] == 50)
    for name, title, chosen, plain_case in (
        (
            "random_bias",
            "With a bias that varies",
            gaussian & (~steady | summary["phi"].isin([0, 0.5])),
            "phi=0",
        ),
        ("populations", "With a population that is not Gaussian", unbiased, "gaussian"),
    ):
        curves = []
        for label in summary["configuration"].values[base & chosen]:
            words = " ".join(label.split()[3:]).replace("_", " ") or plain_case
            words = words.replace("phi=N", "phi~N").replace("phi=|", "phi~|")
            curves.append(
                (words, summary.sel(configuration=label), catalogs.sel(configuration=label))
            )
        yield name, f"{title}, $N=50$", _distributions(curves)


def _sized(summary: xr.Dataset, size: int) -> xr.Dataset:
    return summary.isel(configuration=summary["catalog_size"] == size)


def _with_unphysical(summary: xr.Dataset) -> xr.Dataset:
    share = (summary["nonpositive_variance"] + summary["rho_beyond_one"]) / summary["catalogs"]
    return summary.assign(
        unphysical=share, unphysical_error=share_error(share, summary["catalogs"])
    )


def _band(axes: Axes, x: np.ndarray, quantiles: xr.DataArray, colour: str) -> None:
    low, median, high = quantiles.transpose("quantile", ...).values
    axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
    axes.plot(x, median, ".-", color=colour)


def _rates(axes: Axes, x: np.ndarray, summary: xr.Dataset, name: str, **style: Any) -> None:
    axes.errorbar(x, 100 * summary[name], 100 * summary[f"{name}_error"], marker=".", **style)
    # Runs of release 0.1.0 have no exact rates.
    if (exact := f"exact_{name}") in summary:
        axes.errorbar(
            x,
            100 * summary[exact],
            100 * summary[f"{exact}_error"],
            color=style["color"],
            linestyle=style.get("linestyle", "-"),
            linewidth=0.6,
            marker="o",
            markersize=4,
            fillstyle="none",
        )
        axes.set_title("dots: Gaussian approximation; circles: exact posterior", fontsize=8)


def _share_words(summary: xr.Dataset, name: str) -> str:
    text = percent_text(float(summary[name]), float(summary[f"{name}_error"]))
    return text.replace("+-", r"$\pm$")


def _noise_grid(summary: xr.Dataset) -> Figure:
    figure = new_figure(7, 8.5)
    layout: Any = [[f"{name} {size}" for size in _DASHES] for name in ("rho", "sigma_rho")]
    panels = figure.subplot_mosaic(
        [*layout, ["false"] * 2, ["odd"] * 2], height_ratios=(3, 3, 3, 1.5)
    )
    for size, dashes in _DASHES.items():
        for colour, width in zip(COLOURS, np.unique(summary["sigma_pe"]), strict=False):
            part = _sized(summary.isel(configuration=summary["sigma_pe"] == width), size)
            x = part["rho_pe"].values
            style: dict[str, Any] = {"color": colour, "linestyle": dashes}
            for name in ("rho", "sigma_rho"):
                _band(panels[f"{name} {size}"], x, part[name], colour)
            label = rf"$\sigma_\mathrm{{pe}}={width:g}$, $N={size}$"
            _rates(panels["false"], x, part, "false_positive_rate", label=label, **style)
            _rates(panels["odd"], x, part, "unphysical", **style)
        panels[f"rho {size}"].set_title(f"$N={size}$: median and 90% range")
    for name in ("rho", "sigma_rho"):
        panels[f"{name} 100"].sharey(panels[f"{name} 50"])
        panels[f"{name} 50"].set_ylabel(_AXES[name])
    for axes in panels.values():
        axes.set_xlabel(r"$\rho_\mathrm{pe}$")
    panels["false"].set_ylabel(_FALSE_POSITIVES)
    # Room for the legend, below the lines.
    panels["false"].set_ylim(bottom=panels["false"].get_ylim()[0] - 1.5)
    panels["false"].legend(ncols=3, loc="lower center")
    panels["odd"].set_ylabel(_UNPHYSICAL)
    return figure


def _trends(lines: Sequence[tuple[str, np.ndarray, xr.Dataset]], x_label: str) -> Figure:
    """The estimates' medians and 90% ranges, and the rates, along one setting."""
    rates = {"false_positive_rate": _FALSE_POSITIVES}
    if any(summary["rho_true"].any() for *_, summary in lines):
        rates = {"false_positive_rate": "truth missed [%]", "detection_rate": "detected [%]"}
    figure = new_figure(5.5, 6 + 1.5 * len(rates))
    *panels, odd = figure.subplots(
        3 + len(rates), sharex=True, height_ratios=[2] * (2 + len(rates)) + [1]
    )
    for colour, (label, x, summary) in zip(COLOURS, lines, strict=False):
        for axes, name in zip(panels, ("rho", "sigma_rho", *rates), strict=True):
            if name in rates:
                _rates(axes, x, summary, name, color=colour, label=label)
            else:
                _band(axes, x, summary[name], colour)
            axes.set_ylabel((_AXES | rates)[name])
        _rates(odd, x, summary, "unphysical", color=colour)
    odd.set(xlabel=x_label, ylabel=_UNPHYSICAL, ylim=(-0.05, max(odd.get_ylim()[1], 1)))
    if len(lines) > 1:
        panels[2].legend()
    return figure


def _sweep(cells: Sequence[ResultCell], key: str) -> Figure | None:
    """The trends along a swept number, if the other keys give few enough lines."""
    groups, lines = defaultdict(list), []
    for cell in cells:
        try:
            groups[cell.without(key)].append((float(cell.labels[key]), _nodes(cell)[0]))
        except ValueError:
            return None
    if len(groups) > len(COLOURS):
        return None
    for labels, points in groups.items():
        x, summaries = zip(*sorted(points, key=lambda point: point[0]), strict=True)
        lines.append((_words(labels), np.array(x), xr.concat(summaries, "x")))
    return _trends(lines, plain(key))


def _distributions(curves: Sequence[tuple[str, xr.Dataset, xr.Dataset]]) -> Figure:
    figure = new_figure(6.5, 7.5)
    for axes, (name, x_label) in zip(figure.subplots(3), _AXES.items(), strict=True):
        columns = [catalogs[name][:_MOST_SHOWN_CATALOGS].values for *_, catalogs in curves]
        columns = [column[np.isfinite(column)] for column in columns]
        ends = [np.quantile(column, [0.002, 0.998]) for column in columns if column.size] or [
            np.array([0, 1])
        ]
        edges = np.histogram_bin_edges([], _BINS, (np.min(ends), np.max(ends)))
        for colour, column, (words, summary, _) in zip(COLOURS, columns, curves, strict=False):
            density = np.histogram(column, edges)[0] / max(column.size, 1) / np.diff(edges)
            verdict = "detected" if summary["rho_true"] else "false"
            rate = "detection_rate" if summary["rho_true"] else "false_positive_rate"
            label = f"{_share_words(summary, rate)} {verdict}"
            if f"exact_{rate}" in summary:
                label += f" (exact: {_share_words(summary, f'exact_{rate}')})"
            label += f",\n{_share_words(summary, 'unphysical')} unphysical"
            label = f"{words}: {label}" if words else label
            axes.stairs(density, edges, color=colour, linewidth=1.2, label=label)
        axes.set(xlabel=x_label, ylabel="density", xlim=(edges[0], edges[-1]))
    axes.axvline(1, color="0.4", linestyle=":")
    axes.legend(loc="upper right", fontsize=6)
    return figure
