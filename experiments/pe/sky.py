"""A proposal for the sky position and arrival time, which serves every waveform of an event."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import softmax

from experiments.pe.heterodyne import (
    TABLE_HALF_WIDTH,
    Heterodyne,
    pattern_products,
    polarisation_powers,
)
from experiments.pe.priors import TIME_HALF_WIDTH
from experiments.simulation.network import Network, sidereal_time

# Leaves room in the table for the travel between detectors.
_REACH = TABLE_HALF_WIDTH - 0.045
# The constants below are tuned. They change the cost alone, as the weights undo any proposal.
# The first boxes cover the whole sky, at the loudest steps of the arrival time.
_TIME_STEP = 1e-3
_TIME_STEPS = 24
_SKY_STEPS = 48
# The best boxes are then cut into eight, this many times.
_SPLITS = 4
_SPLIT_CELLS = 3000
# The proposal aims wide, and a share of it ignores the data.
_INVERSE_TEMPERATURE = 0.7
_BLIND_SHARE = 0.03
_PSI_STEPS = 24
_BLIND_PSI_SHARE = 0.1
_INCLINATIONS = (0.3, 1.0, np.pi / 2, np.pi - 1.0, np.pi - 0.3)


@dataclass(frozen=True, eq=False)
class SkyFrame:
    """Coordinates on the unit cube in which the posterior of the sky and the time is simple.

    They are the delay between the two loudest detectors, the azimuth about their baseline, and the
    arrival time at the loudest.

    Attributes
    ----------
    network, time
        The detectors, and the GPS time of the event.
    axes
        The Earth-fixed unit vectors of the frame, as columns. The first is along the baseline.
    loudest
        The index of the loudest detector.
    """

    network: Network
    time: float
    axes: np.ndarray
    loudest: int

    def sources(
        self, unit: np.ndarray, psi: np.ndarray
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Map coordinates to sky positions and times.

        Parameters
        ----------
        unit, psi
            The coordinates, shaped (point, 3), and the polarisation angle of each point.

        Returns
        -------
        sources
            dict: The sky positions, with their geocentric `offset` from `time`.
        arrivals
            numpy.ndarray: The offset of the arrival at each detector, shaped (point, detector).
        """
        along = 2 * unit[:, 0] - 1
        azimuth = 2 * np.pi * unit[:, 1]
        across = np.sqrt(1 - along**2)
        x, y, z = self.axes @ [along, across * np.cos(azimuth), across * np.sin(azimuth)]
        sources = {
            "ra": (np.arctan2(y, x) + sidereal_time(self.time)) % (2 * np.pi),
            "dec": np.arcsin(z.clip(-1, 1)),
            "psi": psi,
            "geocent_time": np.full(len(unit), self.time),
        }
        delays = self.network.delays(sources)
        offsets = _REACH * (2 * unit[:, 2] - 1) - delays[:, self.loudest]
        return sources | {"offset": offsets}, offsets[:, None] + delays


@dataclass(frozen=True, eq=False)
class _Filters:
    """Some waveforms' matched filters, in time steps of `step`.

    `series` is (detector, time, polarisation, waveform), `powers` (detector, product, waveform).
    """

    series: np.ndarray
    powers: np.ndarray
    step: float

    def rows_at(self, offsets: np.ndarray) -> np.ndarray:
        return np.rint((offsets + TABLE_HALF_WIDTH) / self.step).astype(int)

    def projections(self, frame: SkyFrame, unit: np.ndarray) -> tuple[np.ndarray, ...]:
        """The overlaps u and v of the signals at psi = 0 and pi/4 with the data, and uu, vv and uv.

        The signal at any psi is a real blend of those two. Each is shaped (point, waveform).
        """
        sources, arrivals = frame.sources(unit, np.zeros(len(unit)))
        arriving = self.series[np.arange(len(self.series)), self.rows_at(arrivals)]
        first = frame.network.antenna_patterns(sources).astype(np.float32)
        second = np.stack([first[..., 1], -first[..., 0]], -1)
        flat = arriving.reshape(len(unit), -1, arriving.shape[-1])
        u, v = (np.einsum("nk,nkw->nw", x.reshape(len(unit), -1), flat) for x in (first, second))
        powers = self.powers.reshape(-1, self.powers.shape[-1])
        uu, vv, both = (
            pattern_products(x).reshape(len(unit), -1) @ powers
            for x in (first, second, first + second)
        )
        floor = 1e-4 * (uu + vv) + 1e-30
        return u, v, uu + floor, vv + floor, (both - uu - vv) / 2


