"""The overrides of a command line: what they imply, and whether one undoes another."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override

from experiments.errors import InputError


def with_implied_choices(arguments: list[str], groups: Sequence[str]) -> list[str]:
    """Add the choices that a command line leaves unsaid.

    Without a `study`, files are fitted. Without files, the default is the demo.

    Parameters
    ----------
    arguments
        The command line, without the program's name.
    groups
        The names of the config groups.

    Returns
    -------
    list of str
        The command line for Hydra.
    """
    places = [index for index, text in enumerate(arguments) if re.match(r"[+~]*[\w./]+=", text)]
    given = dict(arguments[index].lstrip("+~").split("=", 1) for index in places)
    implied = []
    # Under `ray job submit`, the cluster is the one that runs the job.
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ and "cluster" not in given:
        implied.append("cluster=remote")
    if not any(key.split(".")[0] == "data" for key in given):
        if "study" not in given:
            implied.append("study=threshold")
        if "threshold" in given.get("study", "threshold").split(",") and "scale" not in given:
            implied.append("scale=demo")
    # Hydra takes its overrides only in one unbroken row.
    start = places[0] if places else 0
    rest = [_with_named_options(text, groups) for text in arguments[start:]]
    return [*arguments[:start], *implied, *rest]


def _with_named_options(argument: str, groups: Sequence[str]) -> str:
    """Quote a group's options that are no text, such as null, on which Hydra would crash."""
    key, _, options = argument.partition("=")
    if key.lstrip("+") not in groups or not re.fullmatch(r"[\w.,+-]+", options):
        return argument
    named = []
    for option in options.split(","):
        if key == "scale" and option.lower() == "null":
            named.append("none")
        elif re.fullmatch(r"null|true|false|inf|nan|[\d.+-].*", option.lower()):
            named.append(f"'{option}'")
        else:
            named.append(option)
    return f"{key}={','.join(named)}"


def parse(texts: Sequence[str]) -> list[Override]:
    """Parse overrides, as Hydra does."""
    return OverridesParser.create().parse_overrides(list(texts))


def keys_set(override: Override) -> list[str]:
    """List the dotted keys that an override sets: its own, or one for each entry of a dict."""
    values = [override.value()]
    if override.is_sweep_override():
        values = list(override.sweep_iterator()) if _is_list_of_values(override) else [None]
    keys = (key for value in values for key in _entries(override.key_or_group, value))
    return list(dict.fromkeys(keys))


def _is_list_of_values(override: Override) -> bool:
    return hasattr(override.value(), "list")


def _entries(key: str, value: object) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for name, entry in value.items():
            yield from _entries(f"{key}.{name}", entry)
    else:
        yield key


def replaced_overrides(overrides: Sequence[Override], sweeping: bool) -> list[str]:
    """Find the overrides that later ones undo.

    Parameters
    ----------
    overrides
        The overrides of a command line, with their sweeps.
    sweeping
        Whether the command has `-m`, under which Hydra keeps only the last override of a key.

    Returns
    -------
    list of str
        A sentence for each single value that a later override replaces. That is how a script's
        settings are changed, so it is allowed.

    Raises
    ------
    InputError
        If cells of a sweep would be lost, or entries that the later override does not replace.
    """
    notes = []
    with_keys = [(override, set(keys_set(override))) for override in overrides]
    for (first, keys), (later, later_keys) in combinations(with_keys, 2):
        if first.is_delete() or first.package != later.package:
            continue
        dropped = sweeping and first.get_key_element() == later.get_key_element()
        replaced = set() if later.is_list_extend() else keys & later_keys
        if not (dropped or replaced):
            continue
        if (dropped and replaced != keys) or _loses_cells(first, later):
            raise InputError(
                f"{later.input_line} would discard {first.input_line}; set each key once, with "
                "all of its values, and the entries of a dictionary by their dotted keys"
            )
        if first.input_line != later.input_line:
            notes.append(f"{later.input_line} replaces {first.input_line}.")
    return notes


def _loses_cells(first: Override, later: Override) -> bool:
    if not first.is_sweep_override():
        return False
    if not (_is_list_of_values(first) and _is_list_of_values(later)):
        return first.input_line != later.input_line
    return not set(first.sweep_string_iterator()) <= set(later.sweep_string_iterator())
