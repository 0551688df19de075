"""Distances and volumes in named cosmologies, fast enough for millions of sources."""

from functools import cache
from typing import Any

import numpy as np

from experiments.errors import InputError

#: Everything here holds up to this redshift.
Z_TOP = 100.0

_DEGREE = 28
_INVERSE_NODES = 4096


def astropy_cosmology(name: str) -> Any:
    """One of astropy's named cosmologies, or LAL's version of Planck15."""
    # Astropy takes over a second to import, and a finished run never needs it.
    import astropy.cosmology

    if name == "Planck15_LAL":
        return astropy.cosmology.FlatLambdaCDM(H0=67.9, Om0=0.3065)
    if name not in astropy.cosmology.available:
        known = ", ".join(astropy.cosmology.available)
        raise InputError(f"unknown cosmology {name!r}; choose from {known}, Planck15_LAL")
    return getattr(astropy.cosmology, name)


class Cosmology:
    """A flat cosmology, held as a polynomial in ln(1 + z) for the comoving distance over z."""

    def __init__(self, name: str) -> None:
        self.name = name
        reference = astropy_cosmology(name)

        def exact(ln_1_plus_z: np.ndarray) -> np.ndarray:
            redshift = np.expm1(ln_1_plus_z)
            return reference.comoving_distance(redshift).to_value("Mpc") / redshift

        self._ratio = np.polynomial.Chebyshev.interpolate(exact, _DEGREE, [0, np.log1p(Z_TOP)])
        self._ratio_slope = self._ratio.deriv()
        self._nodes = np.expm1(np.linspace(0, np.log1p(Z_TOP), _INVERSE_NODES))
        self._node_distances = self.luminosity_distance(self._nodes)

    def _comoving(self, redshift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The comoving distance and its derivative, in Mpc."""
        ln_1_plus_z = np.log1p(redshift)
        ratio = self._ratio(ln_1_plus_z)
        return redshift * ratio, ratio + redshift * self._ratio_slope(ln_1_plus_z) / (1 + redshift)

    def volume_element(self, redshift: np.ndarray) -> np.ndarray:
        """dVc/dz over the whole sky, in Gpc^3."""
        distance, slope = self._comoving(redshift)
        return 4e-9 * np.pi * distance**2 * slope

    def luminosity_distance(self, redshift: np.ndarray) -> np.ndarray:
        """In Mpc."""
        return (1 + redshift) * redshift * self._ratio(np.log1p(redshift))

    def distance_slope(self, redshift: np.ndarray) -> np.ndarray:
        """The derivative of the luminosity distance, in Mpc."""
        distance, slope = self._comoving(redshift)
        return distance + (1 + redshift) * slope

    def redshift(self, luminosity_distance: np.ndarray) -> np.ndarray:
        """The inverse of `luminosity_distance`, limited to `Z_TOP`."""
        distance = np.minimum(luminosity_distance, self._node_distances[-1])
        guess = np.interp(distance, self._node_distances, self._nodes)
        return guess + (distance - self.luminosity_distance(guess)) / self.distance_slope(guess)


cosmology_named = cache(Cosmology)
