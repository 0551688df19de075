"""From Hydra's composed configs to typed jobs, labelled by the keys that were swept."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, is_dataclass
from typing import Any, cast, get_args, get_type_hints

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigKeyError, OmegaConfBaseException

from experiments.commands.overrides import keys_set, parse, replaced_overrides
from experiments.commands.usage import unread_settings
from experiments.config import Config
from experiments.errors import InputError
from experiments.reports.evidence import names_a_model
from storage import Label

_PER_COMMAND = ("store", "name", "cluster", "report", "recompute", "dry_run")


@dataclass(frozen=True)
class Job:
    """One cell of a sweep."""

    config: Config
    labels: dict[str, Label]


def read_jobs(composed: DictConfig | list[DictConfig]) -> tuple[list[Job], list[str]]:
    """The distinct jobs of a command, and its overrides with each sweep's values joined.

    Raises
    ------
    InputError
        If a setting has the wrong type, no job reads an override, or part of a sweep is lost.
    """
    given = list(HydraConfig.get().overrides.task)
    _check_whole_grid(composed)
    command_line = parse(given)
    notes = replaced_overrides(command_line, sweeping=isinstance(composed, list))
    columns: dict[str, list[Label]] = {}
    if isinstance(composed, DictConfig):
        cells, parsed = [composed], [command_line]
    else:
        cells, parsed = composed, [parse(job.hydra.overrides.task) for job in composed]
        given, columns = _swept(parsed)
    jobs: dict[tuple[Label, ...], Job] = {}
    unread: dict[str, str | None] = {}
    for index, (cell, overrides) in enumerate(zip(cells, parsed, strict=True)):
        keys = [key for override in overrides for key in keys_set(override)]
        config = _typed(cell)
        config.model.given = [k.removeprefix("model.") for k in keys if k.startswith("model.")]
        _check_demo_has_no_files(config, overrides)
        reasons = unread_settings(config)
        for key in keys:
            # None marks a key that an earlier cell reads.
            if unread.get(key, "") is not None:
                unread[key] = _why_unread(key, cell, reasons)
        labels = {key: values[index] for key, values in columns.items()}
        jobs.setdefault(tuple(labels.values()), Job(config, labels))
    if problems := [f"{key} has no effect: {why}" for key, why in unread.items() if why]:
        raise InputError("; ".join(problems))
    _mark_compared_models(list(jobs.values()))
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
    return list(jobs.values()), given


def _check_whole_grid(composed: DictConfig | list[DictConfig]) -> None:
    """Refuse the ways of running in which Hydra would drop cells."""
    if isinstance(composed, list):
        return
    hydra = HydraConfig.get()
    if hydra.mode == RunMode.MULTIRUN:
        raise InputError("a sweep runs as one graph, which needs hydra/launcher=gwsweep")
    if hydra.sweeper.get("params"):
        raise InputError("the config sets hydra.sweeper.params, which only -m sweeps; add -m")


def _check_demo_has_no_files(config: Config, overrides: list[Override]) -> None:
    """The demo is implied before any config file is read, and would bring its model and cut."""
    is_demo = any(override.input_line == "scale=demo" for override in overrides)
    gives_data = any(override.key_or_group.split(".")[0] == "data" for override in overrides)
    if config.data.events and is_demo and not gives_data:
        raise InputError(
            "the config names data files, but the command line alone means the demo; add "
            "study=fit, or study=threshold scale=null"
        )


def _swept(parsed: list[list[Override]]) -> tuple[list[str], dict[str, list[Label]]]:
    """The overrides with each sweep's values joined, and every cell's label by swept key."""
    overrides, columns = [], {}
    for column in zip(*parsed, strict=True):
        texts = ["" if o.is_delete() else o.get_value_element_as_str() for o in column]
        overrides.append(
            f"{column[0].get_key_element()}={','.join(dict.fromkeys(texts))}".rstrip("=")
        )
        if len(set(texts)) > 1:
            key = column[0].key_or_group
            if key.split(".")[0] in _PER_COMMAND:
                raise InputError(f"{key} cannot be swept: one command has one value of it")
            if key in columns:
                raise InputError(f"{key} is swept twice; give all its values in one override")
            columns[key] = _labels([override.value() for override in column], texts)
    return overrides, columns


def _why_unread(key: str, composed: DictConfig, unread: dict[str, str]) -> str | None:
    """Why a job reads neither a key nor any setting that refers to it, or None if it does."""

    def reason(key: str) -> str | None:
        return next((why for top, why in unread.items() if f"{key}.".startswith(f"{top}.")), None)

    if not reason(key):
        return None
    # Change the value, and see which settings follow it.
    changed = _without_hydra(composed)
    before = dict(_leaves(OmegaConf.to_container(changed, resolve=True)))
    if key in before:
        OmegaConf.update(changed, key, "another value", merge=False)
        try:
            after = dict(_leaves(OmegaConf.to_container(changed, resolve=True)))
        except OmegaConfBaseException:
            return None
        if any(not reason(other) and after.get(other) != before[other] for other in before):
            return None
    return reason(key)


def _leaves(values: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", repr(value)


def _mark_compared_models(jobs: list[Job]) -> None:
    """Ask for the check under a looser cut wherever two models meet the same catalog."""

    def data_of(job: Job) -> str:
        others = [pair for pair in job.labels.items() if not names_a_model(pair[0])]
        if job.config.data.events:
            return repr(others)
        return repr([others, job.config.model.components, job.config.model.simulated])

    counts = Counter(map(data_of, jobs))
    for job in jobs:
        if job.config.cut.check_looser is None and job.config.study.kind != "catalog_variance":
            job.config.cut.check_looser = counts[data_of(job)] > 1


def _labels(values: Sequence[Any], texts: Sequence[str]) -> list[Label]:
    """Numbers stay numbers; a key with any other value is labelled by text."""
    if all(isinstance(value, int | float) for value in values):
        return list(values)
    return [
        value if isinstance(value, str) else text for value, text in zip(values, texts, strict=True)
    ]


def _without_hydra(composed: DictConfig) -> DictConfig:
    return OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])


def _typed(composed: DictConfig) -> Config:
    """Check the keys and their types against the schema."""
    try:
        plain = OmegaConf.to_container(
            _without_hydra(composed), resolve=True, throw_on_missing=True
        )
        _make_integers(Config, plain)
        return cast(Config, OmegaConf.to_object(OmegaConf.merge(Config, plain)))
    except ConfigKeyError as error:
        raise InputError(f"unknown config key {error.full_key}") from error
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from error


def _make_integers(schema: Any, values: Any) -> None:
    """Turn a whole number such as 6e6 into an integer, wherever the schema has one."""
    for name, kind in get_type_hints(schema).items():
        value = values.get(name)
        if is_dataclass(kind) and name in values:
            if not isinstance(value, dict):
                raise InputError(f"{name} is a group of settings, and cannot be {value!r}")
            _make_integers(kind, value)
        elif int in (kind, *get_args(kind)) and isinstance(value, float) and value.is_integer():
            values[name] = int(value)


def shared_config(jobs: Sequence[Job]) -> dict[str, Any]:
    """The resolved config, in which a value that differs between jobs is `{"swept": [...]}`."""

    def merged(values: list[Any]) -> Any:
        if all(value == values[0] for value in values):
            return values[0]
        if all(isinstance(value, dict) for value in values):
            names = dict.fromkeys(name for value in values for name in value)
            return {name: merged([value.get(name) for value in values]) for name in names}
        return {"swept": list({repr(value): value for value in values}.values())}

    return merged([asdict(job.config) for job in jobs])
