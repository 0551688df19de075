"""From a model's YAML to its components and priors."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from experiments.config.model import ModelConfig
from experiments.errors import InputError
from experiments.models.components import COMPONENTS, Component, plugins
from experiments.models.components.base import default_span
from experiments.models.components.combined import Mixture, Renamed, Varying
from experiments.models.components.own_redshift import GwpopulationRedshift, PythonRedshift
from experiments.models.gwpopulation_backend import jax_gwpopulation
from experiments.models.marginals import check_rate
from experiments.models.prior_files import priors_with_lines, read_prior_file
from experiments.population import Model, Priors
from experiments.studies.common.files.tasks import input_file
from experiments.studies.common.own import read_own_code
from experiments.studies.common.presets import with_given_marked, without_leftovers

_OWN_KINDS = ("mixture", "python", "gwpopulation")
_COLUMNS = ("mass_1", "mass_ratio", "a_1", "a_2", "cos_tilt_1", "cos_tilt_2", "chi_eff", "chi_p")


def build_model(config: ModelConfig) -> Model:
    """The model that the components describe."""
    components = with_given_marked(config.components, "components", config.given)
    model = _model("model.components", components, {})
    model.check_complete()
    if "redshift" in model.columns:
        check_rate(model)
    return model


def build_priors(model: Model, config: ModelConfig) -> Priors:
    """The command line's priors, then those of the file, then those of the YAML."""
    used = [name for name in config.priors if _matching(name, model.parameters)]
    given_priors = [key.split(".")[1] for key in config.given if key.startswith("priors.")]
    entries = without_leftovers("priors", config.priors, [*used, *given_priors])
    if not config.prior_file:
        return Priors.parse(model, entries, key="model.priors")
    lines = read_prior_file(input_file("model.prior_file", config.prior_file).path)
    for given in given_priors:
        # A null takes out a line that the model has no use for, but leaves no parameter bare.
        if given in entries or not _matching(given, model.parameters):
            for name in _matching(given, lines):
                del lines[name]
    return priors_with_lines(model, entries, lines, key="model.priors")


def _matching(entry: str, names: Iterable[str]) -> list[str]:
    """The names that a prior's entry stands for. One that ends in * stands for many."""
    if entry.endswith("*"):
        return [name for name in names if name.startswith(entry[:-1])]
    return [name for name in names if name == entry]


def _model(key: str, entries: Any, spans: dict[str, tuple[float, float]]) -> Model:
    if not isinstance(entries, dict) or not all(
        isinstance(e, dict | None) for e in entries.values()
    ):
        raise InputError(f"{key} must give each component a name and its settings")
    entries, built, spans = {k: v for k, v in entries.items() if v is not None}, {}, dict(spans)
    # Those that depend on other columns need their spans, and so come last.
    for name in sorted(entries, key=lambda n: (_varies(entries[n]), "parts" in entries[n])):
        try:
            built[name] = part = _component(dict(entries[name]), spans)
        except OmegaConfBaseException as error:
            raise InputError(
                f"{key}.{name}.{error.full_key}: {str(error).splitlines()[0]}"
            ) from error
        except InputError as error:
            raise InputError(f"{key}.{name}: {error}") from error
        spans |= {column: part.span(column) for column in part.columns}
    return Model(tuple(built[name] for name in entries))


def _varies(entry: Any) -> bool:
    return isinstance(entry, dict) and any([entry.get("varies"), *map(_varies, entry.values())])


def _component(settings: dict[str, Any], spans: dict[str, tuple[float, float]]) -> Component:
    kind, varies, names = (settings.pop(key, None) for key in ("kind", "varies", "rename"))
    settings = {key: value for key, value in settings.items() if value is not None}
    part: Any
    if kind == "mixture":
        part = _mixture(settings, spans)
    elif kind in _OWN_KINDS:
        part = _plugin(kind, settings)
    elif isinstance(kind, str) and kind in COMPONENTS:
        OmegaConf.set_readonly(schema := OmegaConf.structured(COMPONENTS[kind]), False)
        settings = without_leftovers("components", settings, list(schema))
        part = OmegaConf.to_object(OmegaConf.merge(schema, settings))
    else:
        raise InputError(f"kind is {kind!r}; choose from {', '.join([*COMPONENTS, *_OWN_KINDS])}")
    if varies:
        _expect("varies", varies, {"column": str, "parameters": list, "pivot": int | float})
        spans = spans | {column: part.span(column) for column in part.columns}
        if (column := varies["column"]) not in spans and column != "mass_ratio":
            raise InputError(f"it varies with {column}, which no steady component describes")
        span = spans.get(column) or default_span(column)
        part = Varying(part, tuple(varies["parameters"]), column, varies["pivot"], *span)
    if names is not None and not isinstance(names, dict):
        raise InputError(f"rename must give each old name its new one; got {names}")
    names = {old: new for old, new in (names or {}).items() if new is not None}
    return Renamed(part, tuple(names.items())) if names else part


