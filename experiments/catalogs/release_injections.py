"""The injections of the LVK's sensitivity releases, converted to the population's variables."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from experiments.catalogs.cosmology import cosmology_named
from experiments.catalogs.file_tables import FileTable
from experiments.catalogs.pe_priors import LVK_COSMOLOGY
from experiments.catalogs.plain import WEIGHT_NAMES

_JOINT = "lnpdraw_mass1_source_mass2_source_redshift_"
_CARTESIAN = _JOINT + "_".join(f"spin{n}{axis}" for n in (1, 2) for axis in "xyz")
_POLAR = _JOINT + "_".join(
    f"spin{n}_{part}" for n in (1, 2) for part in ("magnitude", "polar_angle", "azimuthal_angle")
)
_FACTORS = [
    f"lnpdraw_{name}" for name in ("mass1_source", "mass2_source_given_mass1_source", "z")
] + [f"lnpdraw_spin{n}_{part}" for n in (1, 2) for part in ("magnitude", "polar_angle")]
#: Every column that `release_columns` may read, and the weights.
RELEASE_NAMES = (
    *("mass1_source", "mass2_source", "redshift", "z", "sampling_pdf", _CARTESIAN, _POLAR),
    *(f"spin{n}{part}" for n in (1, 2) for part in ("x", "y", "z", "_magnitude", "_polar_angle")),
    *_FACTORS,
    *WEIGHT_NAMES,
)
#: A table with one of these columns, and no plain prior, is a release.
DENSITY_NAMES = ("sampling_pdf", _CARTESIAN, _POLAR, _FACTORS[0])


def release_columns(
    file_table: FileTable, column: Callable[..., np.ndarray], cosmology: str
) -> dict[str, np.ndarray]:
    """Convert a release's injections to the masses, the redshift, the spins and their `prior`.

    Parameters
    ----------
    file_table
        The release's table.
    column
        From the names that a column may have, it gives that column's wanted rows.
    cosmology
        The cosmology of the fit.
    """
    mass_1 = column("mass1_source")
    listed = column("redshift", "z")
    cartesian = file_table.first(["sampling_pdf", _CARTESIAN])
    if cartesian == "sampling_pdf":
        density = column(cartesian)
    elif cartesian:
        density = np.exp(column(cartesian))
    elif file_table.first([_POLAR]):
        density = np.exp(column(_POLAR)) * (2 * np.pi) ** 2
    else:
        density = np.exp(reduce(np.add, map(column, _FACTORS)))
    arrays = {"mass_ratio": column("mass2_source") / mass_1}
    for n in (1, 2):
        if cartesian:
            parts = np.array([column(f"spin{n}{axis}") for axis in "xyz"])
            magnitude = np.linalg.norm(parts, axis=0)
            cosine = parts[2] / magnitude
            density = density * 2 * np.pi * magnitude**2
        else:
            magnitude = column(f"spin{n}_magnitude")
            angle = column(f"spin{n}_polar_angle")
            cosine = np.cos(angle)
            density = density / np.sin(angle)
        arrays |= {f"a_{n}": magnitude, f"cos_tilt_{n}": cosine}
    theirs, ours = map(cosmology_named, (LVK_COSMOLOGY, cosmology))
    # Searches saw distances and detector-frame masses, which both cosmologies must share.
    redshift = ours.redshift(theirs.luminosity_distance(listed))
    factor = (1 + redshift) / (1 + listed)
    density *= mass_1 * factor * ours.distance_slope(redshift) / theirs.distance_slope(listed)
    return arrays | {"mass_1": mass_1 / factor, "redshift": redshift, "prior": density}
