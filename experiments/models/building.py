"""From the entries of a model's YAML file to its components."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from math import inf
from types import UnionType
from typing import Any, cast

from experiments.catalogs.source_parameters import BUILT_IN, INTRINSIC_COLUMNS, SourceParameter
from experiments.errors import InputError
from experiments.models.components import COMPONENTS, Component
from experiments.models.components.b_splines import (
    BSplineMasses,
    BSplineRedshift,
    IdenticalBSplines,
)
from experiments.models.components.combined import Mixture, Renamed, Varying
from experiments.models.components.own_class import OwnComponent
from experiments.models.components.own_code import (
    Definition,
    Options,
    Shapes,
    gwpopulation_model,
    parameters_of,
)
from experiments.models.components.own_density import GwpopulationDensity, PythonDensity, Range
from experiments.models.components.own_redshift import GwpopulationRedshift, PythonRedshift
from experiments.models.components.pixels import Axis, BinnedComponent, Pixels
from experiments.models.gwpopulation_backend import jax_gwpopulation
from experiments.models.marginals import check_rate
from experiments.models.model import Model

#: The entries of one mapping in a YAML file, whose types are checked as they are read.
Entries = dict[str, Any]

_OTHER_KINDS = ("pixels", "mixture", "python", "gwpopulation", "class")
_NUMBER = int | float
_FLEXIBLE = BinnedComponent | BSplineMasses | BSplineRedshift | IdenticalBSplines


class _UnknownSettingError(InputError):
    """Its message starts with the setting's name, which completes the component's key."""


@dataclass(frozen=True)
class ModelBuilder:
    """Builds models from plain dictionaries.

    Attributes
    ----------
    find_definition
        From FILE.py:NAME or MODULE:NAME, it finds a user's function or class.
    without_leftovers
        From a component's settings and the names that it takes, it drops those that only a replaced
        component had.
    declared
        The source parameters that are not built in.
    spans
        The range of each column that a component outside these entries describes.
    """

    find_definition: Callable[[str], Definition]
    without_leftovers: Callable[[Entries, Collection[str]], Entries]
    declared: tuple[SourceParameter, ...] = ()
    spans: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def whole_model(self, key: str, entries: object) -> Model:
        """Build a model, and check that it describes a whole source.

        Parameters
        ----------
        key
            What messages call the entries.
        entries
            By name, the `kind` and the settings of each component.

        Raises
        ------
        InputError
            For the first entry that cannot work, which the message names.
        """
        model = replace(self._model(key, entries), declared=self.declared)
        model.check_complete()
        if "redshift" in model.columns:
            check_rate(model)
        return model

    def _model(self, key: str, entries: object) -> Model:
        if not isinstance(entries, dict) or not all(
            isinstance(entry, dict | None) for entry in entries.values()
        ):
            raise InputError(f"{key} must give each component a name and its settings")
        waiting = {name: entry for name, entry in entries.items() if entry is not None}
        order = list(waiting)
        built: dict[str, Component] = {}
        builder = self
        while waiting:
            # A component that depends on others needs their ranges, and so is built after them.
            name = min(waiting, key=lambda name: builder._readiness(waiting[name]))
            try:
                built[name] = part = builder._component(dict(waiting.pop(name)))
            except _UnknownSettingError as error:
                raise InputError(f"{key}.{name}.{error}") from error
            except InputError as error:
                raise InputError(f"{key}.{name}: {error}") from error
            builder = builder._knowing(part)
        return Model(tuple(built[name] for name in order))

    def _readiness(self, entry: Entries) -> tuple[int, bool]:
        return len(_dependencies(entry) - self.spans.keys()), "parts" in entry

    def _knowing(self, part: Component) -> "ModelBuilder":
        own = {column: part.span(column) for column in part.columns}
        return replace(self, spans={**self.spans, **own})

    def _component(self, settings: Entries) -> Component:
        kind, varies, names = (settings.pop(key, None) for key in ("kind", "varies", "rename"))
        settings = {key: value for key, value in settings.items() if value is not None}
        if kind == "mixture":
            part: Component = self._mixture(settings)
        elif kind == "pixels":
            part = self._pixels(settings)
        elif kind in _OTHER_KINDS:
            part = self._own(kind, settings)
        elif isinstance(kind, str) and kind in COMPONENTS:
            part = self._built_in(COMPONENTS[kind], settings)
        else:
            raise InputError(
                f"kind is {kind!r}; choose from {', '.join([*COMPONENTS, *_OTHER_KINDS])}"
            )
        if varies:
            part = self._varying(part, varies)
        if names is not None and not isinstance(names, dict):
            raise InputError(f"rename must give each old name its new one; got {names}")
        names = {old: new for old, new in (names or {}).items() if new is not None}
        return Renamed(part, tuple(names.items())) if names else part

    def _built_in(self, component: Any, settings: Entries) -> Component:
        types = {each.name: each.type for each in fields(component)}
        values = {}
        for name, value in self.without_leftovers(settings, types).items():
            if name not in types:
                known = ", ".join(types) or "none"
                raise _UnknownSettingError(
                    f"{name} is not a setting of its kind, which has {known}"
                )
            values[name] = _converted(name, value, types[name])
        return component(**values)

    def _expect(
        self,
        what: str,
        settings: object,
        needed: Mapping[str, type | UnionType],
        **optional: type | UnionType,
    ) -> Entries:
        """Check that settings have the needed entries and no unknown ones, with the right types."""
        types = {**needed, **optional}
        if isinstance(settings, dict):
            settings = self.without_leftovers(settings, types)
            if needed.keys() <= settings.keys() <= types.keys() and all(
                isinstance(value, types[key]) for key, value in settings.items()
            ):
                return settings
        wanted = f"{what} needs {', '.join(needed)}"
        if optional:
            wanted += f", and may have {', '.join(optional)}"
        raise InputError(f"{wanted}; got {settings}")

    def _varying(self, part: Component, varies: object) -> Varying:
        own = self._expect("varies", varies, {"column": str, "parameters": list, "pivot": _NUMBER})
        if Model((part,)).kernel.wants_whole_arrays:
            raise InputError("a gwpopulation class cannot vary")
        if any(isinstance(leaf, _FLEXIBLE) for leaf in part.leaves):
            raise InputError("B-splines and bins cannot vary; use pixels over both columns")
        _, *span = self._knowing(part)._condition("varies with", own["column"])
        return Varying(part, tuple(own["parameters"]), own["column"], own["pivot"], *span)

    def _condition(self, verb: str, column: object) -> Range:
        """Give a column on which a component depends, with its range."""
        if column == "mass_ratio" and column not in self.spans:
            return "mass_ratio", 0.0, 1.0
        if not isinstance(column, str) or column not in self.spans:
            raise InputError(f"it {verb} {column}, which no independent component describes")
        return column, *self.spans[column]

    def _mixture(self, settings: Entries) -> Mixture:
        settings = self._expect("a mixture", settings, {"parts": dict}, shared=list)
        shared = set(settings.get("shared", []))
        named = {
            name: entries for name, entries in settings["parts"].items() if entries is not None
        }
        parts = []
        for name, entries in named.items():
            renamed = (
                Renamed(each, tuple((p, f"{p}_{name}") for p in each.parameters if p not in shared))
                for each in self._model(f"parts.{name}", entries).components
            )
            parts.append(Model(tuple(renamed)))
        mixture = Mixture(tuple(named), tuple(parts))
        if unknown := shared - mixture.parameters.keys():
            raise InputError(f"shared names {min(unknown)}, which no part has")
        return mixture

    def _pixels(self, settings: Entries) -> Pixels:
        needed: dict[str, type | UnionType] = {"columns": list, "bins": int | list}
        settings = self._expect("it", settings, needed, ranges=dict, cosmology=str)
        columns = settings["columns"]
        ranges = {name: ends for name, ends in settings.get("ranges", {}).items() if ends}
        counts = settings["bins"]
        if isinstance(counts, int):
            counts = [counts] * len(columns)
        if len(counts) != len(columns):
            raise InputError(f"bins must be one number, or one for each column; got {counts}")
        if unused := [name for name in ranges if name not in columns]:
            raise InputError(f"ranges has {unused[0]}, which is not among its columns")
        axes = tuple(
            Axis(*self._range(column, ranges), cast(int, _converted("bins", count, int)))
            for column, count in zip(columns, counts, strict=True)
        )
        if "cosmology" not in settings:
            return Pixels(axes)
        if "redshift" not in columns:
            raise InputError("cosmology is a setting of the component that describes the redshift")
        return Pixels(axes, settings["cosmology"])

    def _own(self, kind: str, settings: Entries) -> Component:
        part: OwnComponent | PythonRedshift | PythonDensity
        if kind == "class":
            settings = self._expect("it", settings, {"class": str}, options=dict)
            part = OwnComponent(self.find_definition(settings["class"]), _options(settings))
            for column in part.columns:
                self._declaration(column)
        elif settings.get("columns") == ["redshift"]:
            part = self._own_rate(kind, settings)
        else:
            part = self._own_density(kind, settings)
        part.try_out()
        return part

    def _function(
        self, kind: str, settings: Entries, **optional: type | UnionType
    ) -> tuple[Definition, Shapes]:
        """Check the settings of a user's function, and give it with its hyperparameters."""
        needed: dict[str, type] = {"function": str, "columns": list}
        if kind == "python":
            self._expect("it", settings, needed | {"parameters": list}, shapes=dict, **optional)
        else:
            self._expect("it", settings, needed, parameters=list, options=dict, **optional)
            # A file that imports gwpopulation's `xp` gets the backend of that moment.
            jax_gwpopulation("a gwpopulation component")
        return self.find_definition(settings["function"]), _shapes(settings)

    def _own_rate(self, kind: str, settings: Entries) -> PythonRedshift:
        if kind == "gwpopulation":
            return GwpopulationRedshift.of(*self._function(kind, settings), _options(settings))
        function, shapes = self._function(kind, settings, z_max=_NUMBER, cosmology=str)
        extent = {key: settings[key] for key in ("z_max", "cosmology") if key in settings}
        return PythonRedshift(**extent, function=function, shapes=shapes)

    def _own_density(self, kind: str, settings: Entries) -> PythonDensity:
        more = {"identical": bool} if kind == "python" else {}
        function, shapes = self._function(kind, settings, ranges=dict, given=list, **more)
        in_mass_2 = kind == "gwpopulation" and "mass_2" in settings["columns"]
        columns = ["mass_ratio" if in_mass_2 and c == "mass_2" else c for c in settings["columns"]]
        given = settings.get("given", [])
        if not columns or len({*map(str, columns), *map(str, given)}) < len(columns) + len(given):
            raise InputError(
                "columns must name source parameters, once each, and given only others"
            )
        if unused := settings.get("ranges", {}).keys() - {*columns, *settings["columns"]}:
            raise InputError(f"ranges has {min(unused)}, which is not among its columns")
        if "redshift" in columns:
            raise InputError("columns holds redshift with others, but a merger rate stands alone")
        ranges = tuple(self._range(column, settings.get("ranges", {})) for column in columns)
        conditions = tuple(self._condition("is given", column) for column in given)
        if kind == "python":
            return PythonDensity(
                function, ranges, shapes, settings.get("identical", False), conditions
            )
        options = _options(settings)
        shapes = shapes or parameters_of(gwpopulation_model(function, options))
        return GwpopulationDensity(function, ranges, shapes, False, conditions, options, in_mass_2)

    def _declaration(self, column: object) -> SourceParameter:
        known = {name: BUILT_IN[name] for name in INTRINSIC_COLUMNS}
        known |= {each.name: each for each in self.declared}
        if not isinstance(column, str) or column not in known:
            raise InputError(
                f"columns holds {column!r}; choose from {', '.join(known)}, or declare it under "
                "source_parameters"
            )
        return known[column]

    def _range(self, column: str, ranges: Entries) -> Range:
        declared = self._declaration(column)
        ends = ranges.get(column, [declared.low, declared.high])
        match ends:
            case [int() | float() as low, int() | float() as high] if (
                (0 if column == "mass_1" else -inf) < low < high < inf
            ):
                return column, float(low), float(high)
        raise InputError(f"ranges.{column} must be [LOW, HIGH], got {ranges.get(column)}")


