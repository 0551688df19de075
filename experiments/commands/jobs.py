"""From Hydra's composed configs to typed jobs, labelled by the keys that were swept."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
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

# A command has one value of each of these, so they cannot be swept.
_PER_COMMAND = ("store", "name", "cluster", "report", "recompute", "dry_run")


@dataclass(frozen=True)
class Job:
    """One cell of a sweep.

    Attributes
    ----------
    config
        Its settings, checked against the schema.
    labels
        Its value of each swept key.
    """

    config: Config
    labels: dict[str, Label]


def read_jobs(composed: DictConfig | list[DictConfig]) -> tuple[list[Job], list[str]]:
    """Check the configs of a command, and turn them into jobs.

    Parameters
    ----------
    composed
        The config that Hydra has composed or, under `-m`, that of every cell.

    Returns
    -------
    jobs
        The distinct jobs.
    overrides
        The command's overrides, with the values of each sweep joined by commas.

    Raises
    ------
    InputError
        If a setting has the wrong type, no job reads an override, part of a sweep is lost, or
        models are to be compared without a common catalog.
    """
    given = list(HydraConfig.get().overrides.task)
    _check_whole_grid(composed)
    command_line = parse(given)
    notes = replaced_overrides(command_line, sweeping=isinstance(composed, list))
    swept: dict[str, list[Label]] = {}
    if isinstance(composed, DictConfig):
        cells = [composed]
        parsed = [command_line]
    else:
        cells = composed
        parsed = [parse(cell.hydra.overrides.task) for cell in composed]
        given, swept = _swept(parsed)
    jobs: dict[tuple[Label, ...], Job] = {}
    catalogs: dict[tuple[Label, ...], str] = {}
    unread: dict[str, str | None] = {}
    for index, (cell, overrides) in enumerate(zip(cells, parsed, strict=True)):
        keys = [key for override in overrides for key in keys_set(override)]
        config = _typed(cell)
        config.model.given = _keys_below("model", keys)
        config.truth.given = _keys_below("truth", keys)
        _check_truth_is_known(config, overrides)
        _check_demo_has_no_files(config, overrides)
        reasons = unread_settings(config)
        for key in keys:
            # None marks a key that an earlier cell reads.
            if unread.get(key, "") is not None:
                unread[key] = _why_unread(key, cell, reasons)
        labels = {key: values[index] for key, values in swept.items()}
        jobs.setdefault(tuple(labels.values()), Job(config, labels))
        catalogs.setdefault(tuple(labels.values()), _model_behind_catalog(config, reasons))
    if problems := [f"{key} has no effect: {why}" for key, why in unread.items() if why]:
        raise InputError("; ".join(problems))
    fits = list(zip(jobs.values(), catalogs.values(), strict=True))
    if "model" in swept and "truth" not in unread:
        _require_one_catalog(fits)
    _mark_compared_models(fits)
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
    return list(jobs.values()), given


def _keys_below(group: str, keys: Sequence[str]) -> list[str]:
    return [key.removeprefix(f"{group}.") for key in keys if key.startswith(f"{group}.")]


def _check_whole_grid(composed: DictConfig | list[DictConfig]) -> None:
    """Refuse the ways of running in which Hydra would drop cells."""
    if isinstance(composed, list):
        return
    hydra = HydraConfig.get()
    if hydra.mode == RunMode.MULTIRUN:
        raise InputError("a sweep runs as one graph, which needs hydra/launcher=gwsweep")
    if hydra.sweeper.get("params"):
        raise InputError("the config sets hydra.sweeper.params, which only -m sweeps; add -m")


def _check_truth_is_known(config: Config, overrides: list[Override]) -> None:
    """Hydra looks for a truth in two groups, and says nothing if neither has it."""
    if config.truth.kind == "preset" and not config.truth.components:
        names = [each.input_line for each in overrides if each.key_or_group == "truth"]
        raise InputError(
            f"{names[-1] if names else 'truth'} is unknown; choose model, fit, table, or a preset "
            "that model= accepts"
        )


def _check_demo_has_no_files(config: Config, overrides: list[Override]) -> None:
    """The demo is implied before any config file is read, and would bring its model and cut."""
    is_demo = any(override.input_line == "scale=demo" for override in overrides)
    gives_data = any(override.key_or_group.split(".")[0] == "data" for override in overrides)
    if config.data.is_given and is_demo and not gives_data:
        raise InputError(
            "the config names data files, but the command line alone means the demo; add "
            "study=fit, or study=threshold scale=null"
        )


def _swept(parsed: list[list[Override]]) -> tuple[list[str], dict[str, list[Label]]]:
    """Return the overrides with each sweep's values joined, and every cell's label by swept key."""
    overrides = []
    labels = {}
    for by_cell in zip(*parsed, strict=True):
        texts = ["" if each.is_delete() else each.get_value_element_as_str() for each in by_cell]
        joined = f"{by_cell[0].get_key_element()}={','.join(dict.fromkeys(texts))}"
        overrides.append(joined.rstrip("="))
        if len(set(texts)) > 1:
            key = by_cell[0].key_or_group
            if key.split(".")[0] in _PER_COMMAND:
                raise InputError(f"{key} cannot be swept: one command has one value of it")
            if key in labels:
                raise InputError(f"{key} is swept twice; give all its values in one override")
            labels[key] = _labels([override.value() for override in by_cell], texts)
    return overrides, labels


def _labels(values: Sequence[object], texts: Sequence[str]) -> list[Label]:
    """Numbers stay numbers; a key with any other value is labelled by text."""
    numbers: list[Label] = [value for value in values if isinstance(value, int | float)]
    if len(numbers) == len(values):
        return numbers
    return [
        value if isinstance(value, str) else text for value, text in zip(values, texts, strict=True)
    ]


def _why_unread(key: str, composed: DictConfig, unread: Mapping[str, str]) -> str | None:
    """Say why a job reads neither a key nor any setting that refers to it. None means it does."""

    def reason(key: str) -> str | None:
        return next((why for top, why in unread.items() if f"{key}.".startswith(f"{top}.")), None)

    if not reason(key):
        return None
    # Change the value, and see which settings follow it.
    changed = _without_hydra(composed)
    before = _resolved_values(changed)
    if key in before:
        OmegaConf.update(changed, key, "another value", merge=False)
        try:
            after = _resolved_values(changed)
        except OmegaConfBaseException:
            return None
        if any(not reason(other) and after.get(other) != before[other] for other in before):
            return None
    return reason(key)


def _resolved_values(config: DictConfig) -> dict[str, str]:
    """Write out every setting of a config, by its dotted key."""

    def leaves(values: dict, prefix: str) -> Iterator[tuple[str, str]]:
        for name, value in values.items():
            if isinstance(value, dict):
                yield from leaves(value, f"{prefix}{name}.")
            else:
                yield f"{prefix}{name}", repr(value)

    return dict(leaves(cast(dict, OmegaConf.to_container(config, resolve=True)), ""))


def _model_behind_catalog(config: Config, unread: Mapping[str, str]) -> str:
    """Write out the part of `model` that a job's catalog depends on. It may be nothing."""
    if "model.simulated" in unread:
        return ""
    return repr([config.model.components, config.model.simulated])


