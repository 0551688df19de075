"""The priors of an event: those of Table 4 of arXiv:2510.06220, and their widening."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from experiments.models.components.base import Samples

#: Half the width of the prior on the merger time.
TIME_HALF_WIDTH = 0.1

# How far each range may be widened.
_LIMITS = {
    "chirp_mass": (1.0, 1000.0),
    "mass_ratio": (0.03, 1.0),
    "luminosity_distance": (1.0, 2e5),
}
# A posterior rails if, in bins of this number over its bulk, the last has this share of the peak.
# The end of the prior then cuts off about 1% of a normal posterior.
_BINS = 25
_RAILING_HEIGHT = 0.05


@dataclass(frozen=True)
class EventPriors:
    """The priors of an event. Spin magnitudes are uniform, and all directions isotropic.

    Attributes
    ----------
    chirp_mass, mass_ratio, luminosity_distance
        The range on which each is uniform. The chirp mass is in the detector frame.
    time
        The GPS time in the middle of the prior on the merger time.
    """

    chirp_mass: tuple[float, float]
    mass_ratio: tuple[float, float]
    luminosity_distance: tuple[float, float]
    time: float

    @classmethod
    def about(cls, truth: Mapping[str, float]) -> EventPriors:
        """Make the paper's windows about a source's true values."""
        chirp = truth["chirp_mass"]
        distance = truth["luminosity_distance"]
        reach = 0.005 * chirp**2.5
        return cls(
            # The paper's fixed ends, 200 and 0.125, give way to a source near or past them.
            (max(chirp - reach, 1.0), min(chirp + reach, max(200.0, 2 * chirp))),
            (min(0.125, truth["mass_ratio"] / 1.5), 1.0),
            (max(distance / 4, 1.0), 4.2 * distance),
            truth["geocent_time"],
        )

    def railing(self, samples: Samples, weights: np.ndarray) -> list[tuple[str, int]]:
        """Find the ends of the prior at which a posterior is over 5% of its peak.

        Parameters
        ----------
        samples, weights
            The posterior.

        Returns
        -------
        list
            Each such parameter, with 0 for its lower end or 1 for its upper. A mass ratio of 1 is a
            physical limit, and does not count.
        """
        ends = []
        for name in _LIMITS:
            limits = np.array(getattr(self, name))
            bulk = np.quantile(
                samples[name], [1e-3, 1 - 1e-3], weights=weights, method="inverted_cdf"
            )
            step = np.ptp(bulk) / _BINS
            peak = np.histogram(samples[name], _BINS, bulk.tolist(), weights=weights)[0].max()
            for end in range(1 if name == "mass_ratio" else 2):
                inwards = (samples[name] - limits[end]) * (1 - 2 * end)
                if weights[inwards < step].sum() > _RAILING_HEIGHT * peak:
                    ends.append((name, end))
        return ends

    def widened(self, ends: list[tuple[str, int]]) -> EventPriors:
        """Move out the `ends` from `railing` by the range's width, or at most twofold."""
        priors = self
        for name, end in ends:
            (low, high) = getattr(priors, name)
            (least, most) = _LIMITS[name]
            if end:
                high = max(min(2 * high - low, most), high)
            else:
                low = min(max(2 * low - high, low / 2, least), low)
            priors = replace(priors, **{name: (low, high)})  # type: ignore[arg-type]
        return priors
