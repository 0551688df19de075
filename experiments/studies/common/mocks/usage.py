"""Which of a simulation's settings have no effect, given its other settings."""

from dataclasses import fields

from experiments.config import Config
from experiments.config.model import ModelConfig
from experiments.config.simulation import TruthConfig
from experiments.studies.declarations import INJECTED_KEYS, PRIOR_KEYS

# The fields of `TruthConfig` that each kind of truth reads. A preset reads those of a model.
_TRUTH_READS = {
    "model": (),
    "fit": ("run", "store", "draw"),
    "table": ("file", "cosmology", "mergers_per_year"),
}


def unread_simulation_settings(config: Config) -> dict[str, str]:
    """Find the settings that a job's simulation does not read.

    They are those of `truth`, `pe`, `waveform`, `detectors` and `catalog`, and the keys of `model`
    that another truth replaces. Call this only for a job that simulates.

    Returns
    -------
    dict
        The reason, by dotted key. A key stands for all that lie below it.
    """
    unread = _of_truth(config) | _of_pe(config) | _of_waveform(config)
    for key in ("detectors.ligo", "detectors.virgo"):
        unread[key] = "no entry of detectors.sites refers to it"
    if config.catalog.size is not None and config.catalog.years is not None:
        for key in ("catalog.rate", "truth.mergers_per_year"):
            unread.setdefault(key, "catalog.size and catalog.years together fix the rate")
    elif config.truth.kind == "table" and config.truth.mergers_per_year is not None:
        unread["catalog.rate"] = "truth.mergers_per_year sets the rate"
    return unread


def _of_truth(config: Config) -> dict[str, str]:
    truth = config.truth
    if truth.kind in _TRUTH_READS:
        read = set(_TRUTH_READS[truth.kind])
        reason = f"truth={truth.kind} does not read it"
    else:
        for_fits = {key.removeprefix("model.") for key in (*PRIOR_KEYS, *INJECTED_KEYS)}
        read = {field.name for field in fields(ModelConfig)} - for_fits - {"given"}
        reason = "of a preset, the truth reads only truth.components and truth.simulated"
    names = (field.name for field in fields(TruthConfig) if field.name != "kind")
    unread = {f"truth.{name}": reason for name in names if name not in read}
    if not truth.is_fitted_model:
        if config.study.kind == "pe":
            unread["model"] = "study=pe fits no model, and truth chooses its population"
        unread["model.simulated"] = "truth chooses another population"
        if truth.kind == "preset":
            unread["model.simulated"] += ", whose values are under truth.simulated"
    return unread


def _of_pe(config: Config) -> dict[str, str]:
    kind = config.pe.kind
    read = {"kind", "samples"}
    if kind != "approximate":
        # Imported late, as it takes seconds and most commands do not need it.
        from experiments.pe.analysis import METHODS

        if kind not in METHODS:
            return {}
        read = {"kind", "waveform", *(field.name for field in fields(METHODS[kind]))}
    names = (field.name for field in fields(config.pe))
    return {f"pe.{name}": f"pe={kind} does not read it" for name in names if name not in read}


def _of_waveform(config: Config) -> dict[str, str]:
    from experiments.simulation.waveforms import Waveform

    simulated = config.waveform.approximant
    names = (simulated, config.pe.waveform or simulated)
    if any(Waveform(name).takes_precession_version for name in names):
        return {}
    return {"waveform.precession_version": f"{simulated} has no such setting"}
