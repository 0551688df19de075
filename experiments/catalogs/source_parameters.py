"""The source parameters: each one's name, units, range and other spellings, declared once.

The readers, the checks of tables and the labels of results all derive from these declarations.
A parameter that is not built in, such as the eccentricity, is one more `SourceParameter`, which
a model hands to the readers. Nothing is registered globally.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from experiments.errors import InputError
from experiments.labels import Glossary, attrs_of


@dataclass(frozen=True)
class SourceParameter:
    """A property of one source, and so a column of posterior samples and of injections.

    Attributes
    ----------
    name
        What models and results call it.
    long_name, units
        Its label in results and figures. The units of a pure number are "1".
    low, high
        The range of its values, ends included. A table with a value outside it is refused.
    aliases
        What else a file may call its column, in order of preference. Letter case is ignored.
    excludes_low
        Whether `low` itself is outside the range, as zero is for a mass.
    """

    name: str
    long_name: str
    units: str = "1"
    low: float = -math.inf
    high: float = math.inf
    aliases: tuple[str, ...] = ()
    excludes_low: bool = False

    def __post_init__(self) -> None:
        if not self.low < self.high:
            raise InputError(
                f"the source parameter {self.name} needs low < high, got {self.low} and {self.high}"
            )

    @property
    def spellings(self) -> tuple[str, ...]:
        """Its name and then its aliases, in lower case."""
        return tuple(name.lower() for name in (self.name, *self.aliases))

    @property
    def attrs(self) -> dict[str, str]:
        """The `long_name` and `units` of its xarray variables."""
        return {"long_name": self.long_name, "units": self.units}

    def allows(self, values: np.ndarray) -> np.ndarray:
        """Mark the values that are finite and within the range."""
        above = values > self.low if self.excludes_low else values >= self.low
        return np.isfinite(values) & above & (values <= self.high)

    def describe_range(self) -> str:
        """Give the range in words that can follow "must be"."""
        if self.low == -math.inf:
            return "finite" if self.high == math.inf else f"at most {self.high:g}"
        if self.high == math.inf and self.low == 0:
            return "positive" if self.excludes_low else "zero or positive"
        lower = f"above {self.low:g}" if self.excludes_low else f"at least {self.low:g}"
        if self.high == math.inf:
            return lower
        if self.excludes_low:
            return f"{lower} and at most {self.high:g}"
        return f"between {self.low:g} and {self.high:g}"


#: A column, as its declaration or only as its name.
Column = str | SourceParameter


def _positive(name: str, long_name: str, units: str, *aliases: str) -> SourceParameter:
    return SourceParameter(name, long_name, units, 0, math.inf, aliases, excludes_low=True)


def _spin(number: int, body: str) -> tuple[SourceParameter, SourceParameter]:
    magnitudes = f"a{number}", f"spin{number}_magnitude"
    cosines = f"cos_tilt{number}", f"costilt{number}", f"cos_theta_{number}"
    return (
        SourceParameter(f"a_{number}", f"{body} spin magnitude", "1", 0, 1, magnitudes),
        SourceParameter(f"cos_tilt_{number}", f"cosine of the {body} tilt", "1", -1, 1, cosines),
    )


def _angle(name: str, long_name: str, low: float, high: float) -> SourceParameter:
    return SourceParameter(name, long_name, "rad", low, high)


_DECLARED = (
    _positive(
        "mass_1",
        "source-frame primary mass",
        "solMass",
        "mass_1_source",
        "mass1_source",
        "m1_source",
    ),
    SourceParameter("mass_ratio", "mass ratio", "1", 0, 1, ("q",), excludes_low=True),
    _positive("redshift", "redshift", "1", "z"),
    *_spin(1, "primary"),
    *_spin(2, "secondary"),
    SourceParameter("chi_eff", "effective aligned spin", "1", -1, 1),
    SourceParameter("chi_p", "effective precessing spin", "1", 0, 1),
    _positive("mass_1_detector", "detector-frame primary mass", "solMass"),
    _positive("chirp_mass", "detector-frame chirp mass", "solMass"),
    _positive("luminosity_distance", "luminosity distance", "Mpc"),
    _angle("phi_12", "azimuth between the spins", 0, math.tau),
    _angle("phi_jl", "azimuth of the orbital about the total angular momentum", 0, math.tau),
    _angle(
        "theta_jn", "angle between the total angular momentum and the line of sight", 0, math.pi
    ),
    _angle("phase", "orbital phase at the reference frequency", 0, math.tau),
    _angle("psi", "polarisation angle", 0, math.pi),
    _angle("ra", "right ascension", 0, math.tau),
    _angle("dec", "declination", -math.pi / 2, math.pi / 2),
    SourceParameter("geocent_time", "GPS time of the merger at the geocentre", "s"),
)

#: The built-in source parameters, by name.
BUILT_IN: Mapping[str, SourceParameter] = MappingProxyType({each.name: each for each in _DECLARED})

#: The spins' magnitudes and tilts.
SPINS = ("a_1", "a_2", "cos_tilt_1", "cos_tilt_2")
#: The combinations of them that a model may describe instead.
EFFECTIVE_SPINS = ("chi_eff", "chi_p")
#: The built-in source parameters that a population model can describe.
INTRINSIC_COLUMNS = ("mass_1", "mass_ratio", "redshift", *SPINS, *EFFECTIVE_SPINS)

#: The two columns that accompany the source parameters. They are checked in the same way.
PRIOR = _positive("prior", "density that the rows were drawn under", "1/solMass", "p_draw", "pdraw")
WEIGHT = SourceParameter("weight", "sample weight", "1", 0, aliases=("weights", "mixture_weight"))

# What simulations and parameter estimation store beside the source parameters.
_BY_PRODUCTS: Glossary = {
    "ln_likelihood": "log likelihood, over that of noise alone",
    "optimal_snr": "optimal network SNR",
    "snr": "observed network SNR",
    "draw_index": "position among all sources drawn",
    "noise_in_phase": "noise along the template, in standard deviations",
    "noise_quadrature": "noise along the template's quadrature, in standard deviations",
    "noise_seed": "seed of the strain noise",
}
_KNOWN = {**BUILT_IN, PRIOR.name: PRIOR, WEIGHT.name: WEIGHT}


def declared_parameter(name: str, entry: object) -> SourceParameter:
    """Read a user's declaration of a source parameter.

    Parameters
    ----------
    name
        Its name.
    entry
        A dictionary with its `range`, and optionally its `long_name`, `units` and `aliases`.

    Raises
    ------
    InputError
        If the entry is malformed, or a spelling is that of a built-in column.
    """
    defaults = {"long_name": name, "units": "1", "aliases": []}
    match defaults | entry if isinstance(entry, dict) else None:
        case {
            "range": [int() | float() as low, int() | float() as high],
            "long_name": str(long_name),
            "units": str() | 1 as units,
            "aliases": list(aliases),
            **others,
        } if not others and all(isinstance(alias, str) for alias in aliases):
            parameter = SourceParameter(name, long_name, str(units), low, high, tuple(aliases))
        case _:
            raise InputError(
                f"{name} needs range: [LOW, HIGH], and may have long_name, units and a list of "
                f"aliases; got {entry}"
            )
    taken = {*_BY_PRODUCTS, *(spelling for each in _KNOWN.values() for spelling in each.spellings)}
    if clash := taken.intersection(parameter.spellings):
        raise InputError(f"{name} cannot be called {min(clash)}, which is a built-in column")
    return parameter


def source_parameter(column: Column) -> SourceParameter:
    """Find a column's declaration.

    Parameters
    ----------
    column
        A declaration, which is returned as it is, or a name. A name that is not built in stands
        for a pure number of any finite value, in a column of that name.
    """
    if isinstance(column, SourceParameter):
        return column
    return _KNOWN.get(column) or SourceParameter(column, column)


def source_parameters(columns: Iterable[Column]) -> dict[str, SourceParameter]:
    """Find the declaration of each column, and return them by name, in order."""
    return {each.name: each for each in map(source_parameter, columns)}


def column_attrs(column: Column) -> dict[str, str]:
    """Give the `long_name` and `units` of a column."""
    if isinstance(column, str) and column in _BY_PRODUCTS:
        return attrs_of(_BY_PRODUCTS, column)
    return source_parameter(column).attrs
