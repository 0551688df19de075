"""Optimal SNRs from a few dozen frequencies instead of a segment's tens of thousands.

The power |h|^2 is smooth, so a spline through a coarse grid stands in for it, while the weights
of that grid sum the full noise spectrum over the source's own segment. The grid is refined for
each source until the power is resolved.
"""

from functools import lru_cache
from itertools import product

import numpy as np

from experiments.models.components.base import Samples
from experiments.simulation.network import FREQUENCY_STEP, Network, band
from experiments.simulation.waveforms import (
    SOLAR_MASS_SECONDS,
    Waveform,
    detector_frame_masses,
    rows_of,
)

# The grids that are tried in turn. These sizes and the roughness were chosen by trial, so that
# the SNRs agree with those of the full grid to 0.1%.
_GRID_SIZES = (56, 168, 672, 2688)
# The weighted fourth differences of the power, relative to the power, that count as resolved.
_ROUGHNESS = 0.06
# No approximant has power above this frequency in units of the total mass.
_HIGHEST_MASS_FREQUENCY = 0.35
# Waveforms are generated in batches of about this many values, which fit the CPU's cache.
_VALUES_PER_BATCH = 2**16
# Sixteen frequencies to each stored one resolve even narrow lines, so longer segments need no more.
_FINEST_STEP = FREQUENCY_STEP / 16


def _projected_power(patterns: np.ndarray, polarisations: np.ndarray) -> np.ndarray:
    """Compute |F+ h+ + Fx hx|^2, shaped (source, detector, frequency)."""
    squares = np.square(patterns @ polarisations.view(float))
    return squares[..., ::2] + squares[..., 1::2]


def _batches(rows: np.ndarray, frequency_count: int) -> list[np.ndarray]:
    count = rows.size * frequency_count // _VALUES_PER_BATCH + 1
    return np.array_split(rows, min(rows.size, count))


def segment_snrs(
    network: Network, waveform: Waveform, sources: Samples, patterns: np.ndarray
) -> np.ndarray:
    """Compute optimal SNRs from every frequency of each source's segment.

    Parameters
    ----------
    network, waveform
        The detectors, and the signals' model.
    sources, patterns
        The sources, and their antenna patterns, shaped (source, detector, 2).

    Returns
    -------
    numpy.ndarray
        Shaped (source, detector), and NaN where the waveform fails.
    """
    squares = np.empty(patterns.shape[:2])
    durations = waveform.duration(sources)
    for duration in np.unique(durations):
        weights = (
            4 / duration / network.psds_at(band(waveform.f_low, waveform.f_high, 1 / duration))
        )
        for rows in _batches(np.flatnonzero(durations == duration), weights.shape[1]):
            polarisations = waveform.on_segment(rows_of(sources, rows), duration)
            power = _projected_power(patterns[rows], polarisations)
            squares[rows] = np.einsum("sdf,df->sd", power, weights)
    return np.sqrt(squares)


def coarse_snrs(
    network: Network,
    waveform: Waveform,
    sources: Samples,
    patterns: np.ndarray,
    refine: bool = True,
) -> np.ndarray:
    """Compute optimal SNRs as `segment_snrs` does, but on few frequencies and so far faster.

    Parameters
    ----------
    network, sources, patterns
        As for `segment_snrs`.
    waveform
        Its approximant must be one that LAL evaluates at any frequencies.
    refine
        Whether to refine each source's grid until its power is resolved. Without that, beats
        between higher modes can leave errors of a few per cent.
    """
    snrs = np.empty(patterns.shape[:2])
    highest = _HIGHEST_MASS_FREQUENCY / (sum(detector_frame_masses(sources)) * SOLAR_MASS_SECONDS)
    # Heavy sources get a grid that ends early, in steps of half an octave.
    steps = np.floor(2 * np.log2(waveform.f_high / np.clip(highest, 2 * waveform.f_low, None)))
    tops = waveform.f_high * 2 ** (-np.maximum(steps, 0) / 2)
    durations = waveform.duration(sources)
    pending = np.ones(len(snrs), bool)
    for size in _GRID_SIZES:
        for top, duration in product(np.unique(tops[pending]), np.unique(durations[pending])):
            if not (alike := pending & (tops == top) & (durations == duration)).any():
                continue
            nodes, weights = _quadrature(network, waveform, top, duration, size)
            for rows in _batches(np.flatnonzero(alike), size):
                polarisations = waveform.at_frequencies(rows_of(sources, rows), nodes)
                power = _projected_power(patterns[rows], polarisations * nodes ** (7 / 6))
                squares = np.einsum("sdf,df->sd", power, weights)
                wiggles = np.abs(np.diff(power, 4))
                roughness = np.einsum("sdf,df->s", wiggles, np.abs(weights[:, 2:-2]))
                snrs[rows] = np.sqrt(np.maximum(squares, 0))
                pending[rows] = refine & (roughness > _ROUGHNESS * squares.sum(axis=1))
    if pending.any():
        snrs[pending] = segment_snrs(
            network, waveform, rows_of(sources, pending), patterns[pending]
        )
    return snrs


def _summed_frequencies(
    waveform: Waveform, top: float, duration: float
) -> tuple[np.ndarray, float]:
    """List a segment's frequencies up to `top`, and their spacing.

    Each bin stands for half a step on either side, so the interval that a sum covers depends on
    the duration. That matters where a detector is sensitive at the edge of the band. A long
    segment gets fewer bins, which cover the same interval.
    """
    first = np.ceil(waveform.f_low * duration)
    last = min(np.ceil(waveform.f_high * duration) - 1, np.floor(top * duration))
    width = (last - first + 1) / duration
    count = round(width / max(1 / duration, _FINEST_STEP))
    step = width / count
    return (first - 0.5) / duration + (np.arange(count) + 0.5) * step, step


@lru_cache(maxsize=256)
def _quadrature(
    network: Network, waveform: Waveform, top: float, duration: float, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Find frequencies, and per detector the weights that turn f^(7/3) |h|^2 there into SNR^2.

    The factor flattens the inspiral's power. A cubic spline through those values is linear in
    them, so its sum over the whole spectrum is a weighted sum of the values.
    """
    from scipy.interpolate import BSpline
    from scipy.sparse.linalg import spsolve

    frequencies, step = _summed_frequencies(waveform, top, duration)
    ln_frequencies = np.log(frequencies)
    nodes = np.linspace(ln_frequencies[0], ln_frequencies[-1], size)
    knots = np.r_[[nodes[0]] * 4, nodes[2:-2], [nodes[-1]] * 4]
    full_weights = 4 * step * frequencies ** (-7 / 3) / network.psds_at(frequencies)
    per_spline = BSpline.design_matrix(ln_frequencies, knots, 3).T @ full_weights.T
    weights = spsolve(BSpline.design_matrix(nodes, knots, 3).T, per_spline)
    return np.exp(nodes), np.ascontiguousarray(weights.reshape(size, -1).T)
