"""A proposal for the sky position and arrival time, which serves every waveform of an event."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import logsumexp

from experiments.pe.heterodyne import TABLE_REACH, Heterodyne
from experiments.pe.priors import TIME_REACH
from experiments.sampling.weights import normalised, resample
from experiments.simulation.network import Network, sidereal_time

# Leaves room in the table for the travel between detectors.
_REACH = TABLE_REACH - 0.045
_TIME_STEP, _TIME_STEPS, _SKY_STEPS = 1e-3, 32, 48
_SPLITS, _SPLIT_CELLS = 4, 3000
# The proposal aims wide, and a share of it ignores the data.
_LEVEL, _BLIND_SHARE = 0.7, 0.03
# Plus and cross amplitudes of face-on, inclined and edge-on sources, at several angles psi.
_ORIENTATIONS = np.array(
    [
        [np.cos(angle) + 1j * ratio * np.sin(angle), 1j * ratio * np.cos(angle) - np.sin(angle)]
        for ratio, count in ((1, 1), (-1, 1), (0.75, 3), (-0.75, 3), (0.35, 6), (-0.35, 6), (0, 8))
        for angle in np.arange(count) * np.pi / count
    ],
    np.complex64,
).T


@dataclass(frozen=True, eq=False)
class SkyFrame:
    """Unit coordinates in which the posterior is plain: the delay between the two loudest
    detectors, the azimuth about their baseline, and the arrival time at the loudest."""

    network: Network
    time: float
    axes: np.ndarray
    loudest: int

    def sources(
        self, unit: np.ndarray, psi: np.ndarray
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Sky positions with their geocentric `offset` from `time`, and the arrivals' offsets."""
        along, azimuth = 2 * unit[:, 0] - 1, 2 * np.pi * unit[:, 1]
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
class SkyProposal:
    """Disjoint boxes in a `SkyFrame`, each with its share of the draws.

    `searched` says which time steps they fill. A last, blind share covers the rest as well.
    """

    frame: SkyFrame
    corners: np.ndarray
    sizes: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, heterodyne: Heterodyne) -> "SkyProposal":
        """Split the boxes in which the reference waveform fits, until they resolve its peaks."""
        event = heterodyne.event
        reference = event.near_reference(phase=0, luminosity_distance=1)
        templates = (
            event.network.antenna_patterns(reference)[0] @ heterodyne.ratios(reference)[0][0]
        )
        order = np.argsort(-np.sum(heterodyne.norms * np.abs(templates) ** 2, axis=1))
        template = templates[order[0]]
        sigmas = np.sqrt(heterodyne.norms @ np.abs(template) ** 2)
        snrs = (heterodyne.overlaps @ template.conj() / sigmas[:, None]).astype(np.complex64)
        locations = event.network.locations[order[:2]]
        baseline = locations[0] - locations[-1] if order.size > 1 else locations[0]
        axes = np.linalg.qr(baseline[:, None], mode="complete")[0]
        frame = SkyFrame(event.network, heterodyne.centre, axes, int(order[0]))

        def rows_at(offsets: np.ndarray) -> np.ndarray:
            return np.rint((offsets + TABLE_REACH) / heterodyne.step).astype(int)

        def heights_at(unit: np.ndarray) -> np.ndarray:
            sources, arrivals = frame.sources(unit, np.zeros(len(unit)))
            responses = event.network.antenna_patterns(sources) * (sigmas / sigmas.max())[:, None]
            return _fit_heights(responses, snrs[np.arange(len(snrs)), rows_at(arrivals)])

        steps = round(2 * _REACH / _TIME_STEP)
        middles = _REACH * (2 * (np.arange(steps) + 0.5) / steps - 1)
        loudness = np.abs(snrs[order[0], rows_at(middles)]) * (np.abs(middles) < TIME_REACH + 0.03)
        ranked = np.argsort(-loudness)
        sky = np.arange(_SKY_STEPS) / _SKY_STEPS
        corners = np.stack(np.meshgrid(sky, sky, ranked[:_TIME_STEPS] / steps), -1).reshape(-1, 3)
        sizes = np.tile([1 / _SKY_STEPS, 1 / _SKY_STEPS, 1 / steps], (len(corners), 1))
        heights, octants = (
            heights_at(corners + sizes / 2),
            np.array(list(product((0, 1), repeat=3))),
        )
        for split in range(_SPLITS):
            # A large box may hide a peak far above the height at its middle.
            level = _LEVEL * (split + 1) / _SPLITS
            order = np.argsort(-(level * heights + np.log(sizes.prod(axis=1))))
            top, rest = order[:_SPLIT_CELLS], order[_SPLIT_CELLS:]
            halves = np.repeat(sizes[top] / 2, 8, axis=0)
            parts = (corners[top, None] + octants * sizes[top, None] / 2).reshape(-1, 3)
            corners, sizes = np.vstack([corners[rest], parts]), np.vstack([sizes[rest], halves])
            heights = np.append(heights[rest], heights_at(parts + halves / 2))
        volumes = sizes.prod(axis=1)
        shares = (1 - _BLIND_SHARE) * normalised(_LEVEL * heights + np.log(volumes))

        others = ranked[_TIME_STEPS:, None] / steps
        corners = np.vstack([corners, np.hstack([0 * others, 0 * others, others])])
        sizes = np.vstack([sizes, np.tile([1, 1, 1 / steps], (len(others), 1))])
        shares = np.append(shares, np.zeros(len(others))) + _BLIND_SHARE * sizes.prod(axis=1)
        return cls(frame, corners, sizes, shares)

    def draw(
        self, rng: np.random.Generator, size: int
    ) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        """Sources and arrivals as `SkyFrame.sources` gives them, and their prior over proposal."""
        boxes = resample(rng, np.log(self.shares), size)
        unit = self.corners[boxes] + self.sizes[boxes] * rng.random((size, 3))
        ratios = self.sizes[boxes].prod(axis=1) / self.shares[boxes] * _REACH / TIME_REACH
        return *self.frame.sources(unit, rng.uniform(0, np.pi, size)), ratios


def _fit_heights(responses: np.ndarray, snrs: np.ndarray) -> np.ndarray:
    """ln L of a plain source, summed over orientations, from (point, detector) complex SNRs."""
    signals = responses.astype(np.complex64) @ _ORIENTATIONS
    squares = np.sum(np.abs(signals) ** 2, axis=1) + 1e-12
    overlaps = np.abs(np.einsum("pdo,pd->po", signals.conj(), snrs))
    return logsumexp(_LEVEL * (overlaps**2 / squares + np.log(squares)) / 2, axis=1) / _LEVEL
