"""From a model's YAML to the populations that a simulation draws from."""

from dataclasses import replace

from experiments.config.model import ModelConfig
from experiments.errors import InputError
from experiments.population import Priors
from experiments.simulation.sources import Population
from experiments.studies.common.models import build_model
from experiments.studies.common.presets import with_given_marked, without_leftovers


def build_population(config: ModelConfig, name: str, years: float) -> Population:
    """The population `model.simulated` or `model.injected`, observed for `years`."""
    model = build_model(config)
    replacements = {k: v for k, v in config.injected_components.items() if v is not None}
    if name == "injected" and replacements:
        try:
            model = build_model(replace(config, components=config.components | replacements))
        except InputError as error:
            advice = "Change them, or set them to null"
            raise InputError(f"with model.injected_components, {error}. {advice}") from error
    entries = with_given_marked(getattr(config, name), name, config.given)
    point = without_leftovers(name, entries, model.parameters)
    Priors.parse(model, point, key=f"model.{name}")
    return Population(model, point, years)
