"""What can be found out about a simulation's detectors and waveforms while it is planned.

These checks also run for a command whose results are all stored, so they import neither PyCBC nor
bilby, each of which takes seconds.
"""

import sys
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from math import isnan
from pathlib import Path

from experiments.config import Config
from experiments.errors import InputError
from experiments.simulation.trial import WaveformTrial, try_waveform_safely
from experiments.studies.common.mocks.task_configs import InstrumentSettings

#: The CPU time of an optimal SNR from the coarse frequency grid.
QUICK_SNR_SECONDS = 5e-5

# The approximants whose slow path has been announced, so that a sweep does so once.
_noted: set[str] = set()


def check_simulation(settings: InstrumentSettings, config: Config) -> None:
    """Refuse detectors and waveforms that cannot work, and say so if SNRs take the slow path.

    Parameters
    ----------
    settings
        The sites, their noise curves and the simulated waveform.
    config
        The job, for its method of parameter estimation and its kind of SNR.

    Raises
    ------
    InputError
        For an unknown site, curve or approximant, a curve that is unreadable or does not cover
        the band, and a waveform that LAL cannot generate or that the PE method cannot use.
    """
    trial = trial_of(settings)
    if config.pe.kind in ("fast", "bilby") and config.study.kind != "injections":
        _check_pe(settings, config.pe.kind, config.pe.waveform)
    if not trial.coarse and config.snr.kind == "analytic":
        _note_slow_path(settings)


@cache
def trial_of(settings: InstrumentSettings) -> WaveformTrial:
    """Try an instrument's waveform in its network, once for all cells of a sweep."""
    return try_waveform_safely(settings.network(), settings.waveform)


def segment_seconds(settings: InstrumentSettings) -> float:
    """Estimate the CPU time of a typical source's waveform on every frequency of its segment."""
    return trial_of(settings).seconds_per_frequency * settings.waveform.typical_frequency_count


def _check_pe(settings: InstrumentSettings, method: str, approximant: str | None) -> None:
    key = "pe.waveform" if approximant else "waveform.approximant"
    waveform = replace(settings.waveform, approximant=approximant or settings.waveform.approximant)
    waveform.require_known(key)
    trial = trial_of(replace(settings, waveform=waveform))
    if isnan(trial.coarse_error):
        raise InputError(
            f"pe={method} needs a waveform that LAL gives at chosen frequencies, which "
            f"{waveform.approximant} is not; set pe.waveform to one, such as IMRPhenomXP"
        )
    if method == "fast" and not trial.one_harmonic:
        raise InputError(
            f"{key}: pe=fast cannot serve {waveform.approximant}, which has higher modes. Use "
            "pe=bilby, or set pe.waveform to an approximant without them"
        )
    if method == "bilby" and (bilby := find_spec("bilby")) and bilby.origin:
        files = Path(bilby.origin).parent.glob("gw/detector/detectors/*.interferometer")
        if unknown := dict(settings.curves).keys() - {file.stem for file in files}:
            raise InputError(f"detectors.sites: bilby has no detector {min(unknown)}; use pe=fast")


def _note_slow_path(settings: InstrumentSettings) -> None:
    approximant = settings.waveform.approximant
    error = trial_of(settings).coarse_error
    if approximant in _noted:
        return
    _noted.add(approximant)
    if isnan(error):
        reason = "is not given by LAL at chosen frequencies"
    else:
        reason = f"gives SNRs on a coarse frequency grid that are off by up to {error:.2%}"
    slowdown = float(f"{segment_seconds(settings) / QUICK_SNR_SECONDS:.1g}")
    print(
        f"Note: {approximant} {reason}, so each SNR is summed over every frequency of its "
        f"segment. That takes about {slowdown:.0f} times as long as with "
        "waveform.approximant=IMRPhenomXP; dry_run=true gives the total.",
        file=sys.stderr,
    )
