"""Corner plots of mock events with their true values, and a catalog's P-P plot."""

from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from scipy import stats

from experiments.labels import text_of
from experiments.reports.caveats import caveats
from experiments.reports.cells import ResultCell
from experiments.reports.panels import credible_regions
from experiments.reports.style import BLUE, RED, Drawing, Options, caption, new_figure

# A plot takes two seconds, so a large catalog gets only its first ones unless asked.
_DEFAULT_CORNERS = 10
_BINS = 32
_CORNER = {
    "mass_1": r"$m_1$ [$M_\odot$]",
    "mass_ratio": "$q$",
    "a_1": "$a_1$",
    "cos_tilt_1": r"$\cos\theta_1$",
    "luminosity_distance": "$D_L$ [Mpc]",
    "theta_jn": r"$\theta_{JN}$",
    "ra": "RA",
    "dec": "Dec",
}


def draw(cells: Sequence[ResultCell], options: Options) -> Iterator[Drawing]:
    """Draw each catalog's P-P plot, and the corner plots of its first events."""
    for cell in cells:
        labels = cell.without()
        method = text_of(cell.tree, "summary/pe_method")
        notes = caveats(cell)
        if "ranks" in cell.tree.children:
            figure = pp_plot(cell.tree["ranks"].to_dataset(), "event")
            caption(figure, f"P-P plot with the population as prior, pe={method}", labels, notes)
            yield Drawing("pp", figure, labels)
        truth = cell.tree["truth"].to_dataset()
        count = options.events
        if count is None:
            count = 0 if method == "approximate" else _DEFAULT_CORNERS
        for event in truth["event"].values[:count]:
            figure = corner_plot(cell.tree, event)
            snr = float(truth["snr"].sel(event=event))
            caption(figure, f"Event {event}, SNR {snr:.1f}", labels, notes)
            yield Drawing(f"event_{event}", figure, labels)


def corner_plot(tree: xr.DataTree, event: int) -> Figure:
    """Draw an event's marginals and 50 and 90% regions, with the true values in red."""
    samples, truth = (tree[node].to_dataset().sel(event=event) for node in ("events", "truth"))
    columns = {name: samples[name].values for name in _CORNER if name in samples}
    weights = samples["weight"].values
    edges = {}
    for name, values in columns.items():
        ends = [
            *np.quantile(values, [1e-3, 1 - 1e-3], weights=weights, method="inverted_cdf"),
            float(truth[name]),
        ]
        edges[name] = np.linspace(min(ends), max(ends), _BINS + 1)
    figure = Figure((9, 9))
    grid = figure.add_gridspec(
        len(columns),
        len(columns),
        hspace=0.06,
        wspace=0.06,
        left=0.08,
        right=0.98,
        top=0.94,
        bottom=0.1,
    )
    for row, y in enumerate(columns):
        for column, x in enumerate(list(columns)[: row + 1]):
            axes = figure.add_subplot(grid[row, column])
            if x == y:
                axes.stairs(
                    np.histogram(columns[x], edges[x], weights=weights)[0], edges[x], color=BLUE
                )
            else:
                *grids, levels = credible_regions(
                    columns[x], columns[y], [edges[x], edges[y]], weights, [0.9, 0.5], 0.7
                )
                axes.contourf(
                    *grids,
                    np.unique([*levels, 2 * grids[2].max()]),
                    colors=[(BLUE, 0.3), (BLUE, 0.7)],
                )
                axes.axhline(float(truth[y]), color=RED, linewidth=0.7)
            axes.axvline(float(truth[x]), color=RED, linewidth=0.7)
            axes.set_xlim(*edges[x][[0, -1]])
            axes.locator_params(nbins=3)
            axes.tick_params(labelsize=7)
            if row == len(columns) - 1:
                axes.set_xlabel(_CORNER[x])
                axes.tick_params("x", rotation=45)
            else:
                axes.set_xticks([])
            if column > 0 or row == 0:
                axes.set_yticks([])
            else:
                axes.set_ylabel(_CORNER[y])
    return figure


def pp_plot(ranks: xr.Dataset, dim: str) -> Figure:
    """Draw, for each parameter, the share of truths that lie below each posterior quantile."""
    count = ranks.sizes[dim]
    figure = new_figure(7, 5)
    axes = figure.subplots()
    levels = np.linspace(0, 1, 201)
    # Uniform ranks stay inside these bands, of 1, 2 and 3 standard deviations.
    for share in (0.68, 0.95, 0.997):
        low, high = stats.binom.interval(share, count, levels)
        axes.fill_between(levels, low / count, high / count, color="black", alpha=0.08, linewidth=0)
    for index, name in enumerate(sorted(map(str, ranks))):
        # A posterior that misses the population altogether counts as the worst rank.
        axes.ecdf(
            ranks[name].fillna(1),
            label=str(name),
            linestyle="-" if index < 10 else "--",
            linewidth=0.9,
        )
    axes.set(
        xlabel="posterior quantile", ylabel=f"share of {count} {dim}s", xlim=(0, 1), ylim=(0, 1)
    )
    # The elements of arrays can be more than a legend holds, or than its styles tell apart.
    if len(ranks) <= 20:
        figure.legend(loc="outside right center")
    return figure
