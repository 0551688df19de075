"""The tasks that supply a study's events and injections: from files, or simulated."""

from dataclasses import dataclass

import xarray as xr

from experiments.config import Config
from experiments.errors import InputError, require_at_least
from experiments.population import Model, Priors
from experiments.simulation.toy import toy_events, toy_injections
from experiments.studies.reading import READ_EVENTS, READ_INJECTIONS, TableFile
from orchestrator import Task, TaskType


@dataclass(frozen=True)
class _ToyEvents:
    model: Model
    population: dict[str, float]
    size: int
    samples: int
    seed: int


@dataclass(frozen=True)
class _ToyInjections:
    model: Model
    population: dict[str, float]
    draws: int
    seed: int


def _toy_events(config: _ToyEvents) -> xr.Dataset:
    return toy_events(**vars(config))


def _toy_injections(config: _ToyInjections) -> xr.Dataset:
    return toy_injections(**vars(config))


TOY_EVENTS = TaskType("toy_events", 1, _toy_events)
TOY_INJECTIONS = TaskType("toy_injections", 1, _toy_injections)


def input_tasks(config: Config, model: Model) -> tuple[Task, Task]:
    """The events and the injections."""
    events, injections = config.data.events, config.data.injections
    if events is None and injections is None:
        return _simulated(config, model)
    if events is None or injections is None:
        missing = "data.events" if events is None else "data.injections"
        raise InputError(f"{missing} is missing: a fit needs both events and injections")
    return (
        READ_EVENTS(TableFile.named_by("data.events", events, model.columns)),
        READ_INJECTIONS(TableFile.named_by("data.injections", injections, model.columns)),
    )


def _simulated(config: Config, model: Model) -> tuple[Task, Task]:
    catalog, injections = config.catalog, config.injections
    require_at_least("catalog", catalog, size=1, samples=2, seed=0)
    require_at_least("injections", injections, draws=1000, seed=0)
    for name in ("simulated", "injected"):
        Priors.parse(model, getattr(config.model, name), key=f"model.{name}")
    return (
        TOY_EVENTS(_ToyEvents(model, config.model.simulated, **vars(catalog))),
        TOY_INJECTIONS(_ToyInjections(model, config.model.injected, **vars(injections))),
    )
