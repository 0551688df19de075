"""Which settings a job reads, so that an override without any effect can be refused."""

from collections.abc import Iterator
from dataclasses import fields

from experiments.commands.store_commands import STORE_COMMANDS
from experiments.config import Config
from experiments.config.sampling import SamplerConfig
from experiments.studies.common.mocks.usage import unread_simulation_settings
from experiments.studies.declarations import INJECTED_KEYS, SIMULATION, built_in_studies

# These say how and where a command runs, and never change a number.
_EVERY_COMMAND = {"study", "store", "cluster", "report", "recompute", "dry_run"}
# The keys that only one of the samplers of `sampler=auto` reads.
_OF_ONE_CHOICE = ("repeats", "chains", "max_r_hat")


def unread_settings(config: Config) -> dict[str, str]:
    """The settings that a job does not read itself, though others may refer to them.

    Returns
    -------
    dict
        The reason, by dotted key. A key stands for all that lie below it.
    """
    unread = {"model.given": "it is not a setting"}
    kind = config.study.kind
    not_read = f"study={kind} does not read it"
    groups = [field.name for field in fields(Config)] + ["scale"]
    if kind in STORE_COMMANDS:
        read = _EVERY_COMMAND | set(STORE_COMMANDS[kind].reads)
        return unread | {group: not_read for group in groups if group not in read}
    if kind not in built_in_studies():
        # A user's own study gets the whole config, and may read any of it.
        return unread
    study = built_in_studies()[kind]
    read = _EVERY_COMMAND | {"name"} | set(study.reads) | set(study.sections)
    unread |= {group: not_read for group in groups if group not in read}
    unread |= dict.fromkeys(study.ignores, not_read)
    unread |= study.unread(config)
    if "data" in read and config.data.is_given:
        simulated = (*SIMULATION, "model.simulated", *INJECTED_KEYS)
        unread |= dict.fromkeys(simulated, "with data files, nothing is simulated")
        if config.data.names_a_run:
            unread |= dict.fromkeys(simulated, "with data.run, nothing is simulated")
            others = _others(config, "data", "run", "injections_run", "store")
            unread |= dict.fromkeys(others, "with data.run, no file is read")
        else:
            unread["data.store"] = "it is the store of data.run"
    elif "data" in read:
        reason = "without data.events and data.injections, or data=gwtc3 or gwtc4, no file is read"
        unread |= dict.fromkeys(_others(config, "data", "events", "injections"), reason)
    if "detectors" not in unread:
        simulation = unread_simulation_settings(config)
        unread |= {key: why for key, why in simulation.items() if key.split(".")[0] not in unread}
    for group, find in _BY_GROUP.items():
        if group not in unread:
            for key, reason in find(config):
                unread.setdefault(key, reason)
    return {key: reason for key, reason in unread.items() if key not in study.also_reads}


type _Reasons = Iterator[tuple[str, str]]


def _others(config: Config, group: str, *read: str) -> list[str]:
    names = (field.name for field in fields(getattr(config, group)))
    return [f"{group}.{name}" for name in names if name not in ("kind", *read)]


def _of_option(config: Config, group: str, options: dict[str, type], *also: str) -> _Reasons:
    """An option reads the fields of its class of settings."""
    if (kind := getattr(config, group).kind) in options:
        read = [field.name for field in fields(options[kind])]
        for key in _others(config, group, *read, *also):
            yield key, f"{group}={kind} does not read it"


def _cut(config: Config) -> _Reasons:
    from experiments.population.cuts import CUTS

    yield from _of_option(config, "cut", dict(CUTS), "check_looser")


def _sampler(config: Config) -> _Reasons:
    from experiments.sampling import SAMPLERS, AdaptiveSampler

    if config.sampler.kind != "auto":
        # Unless it is given, the number of draws follows from the effective samples.
        follows = ["effective_samples"] if config.sampler.draws is None else []
        yield from _of_option(config, "sampler", dict(SAMPLERS), "draws", *follows)
        return
    from experiments.sampling.choice import suitable_sampler
    from experiments.studies.common.models import build_model, build_priors

    # Only a key that one of the two choices lacks is worth building the model for.
    usual = SamplerConfig()
    if any(getattr(config.sampler, name) != getattr(usual, name) for name in _OF_ONE_CHOICE):
        chosen = suitable_sampler(build_priors(build_model(config.model), config.model).dimensions)
        for key, _ in _of_option(config, "sampler", {"auto": chosen}, "draws"):
            yield key, f"this model takes sampler={chosen.kind}, which does not read it"
    yield from _of_option(config, "sampler", {"auto": AdaptiveSampler}, "draws", *_OF_ONE_CHOICE)


def _data(config: Config) -> _Reasons:
    yield "data.folder", "only data=gwtc3 and data=gwtc4 look for their files in it"


_BY_GROUP = {
    "cut": _cut,
    "data": _data,
    "sampler": _sampler,
}
