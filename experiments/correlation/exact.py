"""The verdict of the exact posterior of rho, which needs no Gaussian approximation.

With uniform priors on the means, the widths s1 and s2 and rho, and the means integrated out,

    p(s1, s2, rho | C) ~ det(V)^(-(N - 1) / 2) exp(-N tr(V^-1 C) / 2),   V = S + P.

A catalog enters only through its sample covariance C. Given C11 and C22, the 90% interval lies
wholly above or below a value of rho once the sample correlation passes a critical value. Those are
found by quadrature on a small grid of C11 and C22, and interpolated to every catalog.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from math import hypot

import numpy as np
from numpy.polynomial import chebyshev, legendre

from experiments.correlation.configuration import Configuration
from experiments.correlation.estimates import estimate
from experiments.shares import CREDIBLE_SIGMAS

# The posterior mass beyond each end of a 90% interval, and the log odds of the rest.
_TAIL = 0.05
_LN_ODDS = np.log((1 - _TAIL) / _TAIL)
# Interpolation points for each sample variance, and quadrature nodes for each width and each side
# of rho. Each pair is checked with the nodes of the next, until a share is good to the tolerance.
# The result carries the error that this check measures, so these choices decide only the cost.
_RESOLUTIONS = ((5, 10), (7, 12), (10, 16), (14, 22), (18, 32), (0, 44))
# About the Monte Carlo error of a share of 10% among 100,000 catalogs.
_SHARE_TOLERANCE = 1e-3
# The check integrates at this many catalogs, each the nearest to a verdict among so many.
_CHECKED_CATALOGS = 6
_SEARCHED_CATALOGS = 4000
# This share of the catalogs lies beyond each end of the grid, and gets the values at that end.
_OFF_GRID = 0.002
# The integrals reach this many standard deviations: rho's from the value that is tested.
_WIDTH_REACH = 4.0
_RHO_REACH = 6.0
# A critical correlation is sought within this much, over sqrt(N), of the expected one.
_SEARCH_REACH = 10.0
# An error in the log odds of a verdict that is far beyond that of a sound table.
_GROSS_ERROR = 0.3
# The interpolant is tabulated on this many cells a side, and each catalog takes its cell's value.
_LOOKUP_SIZE = 256
# So many values of the integrand stay in the processor's cache.
_VALUES_PER_PASS = 2**18
# Bisection alone would reach 1e-9 of the bracket in this many steps.
_MOST_STEPS = 30
# Below and above the value that is tested, along the first axis of critical correlations.
_SIDES = np.array([[-1.0], [1.0]])


@dataclass(frozen=True)
class ExactVerdicts:
    """Where each catalog's equal-tailed 90% interval lies, relative to a value of rho.

    Attributes
    ----------
    sides
        Per catalog, -1 if the interval lies below the value, 1 if above, and 0 if it holds it.
    error
        The numerical error of the share of the catalogs on either side, or on both.
    """

    sides: np.ndarray
    error: float


def exact_verdicts(
    configuration: Configuration, covariances: np.ndarray, rho: float
) -> ExactVerdicts:
    """Test a value of rho against the exact posterior of each catalog.

    Parameters
    ----------
    configuration
        Gives the number of events and their noise.
    covariances
        C11, C12 and C22 with divisor N, shaped (3, catalog).
    rho
        The value that is tested.

    Returns
    -------
    ExactVerdicts
        On which side of `rho` each catalog's 90% interval lies.
    """
    variances = covariances[::2]
    correlations = _without_noise(
        configuration, variances, covariances[1] / _geometric_mean(variances)
    )
    first, second = (_VarianceAxis.of(row, configuration.catalog_size) for row in variances)
    cells = first.cells(variances[0]) * _LOOKUP_SIZE + second.cells(variances[1])
    for (count, nodes), (_, more_nodes) in pairwise(_RESOLUTIONS):
        table = _critical_table(configuration, rho, first, second, count, nodes)
        excess = correlations - table.reshape(2, -1).take(cells, axis=1)
        sides = (excess[1] > 0).astype(np.int8) - (excess[0] < 0)
        error = hypot(
            _share_error(configuration, rho, covariances, excess, more_nodes),
            _spurious_share(configuration, rho, covariances, sides, more_nodes),
        )
        if error < _SHARE_TOLERANCE:
            break
    return ExactVerdicts(sides, error)


def _geometric_mean(variances: np.ndarray) -> np.ndarray:
    return np.sqrt(variances[0] * variances[1])


def _without_noise(
    configuration: Configuration, variances: np.ndarray, r: np.ndarray
) -> np.ndarray:
    """Subtract the noise's part from sample correlations, which leaves less to interpolate."""
    return r - configuration.rho_pe * configuration.widths.prod() / _geometric_mean(variances)


