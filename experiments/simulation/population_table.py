"""A population given as a weighted table of mergers, as population synthesis makes them."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import ClassVar, Protocol

import numpy as np

from experiments.catalogs.cosmology import Z_TOP
from experiments.catalogs.file_tables import FileTable
from experiments.catalogs.files import opened
from experiments.catalogs.plain import plain_columns
from experiments.catalogs.source_parameters import EFFECTIVE_SPINS, SPINS, source_parameter
from experiments.errors import InputError
from experiments.simulation.sources import MASSES_AND_REDSHIFT, SourcePopulation

_SECONDARY_MASS_NAMES = ("mass_2_source", "mass2_source", "m2_source", "mass_2")
# Gauss-Legendre nodes for the comoving volume, whose integrand is smooth in ln(1 + z).
_VOLUME_NODES = 64


class HashedFile(Protocol):
    """A file that equals another if their contents do."""

    @property
    def path(self) -> Path:
        """Where it can be read."""

    def __hash__(self) -> int: ...


@dataclass(frozen=True)
class TablePopulation(SourcePopulation):
    """The rows of a table, each drawn in proportion to its weight, and as often as chance has it.

    A weight is the row's share of the mergers that reach the observer in a given time, detected or
    not. A table has no rate at redshift zero, so its rate is the mean merger rate density out to
    its largest redshift.

    Attributes
    ----------
    file
        A file that `read_mergers` accepts.
    redshift_cosmology
        The name of the cosmology of its redshifts.
    years
        The time over which the mergers are spread.
    """

    kind: ClassVar[str] = "table"

    file: HashedFile
    redshift_cosmology: str
    years: float

    @property
    def cosmology_name(self) -> str:
        return self.redshift_cosmology

    def draw_described(self, rng: np.random.Generator, size: int) -> dict[str, np.ndarray]:
        columns = dict(_read_once(self.file))
        weights = columns.pop("weight")
        rows = rng.choice(weights.size, size, p=weights / weights.sum())
        return {name: column[rows] for name, column in columns.items()}

    def mergers_per_unit_rate(self) -> float:
        columns = _read_once(self.file)
        half_range = np.log1p(columns["redshift"][columns["weight"] > 0].max()) / 2
        nodes, weights = np.polynomial.legendre.leggauss(_VOLUME_NODES)
        # Time dilation gives dVc / (1 + z), which is dVc/dz times the step in ln(1 + z).
        elements = self.cosmology.volume_element(np.expm1(half_range * (nodes + 1)))
        return self.years * half_range * float(weights @ elements)


@lru_cache(maxsize=2)
def _read_once(file: HashedFile) -> dict[str, np.ndarray]:
    return read_mergers(file.path)


def read_mergers(path: Path) -> dict[str, np.ndarray]:
    """Read a table of mergers.

    Parameters
    ----------
    path
        A text table, or an HDF5 file with a dataset for each column. It needs the source-frame
        `mass_1`, the `mass_ratio` or `mass_2`, and the `redshift`, under any of the names that
        tables of events may use. It may have spin magnitudes and tilts, or else `chi_eff` and
        `chi_p`, and a `weight`.

    Returns
    -------
    dict
        Those columns. Where the table's second body is the heavier one, the two are exchanged.
        Without weights, each row has a weight of 1.

    Raises
    ------
    InputError
        If a column is missing, or a value is outside its range.
    """
    with opened(path) as hdf5:
        table = FileTable.of_text(path) if hdf5 is None else FileTable.of_hdf5(hdf5)
        table = _with_mass_ratio(table)
        names = [*MASSES_AND_REDSHIFT, *_effective_spins(table)]
        # The reader of events and injections expects a prior, which a population has no use for.
        ones = np.ones_like(table.numbers(*source_parameter("mass_1").spellings))
        table = replace(table, columns={**table.columns, "prior": lambda: ones})
        columns = plain_columns(table, names, ["merger"])
        del columns["prior"]
        columns.setdefault("weight", ones)
        _put_heavier_first(columns)
        _check_values(columns)
    return columns


def _with_mass_ratio(table: FileTable) -> FileTable:
    has_ratio = table.first(source_parameter("mass_ratio").spellings)
    if has_ratio or not table.first(_SECONDARY_MASS_NAMES):
        return table
    primaries = table.numbers(*source_parameter("mass_1").spellings)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = table.numbers(*_SECONDARY_MASS_NAMES) / primaries
    return replace(table, columns={**table.columns, "mass_ratio": lambda: ratios})


def _effective_spins(table: FileTable) -> list[str]:
    """Choose the effective spins to read: none, if the table gives both spins in full."""

    def present(names: tuple[str, ...]) -> list[str]:
        return [name for name in names if table.first(source_parameter(name).spellings)]

    spins = present(SPINS)
    effective = present(EFFECTIVE_SPINS)
    if len(spins) == len(SPINS):
        return []
    if effective and (spins or "chi_eff" not in effective):
        raise InputError(
            f"it has {', '.join([*spins, *effective])}. Give all of {', '.join(SPINS)}, or some of "
            "them without chi_eff and chi_p, or chi_eff with or without chi_p"
        )
    return effective


def _put_heavier_first(columns: dict[str, np.ndarray]) -> None:
    """Population synthesis often numbers the bodies by their masses at birth."""
    ratios = columns["mass_ratio"]
    exchanged = np.isfinite(ratios) & (ratios > 1)
    if not exchanged.any():
        return
    columns["mass_1"] = np.where(exchanged, columns["mass_1"] * ratios, columns["mass_1"])
    columns["mass_ratio"] = np.divide(1, ratios, out=ratios.copy(), where=exchanged)
    for first, second in (("a_1", "a_2"), ("cos_tilt_1", "cos_tilt_2")):
        if first in columns and second in columns:
            pair = np.array([columns[first], columns[second]])
            columns[first], columns[second] = np.where(exchanged, pair[::-1], pair)
        elif first in columns or second in columns:
            raise InputError(
                f"the second body is the heavier one in {exchanged.sum()} rows, so it needs both "
                f"{first} and {second}, or neither"
            )


def _check_values(columns: dict[str, np.ndarray]) -> None:
    for name, values in columns.items():
        parameter = source_parameter(name)
        if name == "redshift":
            parameter = replace(parameter, high=Z_TOP)
        if (bad := np.flatnonzero(~parameter.allows(values))).size:
            raise InputError(
                f"{name} is {values[bad[0]]} in row {bad[0]}, counted from 0, but must be "
                f"{parameter.describe_range()} ({bad.size} of {values.size} rows are affected)"
            )
    if not columns["weight"].any():
        raise InputError("it has no row with a weight above zero")
