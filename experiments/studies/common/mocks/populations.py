"""From a config to the populations that a catalog and its injections are drawn from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from experiments.config import Config
from experiments.config.model import ModelConfig
from experiments.errors import InputError, require_at_least
from experiments.population import Model, Priors
from experiments.simulation.defaults import LOCAL_RATE
from experiments.simulation.population_table import TablePopulation
from experiments.simulation.sources import Population, SourcePopulation, covering_population
from experiments.studies.common.files.tasks import input_file
from experiments.studies.common.mocks.stored_fit import draw_of_stored_fit
from experiments.studies.common.models import build_model
from experiments.studies.common.presets import with_given_marked, without_leftovers


class Truth(NamedTuple):
    """The `population` of a mock catalog, and its merger `rate` density in 1 / Gpc^3 / yr."""

    population: SourcePopulation
    rate: float


def build_truth(config: Config, years: float) -> Truth:
    """Build the population that `truth` chooses, with its mergers spread over `years`.

    Raises
    ------
    InputError
        If it cannot be simulated, or the stored fit or the table is unusable.
    """
    truth = config.truth
    rate = LOCAL_RATE
    population: SourcePopulation
    if truth.is_fitted_model:
        population = build_population(config.model, "simulated", years)
    elif truth.kind == "preset":
        try:
            population = build_population(truth, "simulated", years)
        except InputError as error:
            # The code that builds models knows their keys only as those of `model`.
            raise InputError(_in_truth_keys(str(error))) from error
    elif truth.kind == "fit":
        population, rate = draw_of_stored_fit(config, years)
    elif truth.kind == "table":
        if truth.file is None:
            raise InputError("truth=table needs truth.file, a table of mergers")
        require_at_least("truth", truth, mergers_per_year=1e-6)
        population = TablePopulation(input_file("truth.file", truth.file), truth.cosmology, years)
        # This reads the table, and so refuses a bad one before any task runs.
        volume = population.mergers_per_unit_rate() / years
        if truth.mergers_per_year is not None:
            rate = truth.mergers_per_year / volume
    else:
        raise InputError(
            f"truth.kind is {truth.kind!r}; choose truth=model, fit, table or a preset"
        )
    return Truth(population, config.catalog.rate or rate)


def _in_truth_keys(message: str) -> str:
    for section in ("components", "simulated", "source_parameters"):
        message = message.replace(f"model.{section}", f"truth.{section}")
    return message


def build_population(config: ModelConfig, name: str, years: float) -> Population:
    """Build one of the two populations of a model's config.

    Parameters
    ----------
    config
        The model.
    name
        "simulated" for that of its catalogs, or "injected" for that of its injections. A model
        that says nothing about its injections gets the `covering_population`.
    years
        The time over which the mergers are spread.

    Raises
    ------
    InputError
        If a parameter has no value or an impossible one, or a value has no parameter.
    """
    model = build_model(config)
    entries = with_given_marked(getattr(config, name), name, config.given)
    if name == "injected":
        replacements = {k: v for k, v in config.injected_components.items() if v is not None}
        if not replacements and not entries:
            return covering_population(model, years)
        if replacements:
            model = _with_replacements(config, replacements)
    used = [entry for entry in entries if _names_a_parameter(entry, model)]
    fixed = Priors.parse(model, without_leftovers(name, entries, used), key=f"model.{name}")
    if fixed.dimensions:
        raise InputError(f"model.{name} must give each parameter one value, not a range")
    # The priors fix everything, so their unit cube has no axes and holds one point.
    points = fixed.points(np.empty((1, 0)))
    return Population(model, {key: points[key][0].tolist() for key in model.parameters}, years)


def _with_replacements(config: ModelConfig, replacements: dict[str, dict]) -> Model:
    try:
        return build_model(replace(config, components=config.components | replacements))
    except InputError as error:
        advice = "Change them, or set them to null"
        raise InputError(f"with model.injected_components, {error}. {advice}") from error


def _names_a_parameter(entry: str, model: Model) -> bool:
    if entry.endswith("*"):
        return any(name.startswith(entry[:-1]) for name in model.parameters)
    return entry in model.parameters