def _expect(what: str, settings: Any, needed: dict[str, Any], **optional: Any) -> None:
    kinds = needed | optional
    if isinstance(settings, dict):
        settings = without_leftovers("components", settings, kinds)
    valid = isinstance(settings, dict) and needed.keys() <= settings.keys() <= kinds.keys()
    if not valid or not all(isinstance(value, kinds[key]) for key, value in settings.items()):
        may = f", and may have {', '.join(optional)}" * bool(optional)
        raise InputError(f"{what} needs {', '.join(needed)}{may}; got {settings}")


def _mixture(settings: dict[str, Any], spans: dict[str, tuple[float, float]]) -> Mixture:
    _expect("a mixture", settings, {"parts": dict}, shared=list)
    parts, shared = [], set(settings.get("shared", []))
    named = {name: entries for name, entries in settings["parts"].items() if entries is not None}
    for name, entries in named.items():
        components = _model(f"parts.{name}", entries, spans).components
        renamed = (
            Renamed(each, tuple((p, f"{p}_{name}") for p in each.parameters if p not in shared))
            for each in components
        )
        parts.append(Model(tuple(renamed)))
    mixture = Mixture(tuple(named), tuple(parts))
    if unknown := shared - mixture.parameters.keys():
        raise InputError(f"shared names {min(unknown)}, which no part has")
    return mixture


def _plugin(kind: str, settings: dict[str, Any]) -> Component:
    build = _own_rate if settings.get("columns") == ["redshift"] else _own_density
    part = build(kind, settings)
    part.try_out()
    return part


def _own_rate(kind: str, settings: dict[str, Any]) -> PythonRedshift:
    if kind == "gwpopulation":
        return GwpopulationRedshift.of(*_plugin_settings(kind, settings))
    function, names, _ = _plugin_settings(kind, settings, z_max=int | float, cosmology=str)
    extent = {key: settings[key] for key in ("z_max", "cosmology") if key in settings}
    return PythonRedshift(**extent, function=function, names=names)


def _own_density(kind: str, settings: dict[str, Any]) -> plugins.PythonDensity:
    more = {"identical": bool} if kind == "python" else {}
    function, names, options = _plugin_settings(kind, settings, ranges=dict, **more)
    in_mass_2 = kind == "gwpopulation" and "mass_2" in settings["columns"]
    columns = ["mass_ratio" if in_mass_2 and c == "mass_2" else c for c in settings["columns"]]
    ranges = tuple(_range(column, settings.get("ranges", {})) for column in columns)
    if kind == "python":
        return plugins.PythonDensity(function, ranges, names, settings.get("identical", False))
    names = names or plugins.parameters_of(plugins.gwpopulation_model(function, options))
    return plugins.GwpopulationDensity(function, ranges, names, False, options, in_mass_2)


def _plugin_settings(
    kind: str, settings: dict[str, Any], **optional: Any
) -> tuple[plugins.Definition, tuple[str, ...], plugins.Options]:
    """The function, its parameters and its options, once the settings are checked."""
    needed = {"function": str, "columns": list}
    if kind == "python":
        _expect("it", settings, needed | {"parameters": list}, **optional)
    else:
        _expect("it", settings, needed, parameters=list, options=dict, **optional)
        # A file that imports gwpopulation's `xp` gets the backend of that moment.
        jax_gwpopulation("a gwpopulation component")
    options = tuple(sorted(settings.get("options", {}).items()))
    return _definition(settings["function"]), tuple(settings.get("parameters", ())), options


def _definition(function: str) -> plugins.Definition:
    place, _, name = function.rpartition(":")
    if not place:
        raise InputError(f"function is {name!r}, but must be FILE.py:NAME or MODULE:NAME")
    code = read_own_code("function", place)
    if not callable(getattr(code.load(), name, None)):
        raise InputError(f"function: {place} defines no function or class {name}")
    return plugins.Definition(f"{Path(place).name}:{name}", code)


def _range(column: str, ranges: dict[str, Any]) -> tuple[str, float, float]:
    if column not in _COLUMNS:
        raise InputError(
            f"columns holds {column!r}; choose from {', '.join(_COLUMNS)}, or redshift alone"
        )
    ends: Any = ranges.get(column, None if column == "mass_1" else default_span(column))
    numbers = np.shape(ends) == (2,) and np.asarray(ends).dtype.kind in "if"
    if not numbers or not (0 if column == "mass_1" else -np.inf) < ends[0] < ends[1] < np.inf:
        raise InputError(f"ranges.{column} must be [LOW, HIGH], got {ends}")
    return column, float(ends[0]), float(ends[1])
