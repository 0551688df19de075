"""From a model's YAML to its components and priors."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from experiments.catalogs.source_parameters import declared_parameter
from experiments.config.model import ModelConfig
from experiments.errors import InputError, name_settings
from experiments.models.building import ModelBuilder
from experiments.models.components.own_code import Definition
from experiments.models.prior_files import priors_with_lines, read_prior_file
from experiments.population import Model, Priors
from experiments.studies.common.files.tasks import input_file
from experiments.studies.common.own import read_own_code
from experiments.studies.common.presets import with_given_marked, without_leftovers

name_settings(Model, components="model.components")


def build_model(config: ModelConfig) -> Model:
    """Build the model of a config.

    Raises
    ------
    InputError
        For the first entry that cannot work, which the message names.
    """
    entries = {name: each for name, each in config.source_parameters.items() if each is not None}
    try:
        declared = tuple(declared_parameter(name, entry) for name, entry in entries.items())
    except InputError as error:
        raise InputError(f"model.source_parameters: {error}") from error
    builder = ModelBuilder(_find_definition, partial(without_leftovers, "components"), declared)
    components = with_given_marked(config.components, "components", config.given)
    model = builder.whole_model("model.components", components)
    if unused := entries.keys() - set(model.columns):
        raise InputError(f"model.source_parameters has {min(unused)}, which no component describes")
    return model


def build_priors(model: Model, config: ModelConfig) -> Priors:
    """Build a model's priors. The command line's win over the file's, and those over the YAML's."""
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


def _find_definition(function: str) -> Definition:
    place, _, name = function.rpartition(":")
    if not place:
        raise InputError(f"function is {name!r}, but must be FILE.py:NAME or MODULE:NAME")
    code = read_own_code("function", place)
    if not callable(getattr(code.load(), name, None)):
        raise InputError(f"function: {place} defines no function or class {name}")
    return Definition(f"{Path(place).name}:{name}", code)
