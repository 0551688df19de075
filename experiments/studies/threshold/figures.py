"""Figures 1 to 14 of arXiv:2510.06220."""

from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.labels import pooled_chains
from experiments.reports.caveats import caveats
from experiments.reports.cells import ResultCell
from experiments.reports.panels import (
    CURVE_PANELS,
    axis_label,
    credible_regions,
    frame_curve,
    free_parameters,
    intervals,
    panel_grid,
)
from experiments.reports.style import (
    BLUE,
    ORANGE,
    RED,
    Drawing,
    Options,
    caption,
    new_figure,
    plain,
)

_MOST_HIGHLIGHTED = 7
_TITLES = {
    "rate_redshift": "The merger rate",
    "density_mass_1": "Primary masses",
    "density_mass_ratio": "Mass ratios",
    "density_spin": "Spin magnitudes",
    "density_tilt": "Spin tilts",
    "density_chi_eff": "Effective spins",
    "density_chi_p": "Precessing spins",
}
_TRUTH: dict[str, Any] = {"color": "black", "linestyle": ":"}
_VARIANCE = r"$\mathcal{V}$"
_RATIO = r"$\mathcal{V}_\mathrm{PE}/\mathcal{V}_\mathrm{det}$"
_INTERVALS = "50, 90 and 99% intervals"


def draw(cells: Sequence[ResultCell], options: Options) -> Iterator[Drawing]:
    """Every figure of each cell."""
    for cell in cells:
        notes = caveats(cell)
        for name, title, figure in _Painter(cell.tree).figures():
            caption(figure, title, cell.without(), notes)
            yield Drawing(name, figure, cell.without())


