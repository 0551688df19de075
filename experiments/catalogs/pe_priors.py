"""The prior of an event's parameter estimation, and its density in the population's variables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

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
#: H0 and Om0. Astropy has them too, but takes over a second to import.
_COSMOLOGIES = {
    LVK_COSMOLOGY: (67.9, 0.3065),
    "Planck15": (67.74, 0.3075),
    "Planck13": (67.77, 0.30712),
    "Planck18": (67.66, 0.30966),
    "WMAP5": (70.2, 0.277),
    "WMAP7": (70.4, 0.272),
    "WMAP9": (69.32, 0.2865),
}
# Older versions of astropy print H0 and Om0 to three digits.
_ROUNDING = (0.0501, 0.000501)
_MASS_PARAMETERS = ("mass_1", "mass_2", "chirp_mass", "mass_ratio", "total_mass")


@dataclass(frozen=True)
class PePrior:
    """The prior of a parameter estimation, whose spins are uniform and isotropic.

    Attributes
    ----------
    distance
        "euclidean", "flat", "comoving" or "comoving_volume"; docs/data.md defines them.
    chirp_mass
        Whether it is flat in the detector-frame chirp mass and the mass ratio, rather than in the
        detector-frame component masses.
    cosmology
        The cosmology of a comoving prior.
    """

    distance: str
    chirp_mass: bool = False
    cosmology: str = LVK_COSMOLOGY

    def __str__(self) -> str:
        words = [self.distance]
        if self.distance.startswith("comoving"):
            words.append(self.cosmology)
        if self.chirp_mass:
            words.append("chirp_mass")
        return "+".join(words)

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
        if others and not distance.startswith("comoving"):
            raise InputError(
                f"the PE prior {text!r} has +{others[0]}, but only a comoving prior has a "
                "cosmology; for masses, write +chirp_mass"
            )
        return cls(distance, "chirp_mass" in rest, *others)

    @classmethod
    def stored(cls, texts: Mapping[str, str]) -> "PePrior | None":
        """The prior that bilby's descriptions amount to, if it is one of these."""
        return StoredPrior.of(texts).whole()

    def density(
        self, cosmology: Cosmology, mass_1: np.ndarray, mass_ratio: np.ndarray, redshift: np.ndarray
    ) -> np.ndarray:
        """Compute the unnormalised density in the source-frame mass_1, q and redshift.

        Parameters
        ----------
        cosmology
            The cosmology that gave the redshifts, which may differ from the prior's own.
        mass_1, mass_ratio, redshift
            The samples.
        """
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


