"""The merger rate of a binned model over two source parameters, with its uncertainty."""

import numpy as np
import xarray as xr
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from experiments.reports.panels import axis_label, panel_grid

# The colours span this many decades below the highest rate.
_DECADES = 5
_MASKED_COLOUR = "0.85"


def rate_map(maps: xr.Dataset) -> Figure:
    """Draw the median rate and the width of its 90% interval. Masked bins are grey.

    Of three axes, the last is shown at the bin that has the most found injections.
    """
    rates = maps["rate_map"]
    where = ""
    if rates.ndim > 3:
        *shown, last = rates.dims[1:]
        rates = rates.isel({last: int(maps["found_injections"].sum(shown).values.argmax())})
        where = f" at {last} = {float(rates[last]):.2g}"
    low, median, high = rates.values
    top = float(np.nanmax(median))
    x, y = (maps[dim] for dim in rates.dims[1:])
    figure, panels = panel_grid(2, 2, 4.2, 3.2)
    colours = (
        (
            median,
            LogNorm(top / 10**_DECADES, top),
            rf"median rate{where} [Gpc$^{{-3}}\,$yr$^{{-1}}$]",
        ),
        (np.log10(high / low), None, "width of the 90% interval [dex]"),
    )
    for axes, (values, norm, label) in zip(panels, colours, strict=True):
        mesh = axes.pcolormesh(
            x.attrs["edges"], y.attrs["edges"], values.T, norm=norm, rasterized=True
        )
        figure.colorbar(mesh, ax=axes, label=label)
        axes.set(xlabel=axis_label(x), ylabel=axis_label(y), facecolor=_MASKED_COLOUR)
        axes.grid(False)
        if x.name in ("mass_1", "mass_2"):
            axes.set_xscale("log")
        if y.name in ("mass_1", "mass_2"):
            axes.set_yscale("log")
    return figure
