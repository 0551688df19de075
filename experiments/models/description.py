"""What tells two models apart, in a form that a result can store."""

import hashlib
from collections import defaultdict
from dataclasses import fields, is_dataclass

from experiments.models.components import Component
from experiments.models.model import Model

# These settings bound where a component is evaluated, and leave its parameters their meaning.
_EXTENT = ("z_max", "cosmology", "grid_min", "grid_max")
_SPREAD = {"nodes", "coefficients", "mass_coefficients", "bins"}


def describe_components(model: Model) -> dict[str, str]:
    """Put a model's components and their settings into words.

    Returns
    -------
    dict
        Under each source parameter, the kind of its component. Under a phrase such as "z_max of
        redshift", the value of that setting.
    """
    words: dict[str, list[str]] = defaultdict(list)
    for component in model.components:
        for part in (component, *component.leaves):
            for column in part.columns:
                words[column].append(_kind(part))
        for leaf in component.leaves:
            for name, value in _settings(leaf).items():
                if isinstance(value, str):
                    words[f"{name} of {leaf.columns[0]}"].append(value)
                elif isinstance(value, int | float):
                    words[f"{name} of {leaf.columns[0]}"].append(f"{value:g}")
    return {subject: " / ".join(dict.fromkeys(texts)) for subject, texts in words.items()}


def parameter_meanings(model: Model) -> dict[str, str]:
    """Give each parameter a hash that is equal in two models only if it means the same in both.

    A name does not settle that: `sigma_chi` is a variance in a Beta distribution, and a width in
    a normal one. The meaning is the same if the parameter belongs to components that are equal
    but for their range of masses or redshifts, and their cosmology.
    """
    meanings: dict[str, str] = {}
    for component in model.components:
        digest = hashlib.sha256(repr(_form(component)).encode()).hexdigest()[:12]
        meanings |= dict.fromkeys(component.parameters, digest)
    return meanings


def _kind(value: object) -> str:
    return getattr(value, "kind", type(value).__name__)


def _settings(value: object) -> dict[str, object]:
    if not is_dataclass(value):
        return {}
    return {field.name: getattr(value, field.name) for field in fields(value) if field.compare}


def _form(value: object) -> object:
    """Turn a component into nested lists, without the settings that only bound its extent."""
    if isinstance(value, tuple | list):
        return [_form(item) for item in value]
    if isinstance(value, int):
        return float(value)
    if not is_dataclass(value):
        return value
    settings = _settings(value)
    # A spline's nodes and a grid's bins are spread over its range, so there the range matters.
    if isinstance(value, Component) and not _SPREAD & settings.keys():
        settings = {name: item for name, item in settings.items() if name not in _EXTENT}
    return [_kind(value), *((name, _form(item)) for name, item in settings.items())]