@dataclass(frozen=True)
class StoredPrior:
    """What a file says of its PE prior.

    Attributes
    ----------
    distance, cosmology, chirp_mass
        As in `PePrior`, with None for a part that the file does not settle.
    gaps
        Why a part is not settled, where the user can state it.
    unsupported
        The priors of the masses or the distance that no `PePrior` describes.
    spins
        The spins' prior, if it is known not to be uniform and isotropic.
    """

    distance: str | None = None
    cosmology: str = LVK_COSMOLOGY
    chirp_mass: bool | None = None
    gaps: tuple[str, ...] = ()
    unsupported: tuple[str, ...] = ()
    spins: str | None = None

    @classmethod
    def of(cls, texts: Mapping[str, str]) -> "StoredPrior":
        """From bilby's description of each parameter's prior."""
        kinds = {name: text.partition("(")[0].split(".")[-1] for name, text in texts.items()}
        kinds = {name: kind for name, kind in kinds.items() if kind != "Constraint"}
        stored = cls()._with_masses(kinds)._with_distance(kinds, texts)
        spins = {k: v for k, v in kinds.items() if re.fullmatch(r"(a|(cos_)?tilt|chi)_[12]", k)}
        isotropic = all(
            spins.get(f"a_{n}") == "Uniform"
            and (spins.get(f"tilt_{n}") == "Sine" or spins.get(f"cos_tilt_{n}") == "Uniform")
            for n in (1, 2)
        )
        if isotropic:
            return stored
        if spins:
            return replace(stored, spins=_listed(spins))
        return replace(stored, gaps=(*stored.gaps, "it stores no prior of the spins"))

    def _with_masses(self, kinds: Mapping[str, str]) -> "StoredPrior":
        masses = {k: v for k, v in kinds.items() if k.removesuffix("_source") in _MASS_PARAMETERS}
        if not masses:
            return replace(self, gaps=(*self.gaps, "it stores no prior of the masses"))
        chirp_mass = _STORED_MASSES.get((kinds.get("chirp_mass", ""), kinds.get("mass_ratio", "")))
        if kinds.get("mass_1") == kinds.get("mass_2") == "Uniform":
            chirp_mass = False
        if chirp_mass is None:
            return replace(self, unsupported=(*self.unsupported, _listed(masses)))
        return replace(self, chirp_mass=chirp_mass)

    def _with_distance(self, kinds: Mapping[str, str], texts: Mapping[str, str]) -> "StoredPrior":
        name = next((name for name in ("luminosity_distance", "redshift") if name in kinds), None)
        if name is None:
            return replace(self, gaps=(*self.gaps, "it stores no prior of the distance"))
        text = texts[name]
        distance = _STORED_DISTANCES.get(kinds[name], "")
        if distance.startswith("comoving"):
            # Without one of its own, bilby takes Planck15.
            own = "cosmology" in text.replace("cosmology=None", "")
            if cosmology := cosmology_in(text) if own else "Planck15":
                return replace(self, distance=distance, cosmology=cosmology)
            described = f"{kinds[name]} in a cosmology that is none of {', '.join(_COSMOLOGIES)}"
        else:
            slope = _number_after("alpha", text.replace("PowerLaw(2", "PowerLaw(alpha=2"))
            if kinds[name] == "PowerLaw" and slope == 2:
                distance = "euclidean"
            if distance and name == "luminosity_distance":
                return replace(self, distance=distance)
            described = kinds[name] if slope is None else f"{kinds[name]} with alpha = {slope:g}"
        return replace(self, unsupported=(*self.unsupported, _listed({name: described})))

    def whole(self) -> PePrior | None:
        """The prior, if the file settles all of it."""
        if self.gaps or self.unsupported or self.spins:
            return None
        return self.completed(PePrior("euclidean"))

    def completed(self, stated: PePrior) -> PePrior:
        """The prior with the parts that the file does not settle taken from `stated`."""
        if self.chirp_mass is not None:
            stated = replace(stated, chirp_mass=self.chirp_mass)
        if self.distance is not None:
            stated = replace(stated, distance=self.distance, cosmology=self.cosmology)
        return stated


def _listed(kinds: Mapping[str, str]) -> str:
    return ", ".join(f"{name} is {kind}" for name, kind in kinds.items())


def _number_after(name: str, text: str) -> float | None:
    """A parameter's value, whether the text is Python's, astropy's or JSON."""
    found = re.search(rf"\b{name}\b[^\d-]{{1,60}}(-?\d+\.?\d*)", text)
    return float(found[1]) if found else None


def cosmology_in(text: str) -> str | None:
    """The named cosmology that a description gives, by its parameters or else its name."""
    hubble, matter, dark_energy = (_number_after(name, text) for name in ("H0", "Om0", "Ode0"))
    named = [name for name in _COSMOLOGIES if name.lower() in text.lower()]
    if hubble is None:
        return named[0] if named else None
    # Radiation and neutrinos make up 0.15% of a flat universe.
    curved = matter is not None and dark_energy is not None and abs(matter + dark_energy - 1) > 3e-3
    if curved or _number_after("w0", text) not in (None, -1) or _number_after("wa", text):
        return None
    for name in (*named, *_COSMOLOGIES):
        parts = zip((hubble, matter), _COSMOLOGIES[name], _ROUNDING, strict=True)
        if all(given is None or abs(given - own) < slack for given, own, slack in parts):
            return name
    return None
