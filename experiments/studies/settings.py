"""From config groups to the science packages' checked, frozen settings."""

from collections.abc import Mapping
from dataclasses import fields
from importlib.util import find_spec
from typing import Any, TypeVar

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from experiments.config import Config, ModelConfig
from experiments.errors import InputError, import_optional
from experiments.population import FitSettings, Model, Priors
from experiments.population.components import COMPONENTS
from experiments.population.cuts import CUTS
from experiments.sampling import SAMPLERS

T = TypeVar("T")

_NEEDED_LIBRARIES = {
    "bilby": ("bilby", "dynesty"),
    "dynesty": ("bilby", "dynesty"),
    "gwpopulation": ("gwpopulation",),
}


def _chosen(key: str, options: Mapping[str, type[T]], kind: Any) -> type[T]:
    if not isinstance(kind, str) or kind not in options:
        raise InputError(f"{key}.kind is {kind!r}; choose from {', '.join(options)}")
    return options[kind]


def active_settings(settings: type[T], group: Any) -> T:
    """Only those values of a group that `settings` takes, so that the others stay out of keys."""
    declared: Any = settings
    return settings(**{field.name: getattr(group, field.name) for field in fields(declared)})


def build_model(config: ModelConfig) -> Model:
    """The model that the components describe."""
    components: list[Any] = []
    for name, entry in config.components.items():
        key, settings = f"model.components.{name}", dict(entry)
        schema = OmegaConf.structured(_chosen(key, COMPONENTS, settings.pop("kind", None)))
        OmegaConf.set_readonly(schema, False)
        try:
            components.append(OmegaConf.to_object(OmegaConf.merge(schema, settings)))
        except OmegaConfBaseException as error:
            raise InputError(f"{key}.{error.full_key}: {str(error).splitlines()[0]}") from error
        except InputError as error:
            raise InputError(f"{key}: {error}") from error
    return Model(tuple(components))


def require_libraries(config: Config, *groups: str) -> None:
    """Check that the cross-check libraries of the chosen options are installed."""
    for group in groups:
        kind = getattr(config, group).kind
        with import_optional(f"{group}={kind}"):
            for library in _NEEDED_LIBRARIES.get(kind, ()):
                if find_spec(library) is None:
                    raise ModuleNotFoundError(name=library)


def fit_settings(config: Config) -> FitSettings:
    """The settings of one fit."""
    require_libraries(config, "sampler", "likelihood")
    model = build_model(config.model)
    return FitSettings(
        model=model,
        priors=Priors.parse(model, config.model.priors),
        cut=active_settings(_chosen("cut", CUTS, config.cut.kind), config.cut),
        sampler=active_settings(_chosen("sampler", SAMPLERS, config.sampler.kind), config.sampler),
        likelihood=config.likelihood.kind,
        draws=config.sampler.draws,
        seed=config.seed,
    )
