"""Which settings a job reads, so that an override without any effect can be refused."""

from collections.abc import Iterator
from dataclasses import fields

from experiments.config import Config

_SIMULATION = {"catalog", "injections", "detectors", "waveform", "snr", "pe", "model", "scale"}
_SIMULATION.add("truth")
_FIT = _SIMULATION | {"data", "cut", "likelihood", "sampler"}
# These say how and where a command runs, and never change a number.
_EVERY_COMMAND = {"study", "store", "dry_run", "cluster", "report"}
_EVERY_RUN = {"name", "recompute"}
_GROUPS_READ = {
    "status": set(),
    "prune": {"prune"},
    "report": {"name"},
    "export": {"name", "export"},
    "correlation": _EVERY_RUN | {"seed", "correlation"},
    "injections": _EVERY_RUN | _SIMULATION - {"pe"},
    "pe": _EVERY_RUN | _SIMULATION - {"injections"},
    "fit": _EVERY_RUN | _FIT | {"seed"},
    "calibration": _EVERY_RUN | _FIT - {"data"} | {"seed", "calibration"},
    "catalog_variance": _EVERY_RUN | _FIT | {"seed", "bootstrap"},
    "threshold": _EVERY_RUN | _FIT | {"seed", "threshold"},
}
_FITTED = "model.priors", "model.prior_file"
_INJECTED = "model.injected", "model.injected_components"
_KEYS_NOT_READ = {
    "injections": (*_FITTED, "model.simulated", "catalog.size", "catalog.rate", "catalog.seed"),
    "pe": (*_FITTED, *_INJECTED),
    "calibration": ("model.simulated", "cut.check_looser"),
    "threshold": ("cut.check_looser",),
}


def unread_settings(config: Config) -> dict[str, str]:
    """The settings that a job does not read itself, though others may refer to them.

    Returns
    -------
    dict
        The reason, by dotted key. A key stands for all that lie below it.
    """
    unread = {"model.given": "it is not a setting"}
    # A user's own study gets the whole config, and may read any of it.
    if (study := config.study.kind) not in _GROUPS_READ:
        return unread
    read = _GROUPS_READ[study] | _EVERY_COMMAND
    groups = [field.name for field in fields(Config)] + ["scale"]
    keys = [group for group in groups if group not in read] + list(_KEYS_NOT_READ.get(study, ()))
    unread |= dict.fromkeys(keys, f"study={study} does not read it")
    if "data" in read and (config.data.events or config.data.injections):
        simulated = (*(_SIMULATION - {"model", "scale"}), "model.simulated", *_INJECTED)
        unread |= dict.fromkeys(simulated, "with data files, nothing is simulated")
    elif "data" in read:
        reason = "without data.events and data.injections, or data=gwtc3 or gwtc4, no file is read"
        unread |= dict.fromkeys(_others(config, "data", "events", "injections"), reason)
    for group, find in _BY_GROUP.items():
        if group not in unread:
            for key, reason in find(config):
                unread.setdefault(key, reason)
    return unread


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
    from experiments.sampling import SAMPLERS

    # The refits have a sampler of their own, whichever one fits the original catalog.
    of_refits = ["max_calls"] if config.study.kind == "catalog_variance" else []
    yield from _of_option(config, "sampler", dict(SAMPLERS), "draws", *of_refits)


def _pe(config: Config) -> _Reasons:
    from experiments.pe.analysis import METHODS

    if config.pe.kind == "approximate":
        for key in _others(config, "pe", "samples"):
            yield key, "pe=approximate does not read it"
    yield from _of_option(config, "pe", dict(METHODS), "waveform")


def _waveform(config: Config) -> _Reasons:
    from experiments.simulation.waveforms import Waveform

    names = config.waveform.approximant, config.pe.waveform or config.waveform.approximant
    if not any(Waveform(name).takes_precession_version for name in names):
        yield "waveform.precession_version", f"{names[0]} has no such setting"


def _data(config: Config) -> _Reasons:
    yield "data.folder", "only data=gwtc3 and data=gwtc4 look for their files in it"


def _detectors(config: Config) -> _Reasons:
    for key in ("detectors.ligo", "detectors.virgo"):
        yield key, "no entry of detectors.sites refers to it"


def _catalog(config: Config) -> _Reasons:
    if config.catalog.size is not None and config.catalog.years is not None:
        yield "catalog.rate", "catalog.size and catalog.years together fix the rate"


def _bootstrap(config: Config) -> _Reasons:
    if config.bootstrap.method == "jackknife":
        yield "bootstrap.realizations", "a jackknife has one realization for each segment"
    if not config.bootstrap.peak_ranges:
        yield "bootstrap.peak_credibility", "bootstrap.peak_ranges is empty"


def _threshold(config: Config) -> _Reasons:
    if not config.threshold.subset_levels:
        for key in ("threshold.subset_size", "threshold.subsets"):
            yield key, "threshold.subset_levels is empty"


def _correlation(config: Config) -> _Reasons:
    options = config.correlation
    if options.case == "paper":
        for key in _others(config, "correlation", "case", "catalogs"):
            yield key, "correlation.case=paper has the paper's settings"
    if options.population in (None, "gaussian"):
        yield "correlation.shape", "a Gaussian population has no shape"
    if not options.rho_true:
        yield "correlation.power", "without correlation.rho_true there is nothing to detect"


_BY_GROUP = {
    "bootstrap": _bootstrap,
    "catalog": _catalog,
    "correlation": _correlation,
    "cut": _cut,
    "data": _data,
    "detectors": _detectors,
    "pe": _pe,
    "sampler": _sampler,
    "threshold": _threshold,
    "waveform": _waveform,
}
