"""Panels that several studies' figures share."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import ndimage

from experiments.reports.style import new_figure, plain

_RATE = r"Gpc$^{-3}\,$yr$^{-1}$"
_MASS = r"$m_1$ [$M_\odot$]"


class CurvePanel(NamedTuple):
    """A curve's axis labels, and how many decades to show if it is logarithmic."""

    x_label: str
    y_label: str
    decades: float | None


CURVE_PANELS = {
    "rate_mass_1": CurvePanel(_MASS, rf"d$R$/d$m_1$ at $z=0.2$ [{_RATE}$\,M_\odot^{{-1}}$]", 4.5),
    "density_mass_1": CurvePanel(_MASS, r"$p(m_1)$ [$M_\odot^{-1}$]", 5),
    "rate_mass_ratio": CurvePanel("$q$", rf"d$R$/d$q$ at $z=0.2$ [{_RATE}]", 3.5),
    "density_mass_ratio": CurvePanel("$q$", "$p(q)$", 3.5),
    "density_spin": CurvePanel(r"$\chi$", r"$p(\chi)$", None),
    "density_tilt": CurvePanel(r"$\cos\theta$", r"$p(\cos\theta)$", None),
    "density_chi_eff": CurvePanel(r"$\chi_\mathrm{eff}$", r"$p(\chi_\mathrm{eff})$", None),
    "density_chi_p": CurvePanel(r"$\chi_p$", r"$p(\chi_p)$", None),
    "rate_redshift": CurvePanel("$z$", f"$R(z)$ [{_RATE}]", 4),
}


def frame_curve(axes: Axes, name: str, x: np.ndarray, high: np.ndarray, top: float) -> None:
    """Label a curve's panel, and show it up to `top` for as far as its upper edge is in view."""
    panel = CURVE_PANELS[name]
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label, xlim=(x[0], x[-1]))
    axes.locator_params(axis="x", nbins=5)
    if panel.decades is None:
        axes.set_ylim(0, 1.05 * top)
        return
    bottom = max(axes.dataLim.y0 / 1.5, top * 10**-panel.decades)
    axes.set(yscale="log", ylim=(bottom, 1.5 * top))
    if name.endswith("mass_1"):
        axes.set(xscale="log", xlim=(x[0], min(1.3 * x[high > bottom].max(), x[-1])))
        ticks = [t for t in (2, 5, 10, 20, 35, 50, 100, 200) if x[0] <= t <= axes.get_xlim()[1]]
        axes.set_xticks(ticks, map(str, ticks))
        axes.set_xticks([], minor=True)


def panel_grid(count: int, columns: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, each of this many inches."""
    rows = -(-count // (columns := min(columns, count)))
    figure = new_figure(max(width * columns, 5), height * rows + 0.9)
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def free_parameters(posterior: xr.Dataset) -> list[str]:
    """The hyperparameters that vary."""
    return sorted(str(name) for name, x in posterior.items() if float(x.max()) > float(x.min()))


def axis_label(variable: xr.DataArray) -> str:
    """A variable's name and units."""
    units = variable.attrs.get("units", "1")
    units = {"solMass": r"$M_\odot$", "Gpc-3 yr-1": _RATE}.get(units, plain(units))
    return plain(str(variable.name)) + f" [{units}]" * (units != "1")


def intervals(axes: Axes, x: Any, draws: np.ndarray, colours: Any, width: float = 6) -> None:
    """The 50, 90 and 99% intervals and the median of each row of draws."""
    for share, alpha in ((0.99, 0.25), (0.9, 0.45), (0.5, 1)):
        ends = np.quantile(draws, [0.5 - share / 2, 0.5 + share / 2], axis=1, method="nearest")
        axes.vlines(x, ends[0], ends[1], colours, linewidth=width, alpha=alpha)
    axes.plot(
        x,
        np.median(draws, axis=1),
        "o",
        color="white",
        markeredgecolor="0.2",
        markersize=3.5,
        markeredgewidth=0.5,
    )


def credible_regions(
    x: np.ndarray, y: np.ndarray, edges: Any, weights: Any, shares: list[float], blur: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A smoothed histogram on its bins' middles, and the heights that enclose the shares."""
    counts, y_edges, x_edges = np.histogram2d(y, x, edges[::-1], weights=weights)
    heights = np.sort((counts := ndimage.gaussian_filter(counts, blur)).ravel())
    levels = heights[np.searchsorted(heights.cumsum() / heights.sum(), 1 - np.array(shares))]
    return (x_edges[1:] + x_edges[:-1]) / 2, (y_edges[1:] + y_edges[:-1]) / 2, counts, levels
