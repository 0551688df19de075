"""What a model inherits from a preset of `conf/model` for a component that it has replaced.

Hydra merges a model's YAML and the command line into the preset, key by key. So the settings,
priors and simulated values of a replaced component are still there. They are recognised by having
a preset's name and value. Any other entry that the model has no use for remains an error, and so
does one from the command line.
"""

from collections.abc import Collection, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

_FOLDER = Path(__file__).resolve().parents[3] / "conf" / "model"


class _Given(str):
    """The name of an entry that the command line sets, and that no preset has thus left over."""


def with_given_marked(entries: Mapping[str, Any], key: str, given: Collection[str]) -> dict:
    """A copy of nested entries, from which `without_leftovers` drops none that were given.

    Parameters
    ----------
    entries
        Those of one section of a model's config.
    key
        Their dotted key below `model`.
    given
        The dotted keys below `model` that the command line sets.
    """
    marked: dict[str, Any] = {}
    for name, value in entries.items():
        if isinstance(value, dict):
            value = with_given_marked(value, f"{key}.{name}", given)
        marked[_Given(name) if f"{key}.{name}" in given else name] = value
    return marked


def without_leftovers(
    section: str, entries: Mapping[str, Any], used: Collection[str]
) -> dict[str, Any]:
    """The entries that are not null, without a preset's own that the model does not use.

    Parameters
    ----------
    section
        "priors", "simulated" or "injected", or "components" for one component's settings.
    entries
        The merged entries, by name.
    used
        The names that the model takes.
    """
    return {
        str(name): value
        for name, value in entries.items()
        if value is not None
        and (name in used or isinstance(name, _Given) or not _is_a_presets(section, name, value))
    }


def _is_a_presets(section: str, name: str, value: object) -> bool:
    values = [entries[name] for entries in _entries_in_presets(section) if name in entries]
    # A value that refers to another setting may have resolved to anything.
    return any(each == value or str(each).startswith("${") for each in values)


def _entries_in_presets(section: str) -> Iterator[dict[str, Any]]:
    for preset in _presets():
        if section == "components":
            yield from preset.get(section, {}).values()
        else:
            yield preset.get(section, {})


@cache
def _presets() -> list[Any]:
    return [OmegaConf.to_container(OmegaConf.load(path)) for path in _FOLDER.glob("*.yaml")]
