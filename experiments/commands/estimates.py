"""What each built-in task is expected to cost on one core, for `dry_run=true`.

The constants are round figures from docs/benchmarks.md. `facts` count events and rows.
"""

import json
from typing import Any

import numpy as np

from experiments.catalogs.injections import open_injections
from experiments.pe.fast import FastPe
from experiments.population.thresholds.selection import Selection, ladder
from experiments.sampling import DynestySampler
from experiments.simulation.waveforms import Waveform
from experiments.studies.common.mocks.checks import QUICK_SNR_SECONDS, segment_seconds, trial_of
from experiments.studies.common.mocks.task_configs import InstrumentSettings
from orchestrator.costs import Cost, Estimator

_SECONDS_A_TERM, _SECONDS_A_BYTE = 2e-9, 6e-9
_FILE_ROW_BYTES, _SAMPLE_BYTES, _SOURCE_BYTES, _DRAW_BYTES = 56, 140, 220, 180
# A file of one event holds about this many samples, and much else.
_SAMPLES_AN_EVENT, _SAMPLES_IN_A_STACK = 10_000, 3500
# The share of sources above an SNR of 11. Counts fall as the SNR to this power.
_FOUND = {"injections": 0.019, "catalog": 0.0105}
_SLOPE = -3.2
# The `snr` of the waveform trial with the default detectors, to which those shares belong.
_O4_TRIAL_SNR = 46_700
# The safe prefilter asks for this many waveforms for each source that is found.
_WAVEFORMS_A_FIND, _SECONDS_A_DRAW = 3.4, 5e-7
# The table of largest SNRs takes up to 5,760 waveforms, of which the light ones are long.
_SLOW_CEILING_SEGMENTS = 10_000


def _total(inputs: tuple[Cost, ...], fact: str) -> float:
    return sum(each.facts.get(fact, 0) for each in inputs)


def _copied(_: Any, *inputs: Cost) -> Cost:
    size = sum(each.size for each in inputs)
    facts = {fact: _total(inputs, fact) for fact in ("rows", "events")}
    return Cost(0.1 + size * _SECONDS_A_BYTE + 0.01 * len(inputs), size, facts=facts)


def _table(rows: float, **facts: float) -> Cost:
    return Cost(0.3 + rows * 1e-6, rows * _FILE_ROW_BYTES, facts={"rows": rows, **facts})


def _read_events(source: Any) -> Cost:
    rows = source.file.path.stat().st_size / _FILE_ROW_BYTES
    if source.name and source.file.path.suffix.lower() not in (".csv", ".tsv"):
        rows = min(rows, _SAMPLES_AN_EVENT)
    events = max(round(rows / _SAMPLES_IN_A_STACK), 1) if not source.name else 1
    return _table(min(rows, events * (source.options.max_samples or rows)), events=events)


def _read_injections(config: Any) -> Cost:
    with open_injections(config[0].file.path, config[0].options) as injections:
        return _table(int(injections.found.sum()))


def _instrument(settings: InstrumentSettings) -> Cost:
    trial, waveform = trial_of(settings), settings.waveform
    segment = segment_seconds(settings)
    facts = {
        "snr_seconds": QUICK_SNR_SECONDS if trial.coarse else segment,
        # Against the default band, for the tasks that work on whole segments.
        "segment_length": waveform.typical_frequency_count / Waveform().typical_frequency_count,
        "sensitivity": trial.snr / _O4_TRIAL_SNR if trial.snr > 0 else 1,
    }
    seconds = 2 if trial.coarse else _SLOW_CEILING_SEGMENTS * segment
    return Cost(seconds, 1e6, scalars={"coarse": trial.coarse}, facts=facts)


def _shard(shard: Any, instrument: Cost) -> Cost:
    rule, draws, facts = shard.campaign.rule, shard.stop - shard.start, instrument.facts
    threshold = max(rule.threshold / facts["sensitivity"], 1)
    found = draws * min(_FOUND[shard.campaign.purpose] * (threshold / 11) ** _SLOPE, 1)
    waveforms = draws if rule.prefilter == "none" else min(_WAVEFORMS_A_FIND * found, draws)
    seconds = draws * _SECONDS_A_DRAW + waveforms * facts["snr_seconds"]
    if rule.kind != "analytic":
        seconds = draws * 5e-3 * facts["segment_length"]
    scalars = {"found": max(round(found), 1)}
    return Cost(0.05 + seconds, found * _SOURCE_BYTES, 0, scalars, {"rows": found})


def _catalog(collection: Any, *_: Cost) -> Cost:
    return Cost(1, collection.size * _SOURCE_BYTES, facts={"events": collection.size})


def _samples(seconds: float, rows: float) -> Cost:
    return Cost(seconds, rows * _SAMPLE_BYTES, facts={"rows": rows})


def _approximate_pe(event: Any, instrument: Cost, _: Cost) -> Cost:
    return _samples(0.03 + instrument.facts["snr_seconds"] * event.samples, event.samples)


def _strain_pe(event: Any, *_: Cost) -> Cost:
    if isinstance(method := event.method, FastPe):
        return _samples(5 + 7e-4 * method.effective_samples, 1.5 * method.effective_samples)
    return _samples(0.2 * method.live_points * method.accepted_steps, method.samples)


