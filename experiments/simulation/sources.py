"""Draws of all 15 parameters of merging binaries."""

from dataclasses import dataclass

import numpy as np

from experiments.catalogs.cosmology import Cosmology, cosmology_named
from experiments.catalogs.injections import YEAR_SECONDS
from experiments.errors import InputError
from experiments.models.marginals import spacetime_volume
from experiments.population import Model
from experiments.simulation.network import START_TIME
from experiments.simulation.waveforms import chirp_per_primary

INTRINSIC = ("mass_1", "mass_ratio", "redshift", "a_1", "a_2", "cos_tilt_1", "cos_tilt_2")
#: Angles that are uniform on a circle, with their periods.
PERIODS = {
    "phi_12": 2 * np.pi,
    "phi_jl": 2 * np.pi,
    "phase": 2 * np.pi,
    "ra": 2 * np.pi,
    "psi": np.pi,
}


def pe_prior(cosmology: Cosmology, mass_ratio: np.ndarray, redshift: np.ndarray) -> np.ndarray:
    """In (mass_1, q, z), a density that is flat in distance, detector-frame chirp mass and q."""
    return chirp_per_primary(mass_ratio) * (1 + redshift) * cosmology.distance_slope(redshift)


@dataclass(frozen=True)
class Population:
    """A model at one point, isotropic, and steady over `years` of observing."""

    model: Model
    point: dict[str, float]
    years: float

    def __post_init__(self) -> None:
        if missing := set(INTRINSIC) - set(self.model.columns):
            raise InputError(f"to simulate, the model must describe {', '.join(sorted(missing))}")

    @property
    def cosmology(self) -> Cosmology:
        """The cosmology of the model's redshifts."""
        return cosmology_named(self.model.cosmology)

    def draw(self, rng: np.random.Generator, size: int) -> dict[str, np.ndarray]:
        """Independent sources."""
        sources = self.model.sample(rng, self.point, size)
        sources |= {name: rng.uniform(0, period, size) for name, period in PERIODS.items()}
        return sources | {
            "theta_jn": np.arccos(rng.uniform(-1, 1, size)),
            "dec": np.arcsin(rng.uniform(-1, 1, size)),
            "geocent_time": START_TIME + rng.uniform(0, self.years * YEAR_SECONDS, size),
            "luminosity_distance": self.cosmology.luminosity_distance(sources["redshift"]),
        }

    def mergers_per_unit_rate(self) -> float:
        """The expected number of mergers, detected or not, at a local rate of 1 / Gpc^3 / yr."""
        point = {name: np.array([value], float) for name, value in self.point.items()}
        return self.years * float(spacetime_volume(self.model, point)[0])
