"""From a table's spin components to the variables of a model.

What a model leaves out is taken to follow the PE prior: uniform magnitudes and isotropic tilts.
"""

from collections.abc import Callable, Sequence

import numpy as np
import xarray as xr

from experiments.catalogs.source_parameters import SPINS, Column, column_attrs, source_parameters

# The nodes of each piece of an integral, and the rows that are integrated at a time.
_ORDER = 20
_ROWS = 2048


def in_variables(table: xr.Dataset, columns: Sequence[Column]) -> xr.Dataset:
    """The table with the `columns` for its source parameters, and a prior that suits them."""
    wanted = source_parameters(columns)
    dim = table["prior"].dims
    unused = [name for name in SPINS if name in table and name not in wanted]
    if not unused:
        return table
    # An isotropic cosine has the density 1/2, and a uniform magnitude 1.
    prior = table["prior"].values * 2 ** sum("cos" in name for name in unused)
    derived = {}
    if "chi_eff" in wanted and len(unused) == len(SPINS):
        q, a_1, a_2, cos_1, cos_2 = (table[name].values for name in ("mass_ratio", *SPINS))
        derived["chi_eff"] = (a_1 * cos_1 + q * a_2 * cos_2) / (1 + q)
        if "chi_p" in wanted:
            in_plane = a_1 * np.sqrt(1 - cos_1**2), _lever(q) * a_2 * np.sqrt(1 - cos_2**2)
            derived["chi_p"] = np.maximum(*in_plane)
        prior *= np.maximum(isotropic_density(q, *derived.values()), 1e-30)
    new = {name: (dim, values, column_attrs(name)) for name, values in derived.items()}
    return table.drop_vars(unused).assign(new).assign(prior=table["prior"].copy(data=prior))


def _lever(q: np.ndarray) -> np.ndarray:
    """The secondary's share in chi_p."""
    return q * (4 * q + 3) / (4 + 3 * q)


def isotropic_density(
    q: np.ndarray, chi_eff: np.ndarray, chi_p: np.ndarray | None = None
) -> np.ndarray:
    """Compute p(chi_eff | q) or p(chi_eff, chi_p | q), for uniform magnitudes and isotropic tilts.

    Parameters
    ----------
    q, chi_eff
        The mass ratio and the effective aligned spin of each source.
    chi_p
        The effective precessing spin, if the density is to be over it too.
    """
    columns = [q, chi_eff] if chi_p is None else [q, chi_eff, np.maximum(chi_p, 1e-9)]
    starts = range(0, q.size, _ROWS)
    return np.concatenate([_density(*(x[n : n + _ROWS, None] for x in columns)) for n in starts])


def _density(q: np.ndarray, chi_eff: np.ndarray, chi_p: np.ndarray | None = None) -> np.ndarray:
    """An integral over the secondary's aligned spin s.

    A spin with aligned part s and in-plane part p has the density p / 2 (s^2 + p^2).
    """
    total = (1 + q) * chi_eff
    breaks = [0 * q, total / q]

    def below(s: np.ndarray, p: np.ndarray | float) -> np.ndarray:
        return np.log(np.minimum(s**2 + p**2, 1) / np.clip(s**2, 1e-300, 1)) / 4

    def at(s: np.ndarray, p: np.ndarray) -> np.ndarray:
        return np.where((square := s**2 + p**2) < 1, p / (2 * square), 0)

    def integrand(s: np.ndarray) -> np.ndarray:
        if chi_p is None:
            return below(total - q * s, 1.0) * below(s, 1.0)
        first = (total - q * s, chi_p)
        second = (s, chi_p / _lever(q))
        return at(*first) * below(*second) + below(*first) * at(*second) / _lever(q)

    if chi_p is not None:
        first, second = (np.sqrt(np.maximum(1 - p**2, 0)) for p in (chi_p, chi_p / _lever(q)))
        breaks += [(total - first) / q, (total + first) / q, -second, second]
    ends = np.maximum((total - 1) / q, -1), np.minimum((total + 1) / q, 1)
    return (1 + q[:, 0]) * _piecewise(integrand, np.sort(np.hstack([*ends, *breaks]).clip(*ends)))


def _piecewise(integrand: Callable[[np.ndarray], np.ndarray], edges: np.ndarray) -> np.ndarray:
    """Each row's integral, on nodes that crowd at the edges, where it is singular."""
    nodes, weights = np.polynomial.legendre.leggauss(_ORDER)
    t = (nodes + 1) / 2
    shares = t**3 * (10 - 15 * t + 6 * t**2)
    weights = 15 * (t * (1 - t)) ** 2 * weights
    widths = np.diff(edges)[..., None]
    points = (edges[:, :-1, None] + widths * shares).reshape(len(edges), -1)
    return np.sum(integrand(points) * (widths * weights).reshape(points.shape), axis=1)
