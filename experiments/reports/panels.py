"""Panels that several studies' figures share."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import ndimage

from experiments.reports.style import new_figure, plain

_RATE = r"Gpc$^{-3}\,$yr$^{-1}$"
_MASS = r"$m_1$ [$M_\odot$]"
_TYPESET_UNITS = {"solMass": r"$M_\odot$", "Gpc-3 yr-1": _RATE}


class CurvePanel(NamedTuple):
    """How a population curve is shown.

    Attributes
    ----------
    x_label, y_label
        The axes' labels.
    decades
        The most that a logarithmic y axis shows; None for a linear one.
    """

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
    """Set the labels, scales and limits of a population curve's panel.

    Parameters
    ----------
    axes
        The panel, with the curve already drawn.
    name
        The curve's name in `CURVE_PANELS`.
    x
        The curve's grid.
    high
        The upper edge of its band. A mass axis ends soon after that leaves the panel.
    top
        The largest value that must be in view.
    """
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
    """Make a figure of equal panels.

    Parameters
    ----------
    count, columns
        The number of panels, and the most in a row.
    width, height
        The size of each, in inches.

    Returns
    -------
    figure, panels
        The panels are listed row by row.
    """
    columns = min(columns, count)
    rows = ceil(count / columns)
    figure = new_figure(max(width * columns, 5), height * rows + 0.9)
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def free_parameters(posterior: xr.Dataset) -> list[str]:
    """Name the scalar hyperparameters whose draws are not all equal, in alphabetical order."""
    scalars = {str(name): x for name, x in posterior.items() if x.dims[-1] == "draw"}
    return sorted(name for name, x in scalars.items() if float(x.max()) > float(x.min()))


def axis_label(variable: xr.DataArray) -> str:
    """Write a variable's name and units for an axis."""
    name = plain(str(variable.name))
    units = variable.attrs.get("units", "1")
    if units == "1":
        return name
    return f"{name} [{_TYPESET_UNITS.get(units, plain(units))}]"


def intervals(
    axes: Axes, x: np.ndarray, draws: np.ndarray, colours: np.ndarray, width: float = 6
) -> None:
    """Draw the 50, 90 and 99% intervals of some posteriors as bars, and their medians as dots.

    Parameters
    ----------
    axes
        The panel.
    x
        The position of each bar.
    draws
        Shaped (bar, draw).
    colours
        RGBA values, shaped (bar, 4), or (1, 4) for all alike.
    width
        The bars' width, in points.
    """
    for share, alpha in ((0.99, 0.25), (0.9, 0.45), (0.5, 1)):
        ends = np.quantile(draws, [0.5 - share / 2, 0.5 + share / 2], axis=1, method="nearest")
        axes.vlines(x, ends[0], ends[1], colours.tolist(), linewidth=width, alpha=alpha)
    axes.plot(
        x,
        np.median(draws, axis=1),
        "o",
        color="white",
        markeredgecolor="0.2",
        markersize=3.5,
        markeredgewidth=0.5,
    )


class CredibleRegions(NamedTuple):
    """What Matplotlib's `contour` needs to draw credible regions.

    Attributes
    ----------
    x, y
        The middles of the bins.
    density
        The smoothed histogram, shaped (y, x).
    levels
        For each region, the density at its edge.
    """

    x: np.ndarray
    y: np.ndarray
    density: np.ndarray
    levels: np.ndarray


def credible_regions(
    x: np.ndarray,
    y: np.ndarray,
    edges: Sequence[np.ndarray],
    weights: np.ndarray | None,
    shares: Sequence[float],
    blur: float,
) -> CredibleRegions:
    """Find the highest-density regions of samples in two dimensions.

    Parameters
    ----------
    x, y
        The samples.
    edges
        The edges of the bins in x, and those in y.
    weights
        The samples' weights, or None if they are equal.
    shares
        The probability inside each region.
    blur
        The width of the Gaussian that smooths the histogram, in bins.
    """
    counts, y_edges, x_edges = np.histogram2d(y, x, edges[::-1], weights=weights)
    density = ndimage.gaussian_filter(counts, blur)
    ordered = np.sort(density.ravel())
    levels = ordered[np.searchsorted(ordered.cumsum() / ordered.sum(), 1 - np.array(shares))]
    x_middles = (x_edges[1:] + x_edges[:-1]) / 2
    y_middles = (y_edges[1:] + y_edges[:-1]) / 2
    return CredibleRegions(x_middles, y_middles, density, levels)