class _Painter:
    """One cell's nodes, and a colour for each threshold."""

    def __init__(self, tree: xr.DataTree) -> None:
        self.nodes = {n.relative_to(tree): n.to_dataset().load() for n in tree.subtree}
        self.summary = self.nodes["summary"]
        self.dim = str(self.summary["acceptable"].dims[0])
        self.values = self.summary[self.dim].values
        self.statistic = self.dim.removesuffix("_threshold").upper()
        sampled = np.flatnonzero(np.isfinite(self.summary["variance"].values[:, 0]))
        picks = np.unique(np.geomspace(1, sampled.size, _MOST_HIGHLIGHTED).round().astype(int)) - 1
        self.shown = sampled if sampled.size <= _MOST_HIGHLIGHTED else sampled[picks]
        shades = np.interp(
            range(self.values.size), self.shown, np.linspace(0, 0.85, self.shown.size)
        )
        self.colours = matplotlib.colormaps["plasma"](shades)

    def figures(self) -> Iterator[tuple[str, str, Figure]]:
        for name, title in _TITLES.items():
            if name in self.nodes["curves"]:
                yield name.partition("_")[2], f"{title}: 90% bands by threshold", self._curve(name)
        yield "variance", "Fractions and the variance of ln L: 90% regions", self._variance()
        yield "injections", "Injections needed to bound the selection variance", self._injections()
        yield "hyperparameters", f"Hyperparameters: {_INTERVALS}", self._hyperparameters()
        if "subsets/posterior" in self.nodes:
            size = self.nodes["subsets/posterior"].attrs["subset_size"]
            yield "subsets", f"Disjoint catalogs of {size} events: {_INTERVALS}", self._subsets()
        yield (
            "variance_split",
            f"Variance from samples and from injections: {_INTERVALS}",
            self._split(),
        )
        yield "error", "Information lost to Monte Carlo error", self._error()

    def _label(self, row: int | np.integer) -> str:
        count = int(self.summary["event_count"][row])
        sign = ">" if self.statistic == "SNR" else "<"
        return f"{self.statistic} {sign} {self.values[row]:g}: {count} events"

    def _along_thresholds(self, axes: Axes) -> None:
        units = r" [yr$^{-1}$]" if self.statistic == "FAR" else ""
        axes.set_xlabel(f"{self.statistic} threshold{units}")
        if self.statistic == "FAR":
            axes.set_xscale("log")
        elif self.values.size <= _MOST_HIGHLIGHTED:
            axes.set_xticks(self.values, [f"{value:g}" for value in self.values])
        axes.margins(x=0.1)

    def _curve(self, name: str) -> Figure:
        curves = self.nodes["curves"]
        ranges = self.nodes["fractions"]["source_range"].values
        column = str(curves[name].dims[-1])
        own = [label for label in ranges if label.split()[2] == column]
        x = curves[column].values
        figure = new_figure(7, 7.4 if own else 5.4)
        ratios = (3, 1.4, 2)[: 2 + bool(own)]
        grid = figure.add_gridspec(len(ratios), max(len(own), 1), height_ratios=ratios)
        bands = figure.add_subplot(grid[0, :])
        widths = figure.add_subplot(grid[1, :], sharex=bands)
        zetas = curves[f"zeta_{name.partition('_')[2]}"].values
        for row in self.shown:
            low, _, high = curves[name].values[row]
            bands.plot(x, low, color=self.colours[row], label=self._label(row))
            bands.plot(x, high, color=self.colours[row])
            widths.plot(x, zetas[row], color=self.colours[row])
        if f"{name}_true" in curves:
            bands.plot(x, curves[f"{name}_true"], label="truth", **_TRUTH)
        highest = curves[name].values[self.shown, -1].max(axis=0)
        frame_curve(
            bands, name, x, highest, highest.max() * (1 if CURVE_PANELS[name].decades else 1.3)
        )
        if f"{name}_prior" in curves:
            prior = curves[f"{name}_prior"].values
            bands.fill_between(x, prior[0], prior[-1], color="0.88", linewidth=0, label="prior")
        figure.legend(loc="outside right center")
        typical = self.summary[f"zeta_{name.partition('_')[2]}"].values[self.shown]
        widths.axhline(1, color="0.5", linestyle="--", linewidth=0.8)
        widths.set(xlabel=bands.get_xlabel(), ylabel=r"relative width $\zeta$")
        widths.set_ylim(0, 2.2 * np.max(np.nan_to_num(typical, nan=1)))
        bands.set_xlabel("")
        bands.tick_params(labelbottom=False)
        for index, label in enumerate(own):
            self._fraction(figure.add_subplot(grid[2, index]), label)
        return figure

    def _fraction(self, axes: Axes, label: str) -> None:
        own = self.nodes["fractions"].sel(source_range=label)
        draws = own["fraction"].values[self.shown]
        zetas = self.summary["zeta_fraction"].sel(source_range=label)
        positions = np.arange(self.shown.size)
        intervals(axes, positions, draws, self.colours[self.shown])
        axes.set(
            xlim=(-0.6, positions[-1] + 0.6),
            ylim=axes.get_ylim(),
            xlabel=rf"{self.statistic} threshold; $\zeta$",
        )
        axes.axhspan(*np.quantile(own["fraction_prior"], [0.05, 0.95]), color="0.88", zorder=0)
        if "fraction_true" in own:
            axes.axhline(float(own["fraction_true"]), **_TRUTH)
        ticks = [f"{self.values[row]:g}\n{float(zetas[row]):.1f}" for row in self.shown]
        axes.set_xticks(positions, ticks, fontsize=min(7, 36 / positions.size))
        axes.set_ylabel(plain(f"share with {label}"), fontsize=8)

    def _variance(self) -> Figure:
        fractions = self.nodes["fractions"]
        variances = pooled_chains(self.nodes["sample_stats"]["variance"])
        labels = fractions["source_range"].values
        logs = np.log10(variances)
        figure, (*panels, marginal) = panel_grid(labels.size + 1, 3, 2.7, 2.4)
        for row in self.shown:
            colour = self.colours[row]
            for axes, x in zip(panels, fractions["fraction"].values[row], strict=True):
                if np.ptp(x) and np.ptp(logs[row]):
                    edges = [
                        np.linspace(v.min() - np.ptp(v) / 5, v.max() + np.ptp(v) / 5, 40)
                        for v in (x, logs[row])
                    ]
                    along, up, counts, levels = credible_regions(
                        x, logs[row], edges, None, [0.9], 1.2
                    )
                    axes.contour(along, 10**up, counts, levels, colors=[colour])
            counts, bins = np.histogram(logs[row], 25)
            marginal.stairs(
                counts / counts.max(),
                10**bins,
                orientation="horizontal",
                color=colour,
                linewidth=1.2,
                label=self._label(row),
            )
        ends = np.nanquantile(variances, [0, 0.999]) * [0.8, 1.25]
        for axes, label in zip([*panels, marginal], [*labels, None], strict=True):
            axes.set(yscale="log", ylim=ends, ylabel=_VARIANCE)
            axes.locator_params(axis="x", nbins=4)
            if label:
                axes.set_xlabel(plain(f"share with {label}"))
            if label and "fraction_true" in fractions:
                axes.axvline(float(fractions["fraction_true"].sel(source_range=label)), **_TRUTH)
        marginal.set(xlabel="posterior density", xticks=[], xlim=(0, 3))
        marginal.legend(fontsize=6, handlelength=1)
        return figure

    def _injections(self) -> Figure:
        figure, (axes,) = panel_grid(1, 1, 6, 3.6)
        for colour, limit in zip(
            (BLUE, ORANGE), self.summary["variance_limit"].values, strict=True
        ):
            own = self.summary.sel(variance_limit=limit)
            needed = own["min_injections"].values
            beyond = own["min_injections_extrapolated"].values.astype(bool)
            label = rf"$V={limit:g}$: power {float(own['min_injections_exponent']):.2f}"
            axes.plot(self.values, own["min_injections_fit"], color=colour, label=label)
            axes.scatter(
                self.values,
                needed,
                20,
                np.where(beyond, "white", colour),
                edgecolors=colour,
                zorder=3,
            )
        axes.axhline(float(self.summary["total_generated"]), color="black", label="injections made")
        axes.plot([], [], "o", color="0.4", markerfacecolor="white", label="extrapolated")
        axes.set(yscale="log", ylabel="injections needed")
        self._along_thresholds(axes)
        days = float(own["search_cost"][0]) / needed[0]
        cost = axes.secondary_yaxis("right", functions=(lambda n: n * days, lambda d: d / days))
        cost.set_ylabel("CPU-days to search them")
        axes.tick_params(which="both", right=False)
        axes.legend()
        return figure

    def _with_truth(self, axes: Axes, variable: xr.DataArray) -> None:
        axes.set_ylabel(axis_label(variable))
        if "true_value" in self.summary:
            axes.axhline(float(self.summary["true_value"].sel(parameter=variable.name)), **_TRUTH)

    def _hyperparameters(self) -> Figure:
        names = free_parameters(posterior := self.nodes["posterior"])
        figure, panels = panel_grid(len(names), 3, 2.8, 1.7)
        for axes, name in zip(panels, names, strict=True):
            width = min(6, 100 / self.values.size)
            intervals(axes, self.values, pooled_chains(posterior[name]), self.colours, width)
            self._with_truth(axes, posterior[name])
            self._along_thresholds(axes)
        return figure

    def _subsets(self) -> Figure:
        names = free_parameters(posterior := self.nodes["subsets/posterior"])
        values = posterior["subset_threshold"].values
        distinct, groups = np.unique(values, return_inverse=True)
        positions = np.arange(values.size) + np.append(0, np.cumsum(np.diff(groups) != 0))
        colours = matplotlib.colormaps["plasma"](0.85 * groups / max(distinct.size - 1, 1))
        figure, panels = panel_grid(len(names), 3, 2.8, 1.7)
        for axes, name in zip(panels, names, strict=True):
            draws = pooled_chains(posterior[name])
            widths = np.ptp(np.quantile(draws, [0.05, 0.95], axis=1), axis=0)
            order = np.lexsort((-widths, positions - np.arange(values.size)))
            intervals(axes, positions, draws[order], colours, min(6, 100 / values.size))
            self._with_truth(axes, posterior[name])
            middles = [positions[values == value].mean() for value in distinct]
            axes.set_xticks(middles, [f"{value:g}" for value in distinct])
            axes.set(xlabel=f"{self.statistic} threshold", xlim=(-1, positions[-1] + 1))
        return figure

    def _split(self) -> Figure:
        figure, (by_threshold, by_samples) = panel_grid(2, 2, 4, 3)
        stats = self.nodes["sample_stats"]
        thinned = self.nodes["thinned"].isel({self.dim: self.shown[0]})
        ratios = pooled_chains(stats["variance_events"] / stats["variance_selection"])
        intervals(by_threshold, self.values, ratios, self.colours, min(6, 150 / self.values.size))
        self._along_thresholds(by_threshold)
        samples = thinned["samples_per_event"].values
        intervals(
            by_samples, samples, thinned["variance_ratio"].values, self.colours[self.shown[:1]]
        )
        by_samples.set(
            xscale="log", yscale="log", xlabel="samples per event", title=self._label(self.shown[0])
        )
        by_samples.set_xticks(samples, [f"{count:.0f}" for count in samples])
        by_samples.set_xticks([], minor=True)
        for axes in (by_threshold, by_samples):
            axes.set_ylabel(_RATIO)
        return figure

    def _error(self) -> Figure:
        figure, (axes,) = panel_grid(1, 1, 6, 3.6)
        for name, label, colour in (
            ("statistic", "$E$", "black"),
            ("events", r"$\Pi_\mathrm{PE}$", BLUE),
            ("selection", r"$\Pi_\mathrm{det}$", ORANGE),
            ("accuracy", "bias", "0.6"),
        ):
            axes.plot(
                self.values,
                self.nodes["diagnostics"][f"error_{name}"],
                "o-",
                color=colour,
                label=label,
                markersize=4,
            )
        axes.axhline(
            float(self.summary["max_error"]), color=RED, linestyle="--", label="acceptable"
        )
        axes.set(ylabel="information lost [bit]", ylim=(0, None))
        self._along_thresholds(axes)
        figure.legend(loc="outside right center")
        return figure