def _other_labels(job: Job) -> str:
    return repr([pair for pair in job.labels.items() if not names_a_model(pair[0])])


def _require_one_catalog(jobs: Sequence[tuple[Job, str]]) -> None:
    """Refuse fits of several presets, each of which would simulate a catalog of its own."""
    catalogs = defaultdict(set)
    for job, catalog in jobs:
        if job.config.study.kind == "fit":
            others = [pair for pair in job.labels.items() if pair[0] != "model"]
            catalogs[repr(others)].add(catalog)
    if any(len(distinct) > 1 for distinct in catalogs.values()):
        raise InputError(
            "a sweep over models without files needs a truth, so that all fit one catalog: add "
            f"truth=PRESET, such as truth={jobs[0][0].labels['model']}. With truth=model, each "
            "fits a catalog of its own, and there is no Bayes factor"
        )


def _mark_compared_models(jobs: Sequence[tuple[Job, str]]) -> None:
    """Ask for the check under a looser cut wherever two models meet the same catalog."""
    counts = Counter((_other_labels(job), catalog) for job, catalog in jobs)
    for job, catalog in jobs:
        if job.config.cut.check_looser is None and job.config.study.kind == "fit":
            job.config.cut.check_looser = counts[_other_labels(job), catalog] > 1


def _without_hydra(composed: DictConfig) -> DictConfig:
    return OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])


def _typed(composed: DictConfig) -> Config:
    """Check the keys and their types against the schema."""
    try:
        plain = OmegaConf.to_container(
            _without_hydra(composed), resolve=True, throw_on_missing=True
        )
        _make_integers(Config, cast(dict, plain))
        return cast(Config, OmegaConf.to_object(OmegaConf.merge(Config, plain)))
    except ConfigKeyError as error:
        raise InputError(f"unknown config key {error.full_key}") from error
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from error


def _make_integers(schema: object, values: dict[str, object]) -> None:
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
    """Merge the jobs' configs into one, in which a value that differs is `{"swept": [...]}`."""

    def merged(values: list[Any]) -> Any:
        if all(value == values[0] for value in values):
            return values[0]
        if all(isinstance(value, dict) for value in values):
            names = dict.fromkeys(name for value in values for name in value)
            return {name: merged([value.get(name) for value in values]) for name in names}
        return {"swept": list({repr(value): value for value in values}.values())}

    return merged([asdict(job.config) for job in jobs])
