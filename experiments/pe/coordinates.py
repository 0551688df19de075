"""A map of the unit cube to an event's nine intrinsic parameters that straightens its posterior."""

from dataclasses import dataclass

import numpy as np

from experiments.models.components.base import Samples
from experiments.pe.event import EventData
from experiments.pe.priors import EventPriors
from experiments.simulation.waveforms import SOLAR_MASS_SECONDS, chirp_per_primary

DIMENSIONS = 9

# Above this chirp mass the inspiral is too short for its phase to tie the parameters together.
_HEAVIEST_SHEARED = 20.0
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Coordinates in which one is the effective spin, and a light event's chirp mass is sheared.

    The shear moves the chirp mass, cyclically within its range, to where the inspiral's phase stays
    that of the reference.

    Attributes
    ----------
    priors
        The event's priors.
    reference
        Parameters near the signal's, as one sample.
    projections
        How far the chirp mass must move for a change in each post-Newtonian term of the phase. It
        is None for a heavy event.
    """

    priors: EventPriors
    reference: Samples
    projections: np.ndarray | None

    @classmethod
    def of(cls, event: EventData, priors: EventPriors) -> Coordinates:
        """Make the coordinates for an event and its priors.

        The higher orders of the phase are projected on the leading one by least squares, weighted
        by the signal's power, with a free time and phase.
        """
        reference = event.near_reference()
        chirp = event.reference["chirp_mass"]
        if chirp > _HEAVIEST_SHEARED:
            return cls(priors, reference, None)
        speeds = np.cbrt(np.pi * chirp * SOLAR_MASS_SECONDS * event.segment.frequencies)
        roots = np.sqrt(event.segment.weights.sum(axis=0) * speeds**-7 * (speeds < 0.33))
        columns = (
            speeds[:, None] ** np.array([-5.0, 0, 3, -3, -2, -1]) * roots[:, None] / roots.max()
        )
        return cls(priors, reference, np.linalg.lstsq(columns[:, :3], columns[:, 3:])[0][0])

    def intrinsic(self, unit: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Map rows of the unit cube to the intrinsic parameters.

        Returns
        -------
        samples
            dict: The nine parameters.
        ln_density
            numpy.ndarray: The log density of the prior on the cube, which is not uniform.
        """
        chirp, ratio, effective, split, *rest = unit.clip(_TINY, 1 - _TINY).T
        q = self.priors.mass_ratio[0] + np.ptp(self.priors.mass_ratio) * ratio
        total = (2 * effective - 1) * (1 + q)
        low = np.maximum((total - 1) / q, -1)
        high = np.minimum((total + 1) / q, 1)
        second = low + (high - low) * split
        samples = {"mass_ratio": q}
        density = 2 * (1 + q) * (high - low)
        for index, along in enumerate((total - q * second, second), 1):
            # For uniform isotropic spins p(s_z) = -ln|s_z| / 2, and given that, p(a) ~ 1 / a.
            least = np.abs(along).clip(_TINY, 1 - _TINY)
            # LAL refuses a magnitude that its own rounding takes above 1.
            samples[f"a_{index}"] = magnitude = np.minimum(
                least ** (1 - rest[index - 1]), 1 - _TINY
            )
            samples[f"cos_tilt_{index}"] = np.copysign(least / magnitude, along).clip(-1, 1)
            density *= -np.log(least) / 2
        lightest, heaviest = self.priors.chirp_mass
        if self.projections is not None:
            change = self.projections @ (_higher_orders(samples) - _higher_orders(self.reference))
            ridge = self.reference["chirp_mass"] * np.exp(0.6 * change)
            chirp = (chirp - 0.5 + (ridge - lightest) / (heaviest - lightest)) % 1
        return samples | {
            "chirp_mass": lightest + (heaviest - lightest) * chirp,
            "theta_jn": np.arccos(2 * rest[2] - 1),
            "phi_jl": (self.reference["phi_jl"] + 2 * np.pi * (rest[3] - 0.5)) % (2 * np.pi),
            "phi_12": 2 * np.pi * rest[4],
        }, np.log(density)


def _higher_orders(samples: Samples) -> np.ndarray:
    """The 1, 1.5 and 2PN terms of the phase, relative to the leading one at a fixed chirp mass."""
    q = samples["mass_ratio"]
    eta = q / (1 + q) ** 2
    first, second = (samples[f"a_{i}"] * samples[f"cos_tilt_{i}"] for i in (1, 2))
    spin_orbit = (113 * (first + q**2 * second) / (1 + q) ** 2 + 75 * eta * (first + second)) / 3
    terms = (
        3715 / 756 + 55 / 9 * eta,
        spin_orbit - 16 * np.pi,
        15293365 / 508032
        + 27145 / 504 * eta
        + 3085 / 72 * eta**2
        - 50 * ((first + q * second) / (1 + q)) ** 2,
    )
    # The orbital speed is that of the chirp mass, times (M / Mc)^(1/3).
    speed_ratio = np.cbrt((1 + q) / chirp_per_primary(q))
    return np.array([term * speed_ratio**power for power, term in enumerate(terms, 2)])
