"""A network of detectors: noise spectra, geometry and antenna patterns."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr

from experiments.errors import InputError, setting
from experiments.models.components.base import Samples

#: The spacing of stored spectra, which is that of the shortest signal segment.
FREQUENCY_STEP = 1 / 16

#: The GPS time at which observing starts: the beginning of O4.
START_TIME = 1368975618.0

# Greenwich mean sidereal time is linear in GPS time after the last leap second, in 2017.
_SIDEREAL_AT_START = 1.86671590792065
_SIDEREAL_RATE = 7.292115855426926e-05
_SPEED_OF_LIGHT = 299792458.0


def band(f_low: float, f_high: float, step: float = FREQUENCY_STEP) -> np.ndarray:
    """List the multiples of `step` from `f_low` up to, but without, `f_high`."""
    return np.arange(np.ceil(f_low / step), np.ceil(f_high / step)) * step


@dataclass(frozen=True, eq=False)
class Network:
    """Interferometers with their noise.

    Attributes
    ----------
    names
        LAL's prefix for each site, such as H1.
    frequencies, psds
        The band in Hz, and the noise power spectral densities on it, shaped (detector, frequency).
    responses, locations
        Each detector's response tensor, and its position in metres, in Earth-fixed axes.
    """

    names: tuple[str, ...]
    frequencies: np.ndarray
    psds: np.ndarray
    responses: np.ndarray
    locations: np.ndarray

    @classmethod
    def of(cls, frequencies: np.ndarray, psds: Mapping[str, np.ndarray]) -> Network:
        """Place spectra at the interferometers that LAL knows by these names.

        Raises
        ------
        InputError
            If LAL has no interferometer of one of the names.
        """
        import lal

        known = {
            name: site
            for name, site in lal.cached_detector_by_prefix.items()
            if site.type == lal.LALDETECTORTYPE_IFODIFF
        }
        if unknown := psds.keys() - known.keys():
            raise InputError(
                f"{setting(cls, 'names')}: unknown detector {min(unknown)}; choose from "
                f"{', '.join(sorted(known))}"
            )
        sites = [known[name] for name in psds]
        return cls(
            tuple(psds),
            frequencies,
            np.array(list(psds.values())),
            np.array([site.response for site in sites], float),
            np.array([site.location for site in sites], float),
        )

    def to_dataset(self) -> xr.Dataset:
        """Write the network as labelled arrays, which a store can hold."""

        def attrs(long_name: str, units: str) -> dict[str, str]:
            return {"long_name": long_name, "units": units}

        return xr.Dataset(
            {
                "psd": (("detector", "frequency"), self.psds, attrs("noise spectrum", "1/Hz")),
                "response": (("detector", "i", "j"), self.responses, attrs("response tensor", "1")),
                "location": (("detector", "i"), self.locations, attrs("Earth-fixed position", "m")),
            },
            {"detector": list(self.names), "frequency": self.frequencies},
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Network:
        """Read what `to_dataset` wrote."""
        arrays = (dataset[name].values for name in ("frequency", "psd", "response", "location"))
        return cls(tuple(map(str, dataset["detector"].values)), *map(np.asarray, arrays))

    def psds_at(self, frequencies: np.ndarray) -> np.ndarray:
        """Interpolate the spectra to frequencies of the band, shaped (detector, frequency)."""
        return np.array([np.interp(frequencies, self.frequencies, psd) for psd in self.psds])

    def antenna_patterns(self, sources: Samples) -> np.ndarray:
        """Compute F+ and Fx from the sky position, psi and time, shaped (source, detector, 2)."""
        longitude = _longitude(sources)
        cos_lon = np.cos(longitude)
        sin_lon = np.sin(longitude)
        cos_dec = np.cos(sources["dec"])
        sin_dec = np.sin(sources["dec"])
        # These two span the plane of the sky, and are the axes of the wave at psi = 0.
        west = np.array([sin_lon, -cos_lon, np.zeros_like(cos_lon)])
        north = np.array([-sin_dec * cos_lon, -sin_dec * sin_lon, cos_dec])
        on_west = self.responses @ west
        on_north = self.responses @ north
        plus = np.sum(west * on_west - north * on_north, axis=1)
        cross = 2 * np.sum(west * on_north, axis=1)
        cos_psi = np.cos(2 * sources["psi"])
        sin_psi = np.sin(2 * sources["psi"])
        return np.array([plus * cos_psi + cross * sin_psi, cross * cos_psi - plus * sin_psi]).T

    def delays(self, sources: Samples) -> np.ndarray:
        """Compute arrival times after the geocentre's, in seconds, shaped (source, detector)."""
        longitude = _longitude(sources)
        dec = sources["dec"]
        towards = [np.cos(dec) * np.cos(longitude), np.cos(dec) * np.sin(longitude), np.sin(dec)]
        return -(self.locations @ np.array(towards)).T / _SPEED_OF_LIGHT


def sidereal_time[Times: (float, np.ndarray)](gps: Times) -> Times:
    """Convert GPS times to Greenwich mean sidereal times, in radians."""
    return _SIDEREAL_AT_START + _SIDEREAL_RATE * (gps - START_TIME)


def _longitude(sources: Samples) -> np.ndarray:
    return (sources["ra"] - sidereal_time(sources["geocent_time"])) % (2 * np.pi)
