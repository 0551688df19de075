"""Spin magnitudes and tilts for a population that does not describe them all.

What a population leaves out follows the prior of parameter estimation, which has uniform
magnitudes and isotropic directions, conditional on any chi_eff and chi_p. The likelihood makes the
same assumption, so a fit of such a mock is unbiased.

Under that prior, a spin whose parts along and across the orbital angular momentum are s and p has
the density p / 2 (s^2 + p^2) inside the unit disc. chi_eff fixes the primary's s once the
secondary's is known, and chi_p fixes the p of one spin and bounds that of the other. So only the
secondary's s has to be drawn numerically, and all else has a closed form.
"""

import numpy as np

from experiments.catalogs.source_parameters import SPINS, source_parameter
from experiments.models.components.base import Samples

# Cells in each smooth piece of the density of the secondary's aligned spin. By trial, 100,000
# draws cannot tell the result from the exact distribution.
_CELLS = 48
# Sources at a time, which keeps the tables of cells at a few megabytes.
_BLOCK = 1024
# Stands for an aligned spin of zero, squared, where its logarithm is taken.
_TINY = 1e-300
# Stands for a chi_p of zero, as a table of aligned binaries has. Its square survives rounding.
_LEAST_CHI_P = 1e-6


def draw_missing_spins(rng: np.random.Generator, sources: Samples) -> dict[str, np.ndarray]:
    """Draw the spin magnitudes and tilts that some sources lack.

    Parameters
    ----------
    rng
        The random stream. Sources that lack nothing take nothing from it.
    sources
        Columns with `mass_ratio`, and either any of the magnitudes and tilts, or `chi_eff` and
        possibly `chi_p`.

    Returns
    -------
    dict
        The missing columns. They are NaN for a source whose chi_eff and chi_p no pair of spins
        below the Kerr limit can have together.
    """
    size = sources["mass_ratio"].size
    if "chi_eff" not in sources:
        missing = [source_parameter(name) for name in SPINS if name not in sources]
        return {spin.name: rng.uniform(spin.low, spin.high, size) for spin in missing}
    blocks = []
    for start in range(0, size, _BLOCK):
        block = {name: column[start : start + _BLOCK, None] for name, column in sources.items()}
        blocks.append(_draw_given(rng, block["mass_ratio"], block["chi_eff"], block.get("chi_p")))
    return dict(zip(SPINS, np.vstack(blocks).T, strict=True))


def _draw_given(
    rng: np.random.Generator, ratio: np.ndarray, chi_eff: np.ndarray, chi_p: np.ndarray | None
) -> np.ndarray:
    """Draw one row of `SPINS` for each row of the arguments, which are shaped (source, 1)."""
    # The primary's aligned spin plus `ratio` times the secondary's.
    total = (1 + ratio) * chi_eff
    # The largest in-plane parts that the two spins may have.
    limit_1 = limit_2 = np.ones_like(ratio)
    if chi_p is not None:
        limit_1 = np.maximum(chi_p, _LEAST_CHI_P)
        limit_2 = limit_1 * (4 + 3 * ratio) / (ratio * (4 * ratio + 3))

    def densities(aligned_2: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The densities of the cases in which the primary, or the secondary, sets chi_p."""
        aligned_1 = total - ratio * aligned_2
        below_1 = _density_below(aligned_1, limit_1)
        below_2 = _density_below(aligned_2, limit_2)
        if chi_p is None:
            return below_1 * below_2, np.zeros_like(aligned_2)
        primary = _density_at(aligned_1, limit_1) * below_2
        secondary = _density_at(aligned_2, limit_2) * below_1 * limit_2 / limit_1
        return primary, secondary

    edges = _cell_edges(ratio, total, limit_1, limit_2)
    widths = np.diff(edges)
    cumulative = np.cumsum(np.add(*densities(edges[:, :-1] + widths / 2)) * widths, axis=1)
    uniform = rng.random((5, *ratio.shape))
    cell = np.argmax(cumulative > uniform[0] * cumulative[:, -1:], axis=1, keepdims=True)
    aligned_2 = np.take_along_axis(edges, cell, 1) + uniform[1] * np.take_along_axis(
        widths, cell, 1
    )
    aligned_1 = total - ratio * aligned_2

    magnitude_1 = _magnitude_below(aligned_1, limit_1, uniform[2])
    magnitude_2 = _magnitude_below(aligned_2, limit_2, uniform[3])
    if chi_p is not None:
        primary, secondary = densities(aligned_2)
        by_primary = uniform[4] * (primary + secondary) < primary
        magnitude_1 = np.where(by_primary, np.hypot(aligned_1, limit_1), magnitude_1)
        magnitude_2 = np.where(by_primary, magnitude_2, np.hypot(aligned_2, limit_2))
    cosines = [aligned_1 / magnitude_1, aligned_2 / magnitude_2]
    spins = np.hstack([magnitude_1, magnitude_2, *cosines]).clip(-1, 1)
    return np.where(cumulative[:, -1:] > 0, spins, np.nan)


def _density_at(aligned: np.ndarray, in_plane: np.ndarray) -> np.ndarray:
    """The prior density of one spin's two parts."""
    square = aligned**2 + in_plane**2
    return np.where(square < 1, in_plane / (2 * square), 0)


def _density_below(aligned: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """`_density_at`, integrated over the in-plane parts up to a limit."""
    return np.log(np.minimum(aligned**2 + limit**2, 1) / np.clip(aligned**2, _TINY, 1)) / 4


def _magnitude_below(aligned: np.ndarray, limit: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """Invert `_density_below`: given the aligned part, the magnitude is log-uniform."""
    least = np.sqrt(np.clip(aligned**2, _TINY, 1))
    most = np.minimum(np.hypot(least, limit), 1)
    return least * (most / least) ** uniform


def _cell_edges(
    ratio: np.ndarray, total: np.ndarray, limit_1: np.ndarray, limit_2: np.ndarray
) -> np.ndarray:
    """Cut the range of the secondary's aligned spin into cells, shaped (source, edge).

    The density has a peak where either aligned spin is zero, and a step where either spin reaches
    the Kerr limit. The cells end at those places, and crowd towards them.
    """
    reach_1 = np.sqrt(np.maximum(1 - limit_1**2, 0))
    reach_2 = np.sqrt(np.maximum(1 - limit_2**2, 0))
    low = np.maximum((total - 1) / ratio, -1)
    high = np.minimum((total + 1) / ratio, 1)
    peaks = [np.zeros_like(total), total / ratio]
    steps = [(total - reach_1) / ratio, (total + reach_1) / ratio, -reach_2, reach_2]
    ends = np.sort(np.hstack([low, high, *peaks, *steps]).clip(low, high))
    even = np.arange(_CELLS) / _CELLS
    # The smoothstep polynomial, whose first two derivatives vanish at 0 and at 1.
    crowded = even**3 * (10 - 15 * even + 6 * even**2)
    starts = ends[:, :-1, None] + np.diff(ends)[:, :, None] * crowded
    return np.hstack([starts.reshape(len(ends), -1), high])