@dataclass(frozen=True, eq=False)
class SkyProposal:
    """A proposal that is uniform within each of many boxes, which fill a `SkyFrame`.

    Attributes
    ----------
    frame
        The coordinates.
    guides
        The matched filters from which the polarisation angle is proposed.
    corners, sizes, shares
        The lowest corner of each box, its sides, and its share of the draws.
    """

    frame: SkyFrame
    guides: _Filters
    corners: np.ndarray
    sizes: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, heterodyne: Heterodyne, learned: np.ndarray) -> SkyProposal:
        """Split the boxes in which some waveforms fit, until they resolve the peaks.

        Parameters
        ----------
        heterodyne
            The event's data. Its reference is used at several inclinations.
        learned
            The heterodyne ratios of further waveforms.
        """
        event = heterodyne.event
        reference = event.near_reference(phase=0, luminosity_distance=1)
        inclinations = [
            event.reference["theta_jn"],
            np.pi - event.reference["theta_jn"],
            *_INCLINATIONS,
        ]
        variants = {name: np.repeat(value, len(inclinations)) for name, value in reference.items()}
        ratios = heterodyne.ratios(variants | {"theta_jn": np.array(inclinations)})[0]
        ratios = np.concatenate([ratios, learned]) / np.abs(ratios).max()
        scale = heterodyne.norms.max()
        series = np.tensordot(heterodyne.overlaps, ratios.conj().T, 1) / np.sqrt(scale)
        series = series.astype(np.complex64)
        powers = np.tensordot(heterodyne.norms / scale, polarisation_powers(ratios).T, 1)
        patterns = event.network.antenna_patterns(reference)[0]
        order = np.argsort(-np.einsum("dk,dk->d", pattern_products(patterns), powers[..., 0]))
        locations = event.network.locations[order[:2]]
        baseline = locations[0] - locations[-1] if order.size > 1 else locations[0]
        axes = np.linalg.qr(baseline[:, None], mode="complete")[0]
        frame = SkyFrame(event.network, heterodyne.centre, axes, int(order[0]))

        filters = _Filters(series, powers, heterodyne.step)

        def ln_likelihoods_at(unit: np.ndarray) -> np.ndarray:
            return _best_ln_likelihoods(*filters.projections(frame, unit))

        steps = round(2 * _REACH / _TIME_STEP)
        middles = _REACH * (2 * (np.arange(steps) + 0.5) / steps - 1)
        loudness = np.abs(series[order[0], filters.rows_at(middles), :, 0] @ patterns[order[0]])
        loudness *= np.abs(middles) < TIME_HALF_WIDTH + 0.03
        ranked = np.argsort(-loudness)
        sky = np.arange(_SKY_STEPS) / _SKY_STEPS
        corners = np.stack(np.meshgrid(sky, sky, ranked[:_TIME_STEPS] / steps), -1).reshape(-1, 3)
        sizes = np.tile([1 / _SKY_STEPS, 1 / _SKY_STEPS, 1 / steps], (len(corners), 1))
        ln_likelihoods = ln_likelihoods_at(corners + sizes / 2)
        octants = np.array(list(product((0, 1), repeat=3)))
        for split in range(_SPLITS):
            # A large box may hide a peak far above the value at its middle.
            inverse_temperature = _INVERSE_TEMPERATURE * (split + 1) / _SPLITS
            order = np.argsort(-_shares(ln_likelihoods, sizes, inverse_temperature))
            top = order[:_SPLIT_CELLS]
            rest = order[_SPLIT_CELLS:]
            halves = np.repeat(sizes[top] / 2, 8, axis=0)
            parts = (corners[top, None] + octants * sizes[top, None] / 2).reshape(-1, 3)
            corners = np.vstack([corners[rest], parts])
            sizes = np.vstack([sizes[rest], halves])
            ln_likelihoods = np.vstack(
                [ln_likelihoods[rest], ln_likelihoods_at(parts + halves / 2)]
            )
        shares = (1 - _BLIND_SHARE) * _shares(ln_likelihoods, sizes, _INVERSE_TEMPERATURE)

        others = ranked[_TIME_STEPS:, None] / steps
        corners = np.vstack([corners, np.hstack([0 * others, 0 * others, others])])
        sizes = np.vstack([sizes, np.tile([1, 1, 1 / steps], (len(others), 1))])
        shares = np.append(shares, np.zeros(len(others))) + _BLIND_SHARE * sizes.prod(axis=1)
        best = slice(-len(learned) or None, None)
        guides = _Filters(series[..., best].copy(), powers[..., best].copy(), heterodyne.step)
        return cls(frame, guides, corners, sizes, shares)

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.cumsum(self.shares)[:-1]

    def draw(
        self, rng: np.random.Generator, size: int
    ) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        """Draw `size` extrinsic samples with `rng`.

        Returns
        -------
        sources, arrivals
            As `SkyFrame.sources` gives them.
        ratios
            numpy.ndarray: The density of the prior over that of the proposal, at each.
        """
        boxes = np.searchsorted(self._edges, (np.arange(size) + rng.random()) / size)
        unit = self.corners[boxes] + self.sizes[boxes] * rng.random((size, 3))
        ratios = self.sizes[boxes].prod(axis=1) / self.shares[boxes] * _REACH / TIME_HALF_WIDTH
        chances = _psi_chances(*self.guides.projections(self.frame, unit))
        steps = np.sum(np.cumsum(chances, axis=1)[:, :-1] < rng.random((size, 1)), axis=1)
        psi = np.pi / 2 * ((steps + rng.random(size)) / _PSI_STEPS + rng.integers(2, size=size))
        return *self.frame.sources(unit, psi), ratios / _PSI_STEPS / chances[np.arange(size), steps]


