"""A population's one-dimensional distributions on grids, for many hyperparameter points."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import xarray as xr

from experiments.catalogs.source_parameters import column_attrs
from experiments.labels import labelled
from experiments.models.components.base import Values
from experiments.models.marginals import marginal, rate_density, spacetime_volume
from experiments.models.model import Model

QUANTILES = (0.05, 0.5, 0.95)
# These fix a 5% quantile to 0.1% in probability, and more would take gigabytes.
_MOST_DRAWS = 50_000
#: Where differential rates are quoted, as the LVK does.
RATE_REDSHIFT = 0.2

_MASS_NODES = 400
_NODES = 61


class Curve(NamedTuple):
    """A one-dimensional distribution of the population.

    Attributes
    ----------
    column
        The source parameter that it is over.
    long_name, units
        Its label.
    is_rate
        Whether it is a merger rate, rather than a normalised density.
    """

    column: str
    long_name: str
    units: str
    is_rate: bool


_AT = f"at z = {RATE_REDSHIFT}"
CURVES = {
    "rate_mass_1": Curve("mass_1", f"dR/dm1 {_AT}", "Gpc-3 yr-1 solMass-1", True),
    "rate_mass_ratio": Curve("mass_ratio", f"dR/dq {_AT}", "Gpc-3 yr-1", True),
    "density_spin": Curve("a_1", "density of the spin magnitude", "1", False),
    "density_tilt": Curve("cos_tilt_1", "density of cos(tilt)", "1", False),
    "density_chi_eff": Curve("chi_eff", "density of chi_eff", "1", False),
    "density_chi_p": Curve("chi_p", "density of chi_p", "1", False),
    "rate_redshift": Curve("redshift", "merger rate density", "Gpc-3 yr-1", True),
}
#: The same with the masses normalised, as arXiv:2510.06220 shows them.
DENSITY_CURVES = {
    "density_mass_1": Curve("mass_1", "density of the primary mass", "solMass-1", False),
    "density_mass_ratio": Curve("mass_ratio", "density of the mass ratio", "1", False),
    **{name: curve for name, curve in CURVES.items() if not curve.column.startswith("mass")},
}


def curve_grids(model: Model, kinds: Mapping[str, Curve] = CURVES) -> dict[str, np.ndarray]:
    """The grid of each curve that the model has."""
    grids = {}
    for name, (column, *_) in kinds.items():
        if column in model.columns:
            span = model.component_of(column).span(column)
            mass = column == "mass_1"
            grids[name] = np.geomspace(*span, _MASS_NODES) if mass else np.linspace(*span, _NODES)
    return grids


def curve_draws(
    model: Model, draws: Values, kinds: Mapping[str, Curve] = CURVES
) -> Iterator[tuple[str, np.ndarray]]:
    """Compute curves at each posterior draw.

    Parameters
    ----------
    model
        The population model.
    draws
        The hyperparameters and the `rate` of each draw.
    kinds
        The curves, by name. Those whose column the model lacks are left out.

    Yields
    ------
    name, values
        A curve's name, and its values shaped (grid, draw).
    """
    table, rows = np.unique(model.as_table(draws), axis=0, return_inverse=True)
    points = model.from_table(table)
    volumes = spacetime_volume(model, points)[:, None]
    for name, grid in curve_grids(model, kinds).items():
        if (curve := kinds[name]).column == "redshift":
            values = volumes * rate_density(model, grid, points)
        elif curve.is_rate:
            values = volumes * marginal(model, curve.column, grid, points, RATE_REDSHIFT)
        else:
            values = marginal(model, curve.column, grid, points)
        yield name, np.ascontiguousarray(values[rows].T * (draws["rate"] if curve.is_rate else 1))


def quantile_curves(
    model: Model, draws: Values, kinds: Mapping[str, Curve] = CURVES
) -> dict[str, np.ndarray]:
    """Compute each curve's `QUANTILES`, over equal-weight draws that are in random order.

    The parameters are those of `curve_draws`.
    """
    first = {name: values[:_MOST_DRAWS] for name, values in draws.items()}
    return {k: np.quantile(v, QUANTILES, axis=1) for k, v in curve_draws(model, first, kinds)}


def curve_node(
    model: Model,
    draws: Values,
    kinds: Mapping[str, Curve] = CURVES,
    suffix: str = "",
    meaning: str = "",
) -> xr.Dataset:
    """Label the `quantile_curves`, as a node of a result.

    Parameters
    ----------
    model, draws, kinds
        As for `curve_draws`.
    suffix, meaning
        Text to add to each curve's name, and to its long name.
    """
    curves = quantile_curves(model, draws, kinds)
    node = labelled_curves(model, curves, "quantile", kinds, suffix, meaning)
    return node.assign_coords(quantile=list(QUANTILES))


def labelled_curves(
    model: Model,
    curves: Mapping[str, np.ndarray],
    dim: str,
    kinds: Mapping[str, Curve] = CURVES,
    suffix: str = "",
    meaning: str = "",
) -> xr.Dataset:
    """Give curves their grids, long names and units.

    Parameters
    ----------
    model, kinds
        As for `curve_draws`.
    curves
        The values of each curve, shaped (`dim`, grid).
    dim
        The name of their first axis.
    suffix, meaning
        Text to add to each curve's name, and to its long name.
    """
    variables = {}
    glossary = {}
    coords = {}
    for name, grid in curve_grids(model, kinds).items():
        column, long_name, units, _ = kinds[name]
        variables[name + suffix] = (dim, column), curves[name]
        glossary[name + suffix] = long_name + meaning, units
        coords[column] = column, grid, column_attrs(column)
    return labelled(glossary, variables, **coords)
