"""Populations to simulate, and draws of all 15 parameters of their binaries."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import xarray as xr

from experiments.catalogs.cosmology import Cosmology, cosmology_named
from experiments.catalogs.injections import YEAR_SECONDS
from experiments.catalogs.source_parameters import EFFECTIVE_SPINS, SPINS
from experiments.catalogs.variables import in_variables
from experiments.errors import InputError
from experiments.models.components.base import Samples
from experiments.models.components.power_laws import PowerLawPeak
from experiments.models.components.redshift import PowerLawRedshift
from experiments.models.marginals import spacetime_volume
from experiments.models.model import Model
from experiments.simulation.network import START_TIME
from experiments.simulation.spins import draw_missing_spins
from experiments.simulation.waveforms import chirp_per_primary

#: What every population must describe.
MASSES_AND_REDSHIFT = ("mass_1", "mass_ratio", "redshift")
#: The parameters whose distribution a population sets. The others are isotropic or uniform.
INTRINSIC = (*MASSES_AND_REDSHIFT, *SPINS)
#: Angles that are uniform on a circle, with their periods.
PERIODS = {
    "phi_12": 2 * np.pi,
    "phi_jl": 2 * np.pi,
    "phase": 2 * np.pi,
    "ra": 2 * np.pi,
    "psi": np.pi,
}

#: One value of each of a model's parameters. An array is a nested list, so that it can be hashed.
type Point = dict[str, float | list]


def pe_prior(cosmology: Cosmology, mass_ratio: np.ndarray, redshift: np.ndarray) -> np.ndarray:
    """Compute the prior of a mock event's samples, as a density in mass_1, q and the redshift.

    It is flat in the luminosity distance, the detector-frame chirp mass and q, and unnormalised.

    Parameters
    ----------
    cosmology
        The relation of distance to redshift.
    mass_ratio, redshift
        The samples. The density does not depend on their mass.
    """
    return chirp_per_primary(mass_ratio) * (1 + redshift) * cosmology.distance_slope(redshift)


def _check_simulable(model: Model) -> None:
    if missing := [name for name in MASSES_AND_REDSHIFT if name not in model.columns]:
        raise InputError(f"to simulate, the model must describe {', '.join(missing)}")
    known = (*INTRINSIC, *EFFECTIVE_SPINS)
    if unknown := [name for name in model.columns if name not in known]:
        raise InputError(
            f"the model describes {', '.join(unknown)}, which is not simulated: mock sources have "
            f"only {', '.join(known)}"
        )


class SourcePopulation(ABC):
    """Isotropic binaries that merge at a steady rate.

    Attributes
    ----------
    years
        The time over which their mergers are spread.
    """

    years: float

    @property
    @abstractmethod
    def cosmology_name(self) -> str:
        """The name of the cosmology that relates their redshifts to distances."""

    @property
    def cosmology(self) -> Cosmology:
        """That cosmology."""
        return cosmology_named(self.cosmology_name)

    @abstractmethod
    def mergers_per_unit_rate(self) -> float:
        """Compute the expected mergers in `years`, found or not, at a rate of 1 / Gpc^3 / yr."""

    @abstractmethod
    def draw_described(self, rng: np.random.Generator, size: int) -> dict[str, np.ndarray]:
        """Draw the masses, the redshift, and whatever the population says about the spins."""

    def draw(self, rng: np.random.Generator, size: int) -> dict[str, np.ndarray]:
        """Draw independent sources.

        Returns
        -------
        dict
            The columns of `INTRINSIC` and `PERIODS`, with `theta_jn`, `dec`, `geocent_time` and
            `luminosity_distance`. The spins are NaN where `draw_missing_spins` finds none.
        """
        sources = self.draw_described(rng, size)
        sources |= draw_missing_spins(rng, sources)
        for name in EFFECTIVE_SPINS:
            sources.pop(name, None)
        sources |= {name: rng.uniform(0, period, size) for name, period in PERIODS.items()}
        return sources | {
            "theta_jn": np.arccos(rng.uniform(-1, 1, size)),
            "dec": np.arcsin(rng.uniform(-1, 1, size)),
            "geocent_time": START_TIME + rng.uniform(0, self.years * YEAR_SECONDS, size),
            "luminosity_distance": self.cosmology.luminosity_distance(sources["redshift"]),
        }


@dataclass(frozen=True)
class Population(SourcePopulation):
    """A model at one point. Its rate is the merger rate density at redshift zero.

    Attributes
    ----------
    model, point
        The model, and the value of each of its parameters.
    years
        The time over which the mergers are spread.

    Raises
    ------
    InputError
        If the model lacks the masses or the redshift, or describes what is not simulated.
    """

    kind: ClassVar[str] = "model"

    model: Model
    point: Point
    years: float

    def __post_init__(self) -> None:
        _check_simulable(self.model)

    @property
    def cosmology_name(self) -> str:
        return self.model.cosmology

    @property
    def values(self) -> dict[str, float | np.ndarray]:
        """The point, with arrays in place of lists."""
        return {
            name: np.array(value, float) if isinstance(value, list) else value
            for name, value in self.point.items()
        }

    def draw_described(self, rng: np.random.Generator, size: int) -> dict[str, np.ndarray]:
        return self.model.sample(rng, self.values, size)

    def mergers_per_unit_rate(self) -> float:
        points = {name: np.array([value], float) for name, value in self.point.items()}
        return self.years * float(spacetime_volume(self.model, points)[0])

    def density(self, sources: Samples) -> np.ndarray:
        """Compute the density of `draw` in the `INTRINSIC` parameters of some sources."""
        columns = {name: ("source", sources[name]) for name in INTRINSIC}
        table = xr.Dataset(columns | {"prior": ("source", np.ones(sources["mass_1"].size))})
        # A fit changes variables in the same way. A prior of 1 becomes the reciprocal of the
        # density of the spins that the model leaves out, given those that it describes.
        table = in_variables(table, self.model.columns)
        described = {name: table[name].values for name in self.model.columns}
        return self.model.density(described, self.values) / table["prior"].values


def covering_population(model: Model, years: float) -> Population:
    """Make a population for injections, whose density is above zero wherever a model's can be.

    It is a Power Law + Peak over the model's whole range of masses, with uniform and isotropic
    spins, out to the model's largest redshift. The shapes are a little broader than those of the
    observed black holes, so that most found injections have weight in a realistic fit.

    Raises
    ------
    InputError
        If the model could not be simulated.
    """
    _check_simulable(model)
    lightest, heaviest = model.component_of("mass_1").span("mass_1")
    z_max = model.component_of("redshift").span("redshift")[1]
    point: Point = {"alpha": 2.5, "beta": 1.0, "lam": 0.05, "sigpp": 8.0, "lamb": 0.5}
    point |= {"mmin": lightest, "mmax": heaviest, "mpp": min(max(34.0, lightest), heaviest)}
    # The taper spends fewer draws on the lightest binaries, which are seldom found.
    point["delta_m"] = min(4.0, (heaviest - lightest) / 10)
    components = (PowerLawPeak(lightest, heaviest), PowerLawRedshift(z_max, model.cosmology))
    return Population(Model(components), point, years)