def _sampling(host: float, calls: float, rows: float, size: float) -> Cost:
    on_device = calls * rows * _SECONDS_A_TERM
    return Cost(host + on_device, size, on_device)


def _fit(settings: Any, *data: Cost, share: float = 1) -> Cost:
    dimensions, sampler = settings.priors.dimensions, settings.sampler
    if isinstance(sampler, DynestySampler):
        calls = 7.5 * dimensions * sampler.live_points * sampler.accepted_steps
    else:
        calls = 220 * dimensions**2 + 2 * sampler.effective_samples
    rows = _total(data[:2], "rows") * share * (40 if settings.likelihood == "gwpopulation" else 1)
    return _sampling(3 + dimensions, calls, rows, settings.draws * _DRAW_BYTES + 1e6)


def _segments(times: Any, events: Cost, *_: Cost) -> Cost:
    count = getattr(times, "segmentation", times).segments
    occupied = count * -np.expm1(-events.facts["events"] / count)
    return Cost(0.5, 1e5, 0, {"occupied_segments": occupied}, {"groups": count})


def _survey(inference: Any, *inputs: Cost) -> Cost:
    calls = 2800 * inference.priors.dimensions
    size = 8 * calls * (_total(inputs[:1], "events") + _total(inputs, "groups"))
    return _sampling(8, calls, _total(inputs[:2], "rows"), size)


def _refit(refit: Any, *inputs: Cost) -> Cost:
    calls = 10 * refit.inference.priors.dimensions**2 + 2 * refit.refiner.effective_samples
    if refit.realization.method == "jackknife":
        calls = refit.draws
    return _sampling(0.8, calls, 0.63 * _total(inputs[:2], "rows"), refit.draws * _DRAW_BYTES)


def _loudness(_: Any, *source: Cost) -> Cost:
    return Cost(0.3, facts={"events": _total(source, "events")})


def _typical_loudness(statistic: str, levels: tuple[float, ...], count: int) -> np.ndarray:
    """Events of a typical catalog. False-alarm rates do not thin one out by much."""
    shares = (np.arange(count) + 0.5) / count
    return min(levels) * shares ** (1 / _SLOPE) if statistic == "snr" else np.full(count, np.inf)


def _ladder(settings: Any, events: Cost) -> Cost:
    thresholds, of_subsets = settings
    loud = _typical_loudness(thresholds.statistic, thresholds.levels, int(events.facts["events"]))
    counts = [int((loud > level).sum()) for level in of_subsets.levels]
    return Cost(0.1, scalars={"plan": json.dumps([ladder(loud, thresholds.levels), counts])})


def _share(selection: Selection, events: Cost) -> float:
    if selection.subset:
        return min(selection.subset.size / events.facts["events"], 1)
    return min((selection.level / 11) ** _SLOPE, 1) if selection.level > 0 else 1


def _selected_fit(fit: Any, *inputs: Cost) -> Cost:
    share = _share(fit.selection, inputs[0])
    whole = _fit(fit.settings, *inputs, share=share)
    if fit.refiner is None:
        return whole
    calls = 300 * fit.settings.priors.dimensions + 3 * fit.refiner.effective_samples
    return _sampling(8, calls, share * _total(inputs[:2], "rows"), whole.size)


def _rung_survey(settings: Any, *inputs: Cost) -> Cost:
    rows = _share(Selection(settings[1][0]), inputs[0]) * _total(inputs[:2], "rows")
    return _sampling(4, 300 * settings[0].priors.dimensions, rows, 1e6)


def _view(settings: Any, *inputs: Cost) -> Cost:
    return _sampling(4, 1000, _share(settings[1], inputs[0]) * _total(inputs[:2], "rows"), 1e6)


def _correlation_shard(shard: Any) -> Cost:
    catalogs = shard.count * len(shard.group)
    return Cost(0.05 + 1e-6 * catalogs, 12 * catalogs)


def _fixed(seconds: float, size: float = 0, **scalars: Any) -> Estimator:
    return lambda *_: Cost(seconds, size, scalars=scalars)


ESTIMATORS: dict[str, Estimator] = {
    "read_events": _read_events,
    "read_injections": _read_injections,
    "instrument": _instrument,
    "shard": _shard,
    "catalog": _catalog,
    "approximate_pe": _approximate_pe,
    "strain_pe": _strain_pe,
    "calibration_fit": lambda config, *data: _fit(config[0], *data),
    "refit": _refit,
    "ladder": _ladder,
    "selected_fit": _selected_fit,
    "rung_survey": _rung_survey,
    "threshold_view": _view,
    "injection_need": lambda _, found, *rest: Cost(2 + 5e-6 * found.facts["rows"]),
    "threshold": _fixed(8, 1e7),
    "correlation_shard": _correlation_shard,
    "required_size": _fixed(3),
    **dict.fromkeys(("choose_events", "injections", "events", "correlation"), _copied),
    **dict.fromkeys(("calibration", "catalog_variance"), _copied),
    **dict.fromkeys(("fit", "looser_fit"), _fit),
    "checked_fit": _copied,
    "truth_check": _fixed(4, excess=0.0),
    **dict.fromkeys(("segment_files", "segment_simulation"), _segments),
    **dict.fromkeys(("survey", "common_draws"), _survey),
    **dict.fromkeys(("event_loudness", "injection_loudness", "simulated_loudness"), _loudness),
}
