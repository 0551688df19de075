"""From config groups to the science packages' checked, frozen settings."""

from collections.abc import Mapping
from dataclasses import fields, replace
from importlib.util import find_spec
from typing import Any

from experiments.config import Config
from experiments.config.sampling import SamplerConfig
from experiments.errors import InputError, import_optional, name_settings
from experiments.population import FitSettings
from experiments.population.cuts import CUTS, VarianceCut
from experiments.sampling import SAMPLERS, AdaptiveSampler, DynestySampler, GradientSampler, Sampler
from experiments.sampling.choice import suitable_sampler, usual_draws
from experiments.sampling.importance.refine import Refiner
from experiments.studies.common.models import build_model, build_priors

name_settings(FitSettings, draws="sampler.draws", seed="seed")
name_settings(VarianceCut, "cut")
name_settings(AdaptiveSampler, "sampler")
name_settings(DynestySampler, "sampler")
name_settings(GradientSampler, "sampler")
name_settings(Refiner, max_calls="sampler.max_calls")

_NEEDED_LIBRARIES = {
    "bilby": ("bilby", "dynesty"),
    "dynesty": ("bilby", "dynesty"),
    "gwpopulation": ("gwpopulation",),
}


def _chosen[T](key: str, options: Mapping[str, type[T]], kind: Any) -> type[T]:
    if not isinstance(kind, str) or kind not in options:
        raise InputError(f"{key}.kind is {kind!r}; choose from {', '.join(options)}")
    return options[kind]


def active_settings[T](settings: type[T], group: Any) -> T:
    """Only those values of a group that `settings` takes, so that the others stay out of keys."""
    declared: Any = settings
    return settings(**{field.name: getattr(group, field.name) for field in fields(declared)})


def require_libraries(config: Config, *groups: str) -> None:
    """Check that the cross-check libraries of the chosen options are installed."""
    for group in groups:
        kind = getattr(config, group).kind
        with import_optional(f"{group}={kind}"):
            for library in _NEEDED_LIBRARIES.get(kind, ()):
                if find_spec(library) is None:
                    raise ModuleNotFoundError(name=library)


def _sampler(options: SamplerConfig, dimensions: int) -> Sampler:
    """Make the chosen sampler or, for `auto`, the one that suits so many free numbers."""
    suitable = suitable_sampler(dimensions)
    chosen: Any = _chosen("sampler", {"auto": suitable, **SAMPLERS}, options.kind)
    if options.effective_samples is None:
        options = replace(options, effective_samples=getattr(chosen, "effective_samples", None))
    return active_settings(chosen, options)


def _draws(options: SamplerConfig, sampler: Sampler) -> int:
    if options.draws is not None:
        return options.draws
    # dynesty does not aim at a number of effective samples, but stores that many draws.
    if isinstance(sampler, DynestySampler) and options.effective_samples is not None:
        return options.effective_samples
    return usual_draws(sampler)


def fit_settings(config: Config) -> FitSettings:
    """The settings of one fit."""
    require_libraries(config, "sampler", "likelihood")
    model = build_model(config.model)
    priors = build_priors(model, config.model)
    sampler = _sampler(config.sampler, priors.dimensions)
    return FitSettings(
        model=model,
        priors=priors,
        cut=active_settings(_chosen("cut", CUTS, config.cut.kind), config.cut),
        sampler=sampler,
        likelihood=config.likelihood.kind,
        draws=_draws(config.sampler, sampler),
        seed=config.seed,
    )
