"""From Hydra's composed configs to typed jobs, labelled by the keys that were swept."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigKeyError, OmegaConfBaseException

from experiments.config import Config
from experiments.errors import InputError
from storage import Label

_PER_COMMAND = ("store", "name", "cluster", "report", "recompute", "dry_run")


@dataclass(frozen=True)
class Job:
    """One cell of a sweep."""

    config: Config
    labels: dict[str, Label]


def read_jobs(composed: DictConfig | list[DictConfig]) -> tuple[list[Job], list[str]]:
    """The distinct jobs of a command, and its overrides with each sweep's values joined."""
    if isinstance(composed, DictConfig):
        return [Job(_typed(composed), {})], list(HydraConfig.get().overrides.task)
    parser = OverridesParser.create()
    parsed = [parser.parse_overrides(list(job.hydra.overrides.task)) for job in composed]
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
            columns[key] = _labels([override.value() for override in column], texts)
    jobs: dict[tuple[Label, ...], Job] = {}
    for index, job in enumerate(composed):
        labels = {key: values[index] for key, values in columns.items()}
        jobs.setdefault(tuple(labels.values()), Job(_typed(job), labels))
    return list(jobs.values()), overrides


def _labels(values: Sequence[Any], texts: Sequence[str]) -> list[Label]:
    """Numbers stay numbers; a key with any other value is labelled by text."""
    if all(isinstance(value, int | float) for value in values):
        return list(values)
    return [
        value if isinstance(value, str) else text for value, text in zip(values, texts, strict=True)
    ]


def _typed(composed: DictConfig) -> Config:
    """Check against the schema once more, since `+key=value` slips past Hydra's own check."""
    try:
        keys = [str(key) for key in composed if key != "hydra"]
        plain = OmegaConf.to_container(OmegaConf.masked_copy(composed, keys), resolve=True)
        return cast(Config, OmegaConf.to_object(OmegaConf.merge(Config, plain)))
    except ConfigKeyError as error:
        raise InputError(f"unknown config key {error.full_key}") from error
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from error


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
