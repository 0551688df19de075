"""What a simulation's tasks are expected to cost on one core, for `dry_run=true`.

The constants are round figures from docs/benchmarks.md.
"""

from collections.abc import Sequence

from experiments.pe.fast import FastPe
from experiments.pe.mock import MockEvent
from experiments.simulation.defaults import SNR_THRESHOLD
from experiments.simulation.waveforms import Waveform
from experiments.studies.common.costs import COUNT_SLOPE
from experiments.studies.common.mocks.checks import QUICK_SNR_SECONDS, segment_seconds, trial_of
from experiments.studies.common.mocks.task_configs import (
    ApproximateEvent,
    CatalogAssembly,
    InstrumentSettings,
    SourceShard,
)
from orchestrator import Cost

_SAMPLE_BYTES = 140
_SOURCE_BYTES = 220
# The share of sources above the default threshold, by the purpose of their campaign.
_FOUND = {"injections": 0.019, "catalog": 0.0105}
# The `snr` of the waveform trial with the default detectors, to which those shares belong.
_O4_TRIAL_SNR = 46_700
# The safe prefilter asks for this many waveforms for each source that is found.
_WAVEFORMS_A_FIND = 3.4
_SECONDS_A_DRAW = 5e-7
_SECONDS_A_STRAIN_DRAW = 5e-3
# The table of largest SNRs takes up to 5,760 waveforms, of which the light ones are long.
_SLOW_BOUND_SEGMENTS = 10_000


def instrument_cost(settings: InstrumentSettings) -> Cost:
    """Estimate the table of largest SNRs, and note what each later SNR will take."""
    trial = trial_of(settings)
    segment = segment_seconds(settings)
    default_length = Waveform().typical_frequency_count
    facts = {
        "snr_seconds": QUICK_SNR_SECONDS if trial.coarse else segment,
        "segment_length": settings.waveform.typical_frequency_count / default_length,
        "sensitivity": trial.snr / _O4_TRIAL_SNR if trial.snr > 0 else 1,
    }
    seconds = 2 if trial.coarse else _SLOW_BOUND_SEGMENTS * segment
    return Cost(seconds, 1e6, scalars={"coarse": trial.coarse}, facts=facts)


def shard_cost(shard: SourceShard, instrument: Cost) -> Cost:
    """Estimate the search of a shard, and how many sources it finds."""
    rule = shard.campaign.rule
    draws = shard.stop - shard.start
    threshold = max(rule.threshold / instrument.facts["sensitivity"], 1)
    share = _FOUND[shard.campaign.purpose] * (threshold / SNR_THRESHOLD) ** COUNT_SLOPE
    found = draws * min(share, 1)
    if rule.kind == "analytic":
        waveforms = draws if rule.prefilter == "none" else min(_WAVEFORMS_A_FIND * found, draws)
        seconds = draws * _SECONDS_A_DRAW + waveforms * instrument.facts["snr_seconds"]
    else:
        seconds = draws * _SECONDS_A_STRAIN_DRAW * instrument.facts["segment_length"]
    scalars = {"found": max(round(found), 1)}
    return Cost(0.05 + seconds, found * _SOURCE_BYTES, scalars=scalars, facts={"rows": found})


def catalog_cost(assembly: CatalogAssembly, instrument: Cost, shards: Sequence[Cost]) -> Cost:
    """Estimate the table of a catalog's true values."""
    return Cost(1, assembly.size * _SOURCE_BYTES, facts={"events": assembly.size})


def approximate_pe_cost(event: ApproximateEvent, instrument: Cost, shard: Cost) -> Cost:
    """Estimate one event's approximate posterior, in which each sample takes an SNR."""
    return _posterior_cost(0.03 + instrument.facts["snr_seconds"] * event.samples, event.samples)


def strain_pe_cost(event: MockEvent, instrument: Cost, shard: Cost) -> Cost:
    """Estimate the analysis of one event's strain."""
    method = event.method
    if isinstance(method, FastPe):
        return _posterior_cost(5 + 7e-4 * method.effective_samples, 1.5 * method.effective_samples)
    return _posterior_cost(0.2 * method.live_points * method.accepted_steps, method.samples)


def _posterior_cost(seconds: float, rows: float) -> Cost:
    return Cost(seconds, rows * _SAMPLE_BYTES, facts={"rows": rows})
