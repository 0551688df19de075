"""An upper bound on each source's optimal SNR that needs no waveform.

A source is at most as loud as one of the same masses whose spins, of the same sizes, are
aligned with its orbit, seen from the best direction that its precession can offer. That is not
proven, so the search checks every waveform that it computes against the bound.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from experiments.models.components.base import Samples
from experiments.simulation.waveforms import Waveform, detector_frame_masses

# Their amplitude falls away from face-on in a known way. Any other gets no credit for inclination.
_QUADRUPOLE_ONLY = {"IMRPhenomXP", "IMRPhenomXAS", "IMRPhenomD", "IMRPhenomPv2", "TaylorF2"}
# Margins for interpolation and, with higher modes, for the orientations that were not tabulated.
# They were chosen by trial. One that is too small costs a second search, and loses no source.
_QUADRUPOLE_MARGIN = 1.04
_GENERAL_MARGIN = 1.35
# Evenly spaced nodes: ln(detector-frame total mass), ln(mass ratio) and both spin magnitudes.
_LOWEST = np.array([np.log(4.0), np.log(0.01), 0.0, 0.0])
_HIGHEST = np.array([np.log(2000.0), 0.0, 1.0, 1.0])
# The fine grid takes seconds on the quick path. The sparse one serves where waveforms are slow.
_FINE_NODES = (96, 14, 6, 3)
_SPARSE_NODES = (40, 8, 3, 2)
# The (theta_jn, phase) pairs that are tried with higher modes, which can be loudest off the axis.
_GENERAL_VIEWS = ((0.0, 0.0), (0.7, 0.0), (1.3, 2.0))
# A spin of exactly 1 is outside the range of some approximants.
_HIGHEST_SPIN = 0.999
# A lighter companion is quieter, and its signal too long to be worth generating.
_LIGHTEST_SECONDARY = 2.0
# Finite stand-ins for the ln SNR of no signal, and of one that is not known and so not bounded.
_LN_SILENT = -30.0
_LN_UNKNOWN = 300.0
# The orbital angular momentum at merger, over eta M^2, is above this.
_LEAST_ORBITAL_MOMENTUM = 2.5


def aligned_sources(
    total_mass: np.ndarray,
    mass_ratio: np.ndarray | float,
    a_1: np.ndarray | float,
    a_2: np.ndarray | float,
    theta_jn: float,
    phase: float = 0.0,
) -> dict[str, np.ndarray]:
    """Make sources at 1 Mpc, without redshift, whose spins are aligned with their orbits.

    Parameters
    ----------
    total_mass
        The total mass of each source, in solar masses.
    mass_ratio, a_1, a_2
        One value for all sources, or one for each.
    theta_jn, phase
        The inclination and the orbital phase of them all.
    """
    values = {
        "mass_1": total_mass / (1 + mass_ratio),
        "mass_ratio": mass_ratio,
        "a_1": a_1,
        "a_2": a_2,
        "theta_jn": theta_jn,
        "phase": phase,
        **dict.fromkeys(("cos_tilt_1", "cos_tilt_2", "luminosity_distance"), 1.0),
        **dict.fromkeys(("redshift", "phi_12", "phi_jl"), 0.0),
    }
    return {name: value + np.zeros(total_mass.size) for name, value in values.items()}


@dataclass(frozen=True, eq=False)
class SnrBound:
    """A table of the largest optimal SNRs, and the bounds that follow from it.

    Attributes
    ----------
    ln_snrs
        ln of the largest SNR at 1 Mpc for an antenna pattern of 1. Its axes are the detector, the
        total mass, the mass ratio and the two spin magnitudes.
    waveform
        The waveform that it was computed with.
    """

    ln_snrs: np.ndarray
    waveform: Waveform

    @classmethod
    def tabulate(
        cls,
        snrs: Callable[[Samples, np.ndarray], np.ndarray],
        detectors: int,
        waveform: Waveform,
        quick: bool,
    ) -> SnrBound:
        """Compute the table. Where a waveform fails, nothing is ruled out.

        Parameters
        ----------
        snrs
            From sources and their antenna patterns to optimal SNRs, shaped (source, detector).
        detectors
            The number of detectors.
        waveform
            The waveform that `snrs` uses.
        quick
            Whether `snrs` is quick enough for a fine grid.
        """
        quadrupole = waveform.approximant in _QUADRUPOLE_ONLY
        shape = _FINE_NODES if quadrupole and quick else _SPARSE_NODES
        axes = map(np.linspace, _LOWEST, _HIGHEST, shape, strict=True)
        ln_mass, ln_ratio, a_1, a_2 = (grid.ravel() for grid in np.meshgrid(*axes, indexing="ij"))
        total_mass = np.exp(ln_mass)
        least_ratio = _LIGHTEST_SECONDARY / (total_mass - _LIGHTEST_SECONDARY)
        ratio = np.clip(np.exp(ln_ratio), least_ratio, 1)
        binary = (total_mass, ratio, a_1.clip(0, _HIGHEST_SPIN), a_2.clip(0, _HIGHEST_SPIN))
        views = _GENERAL_VIEWS[:1] if quadrupole else _GENERAL_VIEWS
        plus_only = np.broadcast_to([1.0, 0.0], (ln_mass.size, detectors, 2))
        by_view = [snrs(aligned_sources(*binary, *view), plus_only) for view in views]
        with np.errstate(divide="ignore"):
            table = np.log(np.max(by_view, axis=0))
        table = np.nan_to_num(table, nan=_LN_UNKNOWN, neginf=_LN_SILENT)
        table = table.T.reshape(detectors, *shape)
        # A tilted spin has a smaller aligned part, so each node must also cover the smaller spins.
        for spin_axis in (3, 4):
            table = np.maximum.accumulate(table, axis=spin_axis)
        return cls(table, waveform)

    def best_case(self, sources: Samples) -> np.ndarray:
        """Give the network SNR of equal masses with maximal spins, face-on above every detector.

        This is the cut of arXiv:2510.06220, which is no bound on the observed SNR.
        """
        return self._by_total_mass(self.ln_snrs[:, :, -1, -1, -1], sources)

    def of_network(self, sources: Samples) -> np.ndarray:
        """Bound each source's network SNR, quickly, from its total mass and distance alone."""
        return self._by_total_mass(self._with_margins.max(axis=(2, 3, 4)), sources)

    def per_detector(self, sources: Samples, patterns: np.ndarray) -> np.ndarray:
        """Bound the SNRs more tightly, from the masses, the spins and the antenna patterns.

        Returns
        -------
        numpy.ndarray
            Shaped (source, detector).
        """
        from scipy.ndimage import map_coordinates

        total_mass = np.add(*detector_frame_masses(sources))
        values = (np.log(total_mass), np.log(sources["mass_ratio"]), sources["a_1"], sources["a_2"])
        positions = np.array([self._positions(value, axis) for axis, value in enumerate(values)])
        # Rounding must not push q = 1 or a spin of 1 past the last node.
        positions[1:] *= 1 - 1e-12
        ln_snrs = [
            map_coordinates(table, positions, order=1, cval=_LN_UNKNOWN)
            for table in self._with_margins
        ]
        scale = 1 / sources["luminosity_distance"]
        if self.waveform.approximant in _QUADRUPOLE_ONLY:
            scale *= _best_inclination_factor(sources)
        return (np.exp(ln_snrs) * scale).T * np.hypot(patterns[..., 0], patterns[..., 1])

    @cached_property
    def _with_margins(self) -> np.ndarray:
        # Where the SNR plunges with mass, interpolation would undercut it: use the node before.
        table = self.ln_snrs.copy()
        table[:, 1:] = np.maximum(table[:, 1:], table[:, :-1])
        quadrupole = self.waveform.approximant in _QUADRUPOLE_ONLY
        return table + np.log(_QUADRUPOLE_MARGIN if quadrupole else _GENERAL_MARGIN)

    def _by_total_mass(self, ln_snrs: np.ndarray, sources: Samples) -> np.ndarray:
        """Interpolate a table over (detector, total mass) into network SNRs at each distance."""
        network = np.logaddexp.reduce(2 * ln_snrs) / 2
        position = self._positions(np.log(np.add(*detector_frame_masses(sources))), 0)
        node = np.clip(position.astype(int), 0, network.size - 2)
        ln_snr = network[node] + (position - node) * np.diff(network)[node]
        ln_snr[(position < 0) | (position > network.size - 1)] = _LN_UNKNOWN
        return np.exp(ln_snr) / sources["luminosity_distance"]

    def _positions(self, values: np.ndarray, axis: int) -> np.ndarray:
        """Turn values into fractional indices along one of the four axes of the nodes."""
        nodes = self.ln_snrs.shape[axis + 1]
        return (values - _LOWEST[axis]) * ((nodes - 1) / (_HIGHEST[axis] - _LOWEST[axis]))


def _best_inclination_factor(sources: Samples) -> np.ndarray:
    """Find the largest (1 + cos^2 inclination) / 2 that precession can bring about.

    The orbital angular momentum circles the total one on a cone. Its opening angle is largest at
    merger, and with the in-plane spins parallel. Angular momenta here are in units of mass_1^2.
    """
    ratio = sources["mass_ratio"]
    spins = (sources["a_1"], sources["a_2"] * ratio**2)
    cosines = (sources["cos_tilt_1"], sources["cos_tilt_2"])
    along = _LEAST_ORBITAL_MOMENTUM * ratio + spins[0] * cosines[0] + spins[1] * cosines[1]
    across = spins[0] * np.sqrt(1 - cosines[0] ** 2) + spins[1] * np.sqrt(1 - cosines[1] ** 2)
    from_face_on = np.pi / 2 - np.abs(sources["theta_jn"] - np.pi / 2)
    return (1 + np.cos(np.maximum(from_face_on - np.arctan2(across, along), 0)) ** 2) / 2