def _dependencies(entry: object) -> set[str]:
    """Find the columns on which an entry, or a part of it, says that it depends."""
    if not isinstance(entry, dict):
        return set()
    found = set().union(*map(_dependencies, entry.values()))
    if isinstance(entry.get("varies"), dict):
        found.add(str(entry["varies"].get("column")))
    if isinstance(entry.get("given"), list):
        found.update(map(str, entry["given"]))
    return found


def _converted(name: str, value: object, wanted: object) -> object:
    """Give a setting the type of its field, which is text, a number or a whole number."""
    if wanted is str:
        if isinstance(value, str):
            return value
        raise InputError(f"{name} must be a name, got {value!r}")
    if isinstance(value, _NUMBER) and not isinstance(value, bool):
        if wanted is float:
            return float(value)
        if float(value).is_integer():
            return int(value)
    raise InputError(f"{name} must be a {'' if wanted is float else 'whole '}number, got {value!r}")


def _options(settings: Entries) -> Options:
    def hashable(value: object) -> object:
        return tuple(map(hashable, value)) if isinstance(value, list) else value

    return tuple(
        (name, hashable(value)) for name, value in sorted(settings.get("options", {}).items())
    )


def _shapes(settings: Entries) -> Shapes:
    names = settings.get("parameters", [])
    shapes = settings.get("shapes", {})
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"parameters must list names, got {names}")
    for name, shape in shapes.items():
        if name not in names or not isinstance(shape, list):
            raise InputError(f"shapes.{name} must be a list of lengths, for one of its parameters")
    return tuple((name, tuple(shapes.get(name, ()))) for name in names)