def _best_ln_likelihoods(
    u: np.ndarray, v: np.ndarray, uu: np.ndarray, vv: np.ndarray, uv: np.ndarray
) -> np.ndarray:
    """ln L at the best amplitude, phase and psi: an eigenproblem of size two."""
    determinant = uu * vv - uv**2
    product = u * v.conj()
    half = (vv * np.abs(u) ** 2 + uu * np.abs(v) ** 2 - 2 * uv * product.real) / (2 * determinant)
    squared_snr = half + np.sqrt(np.maximum(half**2 - product.imag**2 / determinant, 0))
    # A louder source may lie further away, where the prior has more room.
    return (squared_snr + np.log(uu + vv)) / 2


def _psi_chances(
    u: np.ndarray, v: np.ndarray, uu: np.ndarray, vv: np.ndarray, uv: np.ndarray
) -> np.ndarray:
    """Each point's chances for steps of psi over a quarter turn. Edge-on, few steps fit at all."""
    turns = np.pi * (np.arange(_PSI_STEPS) + 0.5) / _PSI_STEPS
    blends = np.array([np.cos(turns) ** 2, np.sin(turns) ** 2, np.sin(2 * turns)], np.float32).T
    fits, norms = (
        blends @ np.stack(terms, axis=1).astype(np.float32)
        for terms in ((np.abs(u) ** 2, np.abs(v) ** 2, (u * v.conj()).real), (uu, vv, uv))
    )
    ln_likelihoods = _INVERSE_TEMPERATURE / 2 * fits / norms
    masses = np.exp(ln_likelihoods - ln_likelihoods.max(axis=(1, 2), keepdims=True)).sum(
        axis=2, dtype=float
    )
    masses /= masses.sum(axis=1, keepdims=True)
    return (1 - _BLIND_PSI_SHARE) * masses + _BLIND_PSI_SHARE / _PSI_STEPS


def _shares(
    ln_likelihoods: np.ndarray, sizes: np.ndarray, inverse_temperature: float
) -> np.ndarray:
    """Each box's share of the draws: half by how well any waveform fits, half for each alike."""
    ln_masses = inverse_temperature * ln_likelihoods + np.log(sizes.prod(axis=1, keepdims=True))
    return (softmax(ln_masses).sum(axis=1) + softmax(ln_masses, axis=0).mean(axis=1)) / 2
