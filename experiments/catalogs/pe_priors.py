"""The prior of an event's parameter estimation, and its density in the population's variables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from experiments.catalogs.cosmology import Cosmology, cosmology_named
from experiments.errors import InputError

#: The LVK's cosmology, where a file names none.
LVK_COSMOLOGY = "Planck15_LAL"

_DISTANCES = ("euclidean", "comoving", "comoving_volume", "flat")
_STORED_DISTANCES = {
    "Uniform": "flat",
    "UniformSourceFrame": "comoving",
    "UniformComovingVolume": "comoving_volume",
}
_STORED_MASSES = {
    ("UniformInComponentsChirpMass", "UniformInComponentsMassRatio"): False,
    ("Uniform", "Uniform"): True,
}
_HUBBLE_CONSTANTS = {"67.9": LVK_COSMOLOGY, "67.74": "Planck15", "67.66": "Planck18"}


@dataclass(frozen=True)
class PePrior:
    """Uniform, isotropic spins; flat in detector-frame masses or else in chirp mass and q."""

    distance: str
    chirp_mass: bool = False
    cosmology: str = LVK_COSMOLOGY

    def __str__(self) -> str:
        cosmology = [self.cosmology] * self.distance.startswith("comoving")
        return "+".join([self.distance, *cosmology, *["chirp_mass"] * self.chirp_mass])

    @classmethod
    def parse(cls, text: str) -> "PePrior":
        """The inverse of `str`."""
        distance, *rest = text.split("+")
        others = [word for word in rest if word != "chirp_mass"]
        if distance not in _DISTANCES or len(others) > 1:
            raise InputError(
                f"the PE prior {text!r} must be one of {', '.join(_DISTANCES)}, and may add "
                "+chirp_mass and a +COSMOLOGY"
            )
        return cls(distance, "chirp_mass" in rest, *others)

    @classmethod
    def stored(cls, texts: Mapping[str, str]) -> "PePrior | None":
        """The prior that bilby's descriptions amount to, if it is one of these."""
        kinds = {name: text.partition("(")[0].split(".")[-1] for name, text in texts.items()}
        text = texts.get("luminosity_distance", "")
        distance = _STORED_DISTANCES.get(kinds.get("luminosity_distance", ""))
        if re.match(r"[\w.]*PowerLaw\((alpha=|.*\balpha=)?2(\.0*)?[,)]", text):
            distance = "euclidean"
        chirp_mass = _STORED_MASSES.get((kinds.get("chirp_mass", ""), kinds.get("mass_ratio", "")))
        if kinds.get("mass_1") == kinds.get("mass_2") == "Uniform":
            chirp_mass = False
        isotropic = all(
            kinds.get(f"a_{n}") == "Uniform"
            and (kinds.get(f"tilt_{n}") == "Sine" or kinds.get(f"cos_tilt_{n}") == "Uniform")
            for n in (1, 2)
        )
        cosmology = (
            cosmology_in(text) if "cosmology" in text.replace("cosmology=None", "") else "Planck15"
        )
        if distance is None or chirp_mass is None or not isotropic:
            return None
        if not distance.startswith("comoving"):
            return cls(distance, chirp_mass)
        return cls(distance, chirp_mass, cosmology) if cosmology else None

    def density(
        self, cosmology: Cosmology, mass_1: np.ndarray, mass_ratio: np.ndarray, redshift: np.ndarray
    ) -> np.ndarray:
        """Unnormalised, in source-frame mass_1, q and the redshift that `cosmology` gives."""
        distance = cosmology.luminosity_distance(redshift)
        if self.distance.startswith("comoving"):
            z = (own := cosmology_named(self.cosmology)).redshift(distance)
            density = own.volume_element(z) / own.distance_slope(z)
            density /= (1 + z) if self.distance == "comoving" else 1
        else:
            density = distance**2 if self.distance == "euclidean" else np.ones_like(distance)
        if self.chirp_mass:
            masses = mass_ratio**0.6 / (1 + mass_ratio) ** 0.2 * (1 + redshift)
        else:
            masses = mass_1 * (1 + redshift) ** 2
        return density * cosmology.distance_slope(redshift) * masses


def cosmology_in(text: str) -> str | None:
    """The cosmology that a description gives, by its Hubble constant or else its name."""
    if found := re.search(r"H0\D{1,60}?(\d\d\.\d+?)0*\b", text):
        return _HUBBLE_CONSTANTS.get(found[1])
    if found := re.search(r"Planck15_LAL|Planck1[358]|WMAP\d", text, re.IGNORECASE):
        return LVK_COSMOLOGY if found[0].upper().endswith("LAL") else found[0]
    return None