def _share_error(
    configuration: Configuration,
    rho: float,
    covariances: np.ndarray,
    excess: np.ndarray,
    nodes: int,
) -> float:
    """The error of a share, from the errors of the critical correlation at a few catalogs.

    `excess` is each catalog's correlation less its critical ones. The catalogs checked are on the
    verge of a verdict, and each error counts by the share of all catalogs that it would move.
    """
    parts = min(_CHECKED_CATALOGS, excess.shape[1])
    length = min(excess.shape[1] // parts, _SEARCHED_CATALOGS)
    excess = excess[:, : parts * length]
    variance = 0.0
    for side, own in enumerate(excess):
        rows = np.abs(own).reshape(parts, -1).argmin(axis=1) + np.arange(parts) * length
        variances = covariances[::2, rows]
        tabulated = covariances[1, rows] / _geometric_mean(variances) - own[rows]
        posteriors = _Posteriors.of(configuration, rho, variances, nodes)
        shifts = posteriors.critical_correlations()[side] - tabulated
        moved = (own < shifts[:, None]).mean(axis=1) - (own < 0).mean()
        variance += moved.mean() ** 2 + moved.var() / parts
    return float(np.sqrt(variance))


def _spurious_share(
    configuration: Configuration, rho: float, covariances: np.ndarray, sides: np.ndarray, nodes: int
) -> float:
    """The share of all catalogs whose verdict is grossly wrong, from a few that have one."""
    if not (rows := np.flatnonzero(sides)[:_CHECKED_CATALOGS]).size:
        return 0.0
    variances = covariances[::2, rows]
    r = covariances[1, rows] / _geometric_mean(variances)
    ln_odds, _ = _Posteriors.of(configuration, rho, variances, nodes).ln_odds(r)
    wrong = sides[rows] * ln_odds < _LN_ODDS - _GROSS_ERROR
    return float(wrong.mean() * np.count_nonzero(sides) / sides.size)


@dataclass(frozen=True)
class _VarianceAxis:
    """A coordinate from -1 to 1 over the catalogs' ln variances, which compresses their tails."""

    centre: float
    scale: float
    ends: tuple[float, float]

    @classmethod
    def of(cls, variances: np.ndarray, size: int) -> _VarianceAxis:
        """Span the sample variances of catalogs of `size` events."""
        lowest, centre, highest = np.log(
            np.quantile(variances[:_SEARCHED_CATALOGS], [_OFF_GRID, 0.5, 1 - _OFF_GRID])
        )
        scale = np.sqrt(2 / size)
        ends = np.arcsinh(np.array([lowest - centre, highest - centre]) / scale)
        # A little wider, so that even a single catalog has a range.
        return cls(float(centre), float(scale), (float(ends[0]) - 0.01, float(ends[1]) + 0.01))

    def variances(self, coordinates: np.ndarray) -> np.ndarray:
        """Turn coordinates back into variances."""
        return np.exp(
            self.centre + self.scale * np.sinh(np.interp(coordinates, (-1, 1), self.ends))
        )

    def cells(self, variances: np.ndarray) -> np.ndarray:
        """Which of `_LOOKUP_SIZE` equal cells each variance lies in."""
        # Single precision is enough for that, and several times quicker.
        ratios = (variances * np.exp(-self.centre)).astype(np.float32)
        positions = np.arcsinh(np.log(ratios) / self.scale) - self.ends[0]
        positions *= _LOOKUP_SIZE / (self.ends[1] - self.ends[0])
        return positions.clip(0, _LOOKUP_SIZE - 1).astype(np.int32)


def _critical_table(
    configuration: Configuration,
    rho: float,
    first: _VarianceAxis,
    second: _VarianceAxis,
    count: int,
    nodes: int,
) -> np.ndarray:
    """Interpolate the critical correlations, less the noise's part, to (side, cell, cell)."""
    points = chebyshev.chebpts1(count)
    grids = np.meshgrid(first.variances(points), second.variances(points), indexing="ij")
    variances = np.reshape(grids, (2, -1))
    passes = min(count**2, count**2 * 2 * nodes**3 // _VALUES_PER_PASS + 1)
    critical = np.hstack(
        [
            _Posteriors.of(configuration, rho, part, nodes).critical_correlations()
            for part in np.array_split(variances, passes, axis=1)
        ]
    )
    critical = _without_noise(configuration, variances, critical)
    middles = np.linspace(-1, 1, 2 * _LOOKUP_SIZE + 1)[1::2]
    to_coefficients = np.linalg.inv(chebyshev.chebvander(points, count - 1))
    interpolation = chebyshev.chebvander(middles, count - 1) @ to_coefficients
    return interpolation @ critical.reshape(2, count, count) @ interpolation.T


@dataclass(frozen=True)
class _Posteriors:
    """The posteriors of some pairs of sample variances, for any sample correlation r.

    ln(density times quadrature weight) is `offsets + slopes * r`, shaped (pair, side of rho,
    node). `guesses` are the Gaussian approximation's critical correlations, and the exact ones are
    sought between the two `limits`.
    """

    offsets: np.ndarray
    slopes: np.ndarray
    guesses: np.ndarray
    limits: np.ndarray

    @classmethod
    def of(
        cls, configuration: Configuration, rho: float, variances: np.ndarray, nodes: int
    ) -> _Posteriors:
        """Lay out the quadrature for C11 and C22, shaped (2, pair), on either side of `rho`."""
        size = configuration.catalog_size
        factor = configuration.noise_factor
        noise = factor @ factor.T
        # The axes are the pair, the side of rho, s1, s2 and rho.
        c11, c22 = variances.reshape(2, -1, 1, 1, 1, 1)
        s1, s1_weights = _width_nodes(c11, noise[0, 0], size, _unit_rule(nodes, (-1, 1, 1)))
        s2, s2_weights = _width_nodes(c22, noise[1, 1], size, _unit_rule(nodes, (-1, 1)))
        v11 = s1**2 + noise[0, 0]
        v22 = s2**2 + noise[1, 1]
        at_rho = np.array(np.broadcast_arrays(v11, rho * s1 * s2 + noise[0, 1], v22))
        reach = _RHO_REACH * estimate(at_rho, factor, size)[1] / (1 - rho**2)
        spans = np.tanh(np.arctanh(rho) + _SIDES.reshape(2, 1, 1, 1) * reach) - rho
        positions, weights = _unit_rule(nodes, (-1,))
        v12 = at_rho[1] + (s1 * s2 * spans) * positions
        determinant = v11 * v22 - v12**2
        offsets = np.log(s1_weights * s2_weights * np.abs(spans)) + np.log(weights)
        offsets -= (size - 1) / 2 * np.log(determinant)
        offsets -= size / 2 * (v22 * c11 + v11 * c22) / determinant
        slopes = size * np.sqrt(c11 * c22) * v12 / determinant

        widths = np.sqrt(np.maximum(variances - noise.diagonal()[:, None], 0))
        totals = np.sqrt(widths**2 + noise.diagonal()[:, None])
        centres = (rho * widths.prod(axis=0) + noise[0, 1]) / totals.prod(axis=0)
        guesses = np.tanh(np.arctanh(centres) + _SIDES * CREDIBLE_SIGMAS / np.sqrt(size - 1))
        limits = np.clip(centres + _SIDES * _SEARCH_REACH / np.sqrt(size), -1, 1)
        shape = len(offsets), 2, -1
        return cls(offsets.reshape(shape), slopes.reshape(shape), guesses, limits)

    def ln_odds(self, correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log odds that rho is above the value tested, and their derivative by r."""
        terms = self.slopes * correlations[..., None, None]
        terms += self.offsets
        tops = terms.max(axis=-1, keepdims=True)
        terms -= tops
        np.exp(terms, out=terms)
        masses = terms.sum(axis=-1)
        ln_masses = np.log(masses) + tops[..., 0]
        derivatives = np.vecdot(terms, self.slopes) / masses
        return np.diff(ln_masses)[..., 0], np.diff(derivatives)[..., 0]

    def critical_correlations(self) -> np.ndarray:
        """Find the r at which each side's verdict changes, by Newton's method within a bracket.

        Where even a limit gives no verdict, the result lies beyond it by a linear extrapolation.
        That keeps it smooth enough to interpolate, also past a correlation of 1.
        """
        residuals, steps = self._newton_steps(self.limits)
        beyond = _SIDES * residuals < 0
        span = self.limits[1] - self.limits[0]
        extrapolated = self.limits + _SIDES * np.minimum(np.abs(steps), span / 2)
        r = self.guesses
        low, high = self.limits
        for _ in range(_MOST_STEPS):
            residuals, steps = self._newton_steps(r)
            low = np.where(residuals < 0, r, low)
            high = np.where(residuals > 0, r, high)
            r = np.where((low <= r + steps) & (r + steps <= high), r + steps, (low + high) / 2)
            # The step just taken squares the error that is left.
            if (beyond | (np.abs(residuals) < 0.1)).all():
                break
        return np.where(beyond, extrapolated, r)

    def _newton_steps(self, r: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far the log odds are from their critical values, and the steps towards those."""
        ln_odds, derivative = self.ln_odds(r)
        residuals = ln_odds - _SIDES * _LN_ODDS
        return residuals, -residuals / np.maximum(derivative, 1e-12)


def _unit_rule(nodes: int, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The Gauss-Legendre nodes and weights of the unit interval."""
    positions, weights = _legendre_rule(nodes)
    return (positions.reshape(shape) + 1) / 2, weights.reshape(shape) / 2


_legendre_rule = cache(legendre.leggauss)


def _width_nodes(
    sample: np.ndarray, noise: float, size: int, rule: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Quadrature nodes and weights for a population's width, given a sample variance."""
    # N C / V is a chi-square variable, whose tails Laurent and Massart (2000) bound.
    freedom = size - 2
    spread = _WIDTH_REACH * np.sqrt(2 / freedom) + _WIDTH_REACH**2 / freedom
    lowest = np.maximum(size / freedom * sample / (1 + spread), noise)
    highest = size / freedom * np.maximum(sample, noise) * np.exp(spread)
    # The nodes are even near a width of zero, and logarithmic along the tail.
    scale = np.sqrt(lowest * np.sqrt(2 / size))
    start, stop = np.arcsinh(np.sqrt(np.array([lowest, highest]) - noise) / scale)
    positions = start + (stop - start) * rule[0]
    return scale * np.sinh(positions), np.cosh(positions) * rule[1]
