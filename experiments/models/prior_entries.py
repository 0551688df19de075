"""From the entries that a user writes, one for each hyperparameter, to the factors of a prior."""

from collections.abc import Mapping
from contextlib import suppress
from inspect import signature
from math import isfinite

import numpy as np

from experiments.errors import InputError, setting
from experiments.models.distributions import Distribution
from experiments.models.expressions import Call, evaluate
from experiments.models.joint_priors import JOINT_PRIORS
from experiments.models.model import Model
from experiments.models.prior_factors import (
    End,
    FixedPrior,
    IndependentPrior,
    PriorFactor,
    UniformPrior,
)

#: The entry of a hyperparameter that another's joint prior lists among its `names`.
JOINT = "joint"


class EntryParser:
    """Reads the entries for one model. The parameters are those of `Priors.parse`."""

    def __init__(
        self, model: Model, entries: Mapping[str, object], key: str, origins: Mapping[str, str]
    ) -> None:
        self._parameters = model.parameters
        self._entries = entries
        self._key = key
        self._origins = origins
        #: For each hyperparameter, the name of the entry that applies: its own, or a wildcard.
        self._sources = self._find_sources()
        #: The least and the greatest value of each scalar that has been read so far.
        self._extents: dict[str, tuple[float, float]] = {}

    def factors(self) -> tuple[PriorFactor, ...]:
        """Give the factors, each where its first hyperparameter stands in the model."""
        joint = self._joint_factors()
        missing = [name for name in self._parameters if name not in self._sources | joint]
        if missing:
            raise InputError(f"{self._key} needs an entry for {', '.join(missing)}")
        factors: dict[tuple[str, ...], PriorFactor] = {}
        for name in self._parameters:
            factor = joint[name] if name in joint else self._own_factor(name)
            self._check_extent(name, factor)
            factors[factor.names] = factor
        return tuple(factors.values())

    def _label(self, name: str) -> str:
        return self._origins.get(name, f"{self._key}.{name}")

    def _find_sources(self) -> dict[str, str]:
        sources: dict[str, str] = {}
        # A hyperparameter's own entry comes after the wildcards, and so wins.
        for source in sorted(self._entries, key=lambda name: not name.endswith("*")):
            if source.endswith("*"):
                names = [name for name in self._parameters if name.startswith(source[:-1])]
            else:
                names = [name for name in self._parameters if name == source]
            if not names:
                raise InputError(
                    f"{self._label(source)} is not a parameter of this model, which has "
                    f"{', '.join(self._parameters)}"
                )
            sources |= dict.fromkeys(names, source)
        return sources

    def _joint_factors(self) -> dict[str, PriorFactor]:
        """Give the joint prior of each hyperparameter that has one."""
        joint: dict[str, PriorFactor] = {}
        for source, entry in self._entries.items():
            own = tuple(name for name in self._parameters if self._sources.get(name) == source)
            call = _as_call(entry)
            if not own or call is None or call.name not in JOINT_PRIORS:
                continue
            try:
                factor = self._joint_factor(own, call)
            except (TypeError, ValueError) as error:
                raise InputError(f"{self._label(source)} is {entry!r}, but {error}") from error
            for name in factor.names:
                other = self._sources.get(name, source)
                if name in joint or (other != source and not _is_joint(self._entries[other])):
                    raise InputError(
                        f"{self._label(source)} gives {name} a joint prior, but {name} has another "
                        f"too; set {self._label(name)} to {JOINT}, and name it in one joint prior"
                    )
                joint[name] = factor
        return joint

    def _joint_factor(self, own: tuple[str, ...], call: Call) -> PriorFactor:
        named = dict(call.named)
        listed = named.pop("names", own)
        names = tuple(map(str, listed)) if isinstance(listed, tuple) else ()
        if len(set(names)) < len(names) or not set(own) <= set(names) <= set(self._parameters):
            raise ValueError(f"names must list parameters of this model once each, with {own[0]}")
        make = JOINT_PRIORS[call.name]
        shapes = tuple(self._parameters[name].shape for name in names)
        # Binding first gives a message that names the argument, and not a method of ours.
        bound = signature(make).bind(names, shapes, *call.arguments, **named)
        return make(*bound.args, **bound.kwargs)

    def _own_factor(self, name: str) -> PriorFactor:
        entry = self._entries[self._sources[name]]
        label = self._label(name)
        shape = self._parameters[name].shape
        covered = (name,), (shape,)
        if _is_joint(entry):
            raise InputError(f"{label} is {JOINT}, but no joint prior lists it among its names")
        call = _as_call(entry)
        if call is not None and call.name == "DeltaFunction":
            return self._fixed(name, _peak(label, call))
        if isinstance(entry, str) and "(" in entry:
            distribution = Distribution.parse(label, entry)
            if distribution.family == "Uniform":
                return UniformPrior(*covered, *distribution.support)
            return IndependentPrior(*covered, distribution)
        if shape and _lists_elements(entry):
            return self._fixed(name, entry)
        low, high = self._range(label, entry)
        return FixedPrior(*covered, low) if low == high else UniformPrior(*covered, low, high)

    def _fixed(self, name: str, value: object) -> FixedPrior:
        shape = self._parameters[name].shape
        with suppress(TypeError, ValueError):
            values = np.array(value, float)
            if values.shape in ((), shape) and np.isfinite(values).all():
                flat = tuple(values.ravel().tolist())
                return FixedPrior((name,), (shape,), flat if values.ndim else flat[0])
        wanted = f"finite numbers of the shape {shape}" if shape else "a finite number"
        raise InputError(f"{self._label(name)} is fixed at {value}, but must be {wanted}")

    def _range(self, label: str, entry: object) -> tuple[End, End]:
        pair = entry if isinstance(entry, list | tuple) else [entry, entry]
        if len(pair) == 2 and all(_is_number(end) or str(end) in self._extents for end in pair):
            low, high = (end if isinstance(end, str) else float(str(end)) for end in pair)
            if low == high or self._extent(low)[1] <= self._extent(high)[0]:
                return low, high
        raise InputError(
            f"{label} is {entry!r}, but must be a finite number, which fixes it, a prior of "
            "bilby's, or a range [low, high]. An end may name an earlier parameter, if low then "
            "never exceeds high"
        )

    def _extent(self, end: End) -> tuple[float, float]:
        return self._extents[end] if isinstance(end, str) else (end, end)

    def _check_extent(self, name: str, factor: PriorFactor) -> None:
        """Check that a prior stays where the model is defined, and note how far it reaches."""
        parameter = self._parameters[name]
        least = self._extent(factor.ends[0])[0]
        greatest = self._extent(factor.ends[1])[1]
        if least < parameter.low or greatest > parameter.high:
            advice = "change it"
            if parameter.units == "solMass" and parameter.high < np.inf:
                advice += f", or the grid under {setting(Model, 'components')}"
            entry = factor if len(factor.names) > 1 else self._entries[self._sources[name]]
            raise InputError(
                f"{self._label(name)} = {entry} reaches outside [{parameter.low:g}, "
                f"{parameter.high:g}], where the model is defined; {advice}"
            )
        if not parameter.shape:
            self._extents[name] = least, greatest


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value)


def _is_joint(entry: object) -> bool:
    return isinstance(entry, str) and entry == JOINT


def _lists_elements(entry: object) -> bool:
    """Whether the entry of an array gives its elements. A list of two numbers is a range."""
    if isinstance(entry, list | tuple):
        return len(entry) != 2 or isinstance(entry[0], list | tuple)
    return isinstance(entry, np.ndarray)


def _as_call(entry: object) -> Call | None:
    """Read an entry as a call. If it is a faulty one, `Distribution.parse` says why later."""
    if isinstance(entry, str):
        with suppress(ValueError):
            if isinstance(call := evaluate(entry), Call):
                return call
    return None


def _peak(label: str, call: Call) -> object:
    values = [*call.arguments, *call.named.values()]
    if len(values) != 1 or not call.named.keys() <= {"peak"}:
        raise InputError(f"{label} is a DeltaFunction, which takes only a peak")
    return values[0]
