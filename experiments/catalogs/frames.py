"""The source frame and the detector frame, and the change between cosmologies.

Detectors measure the redshifted mass m_det = (1 + z) m and the luminosity distance D. A table
holds m and z, and names in its attribute `cosmology` the cosmology that relates z to D. That
keeps the detector frame exactly, in no more memory: `detector_frame` recovers it. A density
follows from dm_det dD = (1 + z) D'(z) dm dz, so that

    p(m, z) = p(m_det, D) (1 + z) D'(z).

All other columns, those that a user adds among them, are the same in both frames.

Where a cosmology is applied
----------------------------
A **fixed** one is applied once, before the likelihood is built. The readers apply that of their
options, and `experiments.studies.data.tables_for` calls `in_cosmology`, which costs nothing unless
a table is in another cosmology than the model, as a mock's can be. For a **fitted** one, call
`detector_frame` once and then `to_source_frame` at each point: that is plain arithmetic, which
JAX can trace and differentiate.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import xarray as xr

from experiments.catalogs.cosmology import cosmology_named
from experiments.catalogs.source_parameters import column_attrs
from experiments.errors import InputError

_SOURCE_FRAME = ("mass_1", "redshift", "prior")
_DETECTOR_FRAME = ("mass_1_detector", "luminosity_distance", "prior")
# Rows are converted this many at a time, so that the temporary arrays stay in the CPU's cache.
_BLOCK_ROWS = 2**15

type _Columns = tuple[np.ndarray, np.ndarray, np.ndarray]


class DistanceRelation[Array](Protocol):
    """What a change of frame needs of a cosmology, on NumPy or JAX arrays."""

    def redshift(self, luminosity_distance: Array, /) -> Array:
        """Compute the redshift at a luminosity distance in Mpc."""

    def distance_slope(self, redshift: Array, /) -> Array:
        """Compute the derivative of the luminosity distance by the redshift, in Mpc."""


def to_source_frame[Array: np.ndarray](
    cosmology: DistanceRelation[Array], mass_1_detector: Array, distance: Array, density: Array
) -> tuple[Array, Array, Array]:
    """Convert columns from the detector frame to the source frame.

    Parameters
    ----------
    cosmology
        The relation between distance and redshift.
    mass_1_detector, distance
        The redshifted primary mass, and the luminosity distance in Mpc.
    density
        A density in those two, and in any other parameters.

    Returns
    -------
    tuple of arrays
        The source-frame primary mass, the redshift, and the density in those two instead.
    """
    redshift = cosmology.redshift(distance)
    jacobian = (1 + redshift) * cosmology.distance_slope(redshift)
    return mass_1_detector / (1 + redshift), redshift, density * jacobian


def _to_detector_frame(
    name: str, mass_1: np.ndarray, redshift: np.ndarray, density: np.ndarray
) -> _Columns:
    cosmology = cosmology_named(name)
    jacobian = (1 + redshift) * cosmology.distance_slope(redshift)
    return mass_1 * (1 + redshift), cosmology.luminosity_distance(redshift), density / jacobian


def detector_frame(table: xr.Dataset) -> xr.Dataset:
    """Give an event catalog or an injection set in the detector frame.

    Parameters
    ----------
    table
        A table in the source frame, or one that is in the detector frame already.

    Returns
    -------
    xarray.Dataset
        The table with `mass_1_detector` and `luminosity_distance` in place of `mass_1` and
        `redshift`, and with `prior` as a density in those. It depends on no cosmology, and shares
        its other columns with `table`.

    Raises
    ------
    InputError
        If the table does not say in which cosmology its redshifts are.
    """
    if _is_in_detector_frame(table):
        return table
    if (own := table.attrs.get("cosmology")) is None:
        raise InputError(
            "the detector frame of a plain table is unknown until the cosmology of its redshifts "
            "is stated, as its attribute cosmology"
        )
    moved = _converted(
        table, _SOURCE_FRAME, _DETECTOR_FRAME, lambda *columns: _to_detector_frame(own, *columns)
    )
    moved.attrs = {key: value for key, value in table.attrs.items() if key != "cosmology"}
    return moved


def in_cosmology(table: xr.Dataset, name: str) -> xr.Dataset:
    """Give an event catalog or an injection set in the source frame of a cosmology.

    Parameters
    ----------
    table
        A table in the detector frame, or in the source frame of any cosmology.
    name
        One of astropy's named cosmologies, or Planck15_LAL.

    Returns
    -------
    xarray.Dataset
        The table with that cosmology's `mass_1`, `redshift` and `prior`, and the same other
        columns. It is `table` itself if that is in this cosmology already, or in none that is
        known: the redshifts of such a plain table are taken as they stand.
    """
    own = table.attrs.get("cosmology")
    is_detector_frame = _is_in_detector_frame(table)
    if not is_detector_frame and own in (None, name):
        return table

    def convert(*columns: np.ndarray) -> _Columns:
        if not is_detector_frame:
            columns = _to_detector_frame(str(own), *columns)
        return to_source_frame(cosmology_named(name), *columns)

    names = _DETECTOR_FRAME if is_detector_frame else _SOURCE_FRAME
    return _converted(table, names, _SOURCE_FRAME, convert).assign_attrs(cosmology=name)


def _is_in_detector_frame(table: xr.Dataset) -> bool:
    return "mass_1_detector" in table and "redshift" not in table


def _converted(
    table: xr.Dataset,
    old_names: tuple[str, ...],
    new_names: tuple[str, ...],
    convert: Callable[..., _Columns],
) -> xr.Dataset:
    """Replace a table's mass, distance and density by what a function makes of them."""
    if missing := [name for name in old_names if name not in table]:
        raise InputError(f"a change of frame or cosmology needs {' and '.join(missing)}")
    old = [table[name].values for name in old_names]
    new = [np.empty(column.shape) for column in old]
    for start in range(0, old[0].size, _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        for column, values in zip(new, convert(*(each[rows] for each in old)), strict=True):
            column[rows] = values
    variables = {
        name: xr.Variable(table["prior"].dims, column, column_attrs(name))
        for name, column in zip(new_names, new, strict=True)
    }
    if new_names == _DETECTOR_FRAME:
        variables["prior"].attrs["units"] += "/Mpc"
    return table.drop_vars(old_names).assign(variables)
