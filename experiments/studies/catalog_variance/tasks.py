"""The tasks that resample a catalog's observing time, and refit each realization.

`segments` cuts the timeline. `pilot_run`, and for a jackknife `common_draws`, evaluate the points
that all realizations share. Each `refit` samples one realization, and `catalog_variance` joins
them.
"""

import numpy as np
import xarray as xr

from experiments.catalogs.schema import event_times, injection_times
from experiments.errors import name_settings
from experiments.population.resampling.catalog_variance import summarise_refits
from experiments.population.resampling.peaks import PeakSearch
from experiments.population.resampling.realizations import Segmentation, segment_catalog
from experiments.population.resampling.refit import Refit, refit_catalog
from experiments.population.resampling.shared_pool import (
    PILOT_CALLS_PER_DIMENSION,
    Inference,
    draw_common,
    run_pilot,
)
from experiments.sampling import Checkpointer, GradientSampler
from experiments.studies.common import versions
from experiments.studies.common.costs import DRAW_BYTES, copying_cost, likelihood_cost, total
from experiments.studies.data import Source, injections_of, records_of, tables_for
from orchestrator import Cost, TaskType

name_settings(Segmentation, "bootstrap")
name_settings(PeakSearch, ranges="bootstrap.peak_ranges", credibility="bootstrap.peak_credibility")

# A bootstrap holds 1 - 1/e of the rows.
_DISTINCT_SHARE = 0.63
# The gradient sampler's work for each effective sample, as calls of a parametric model.
_CALLS_PER_CHAIN_SAMPLE = 300


def _segments(settings: Segmentation, events: Source, injections: Source) -> xr.Dataset:
    times = injection_times(injections_of(injections, events))
    return segment_catalog(settings, event_times(records_of(events)), *times)


def _segments_cost(settings: Segmentation, events: Cost, injections: Cost) -> Cost:
    count = settings.segments
    occupied = count * -np.expm1(-events.facts["events"] / count)
    return Cost(0.5, 1e5, scalars={"occupied_segments": occupied}, facts={"groups": count})


def _pilot_run(
    inference: Inference,
    events: Source,
    injections: Source,
    segments: xr.Dataset,
    original: xr.Dataset,
    checkpoint: Checkpointer,
) -> xr.Dataset:
    tables = tables_for(inference.model, events, injections)
    return run_pilot(inference, *tables, segments, original, checkpoint)


def _common_draws(
    inference: Inference,
    events: Source,
    injections: Source,
    segments: xr.Dataset,
    pilot: xr.Dataset,
    checkpoint: Checkpointer,
) -> xr.Dataset:
    tables = tables_for(inference.model, events, injections)
    return draw_common(inference, *tables, segments, pilot, checkpoint)


def _shared_cost(
    inference: Inference, events: Cost, injections: Cost, segments: Cost, **_: Cost
) -> Cost:
    calls = PILOT_CALLS_PER_DIMENSION * inference.priors.dimensions
    size = 8 * calls * (events.facts["events"] + total("groups", segments))
    return likelihood_cost(8, calls, total("rows", events, injections), size)


def _refit(
    refit: Refit,
    events: Source,
    injections: Source,
    segments: xr.Dataset,
    pilot: xr.Dataset,
    checkpoint: Checkpointer,
    common: xr.Dataset | None = None,
) -> xr.Dataset:
    tables = tables_for(refit.inference.model, events, injections)
    return refit_catalog(refit, *tables, segments, pilot, common, checkpoint)


def _refit_cost(refit: Refit, events: Cost, injections: Cost, **_: Cost) -> Cost:
    calls = 10 * refit.inference.priors.dimensions**2 + 2 * refit.refiner.effective_samples
    if isinstance(refit.refiner, GradientSampler):
        calls = _CALLS_PER_CHAIN_SAMPLE * refit.refiner.effective_samples
    if refit.realization.method == "jackknife":
        calls = refit.draws
    rows = _DISTINCT_SHARE * total("rows", events, injections)
    return likelihood_cost(0.8, calls, rows, refit.draws * DRAW_BYTES)


SEGMENTS = TaskType("segments", 1, _segments, lazy_inputs=True, estimate=_segments_cost)
PILOT_RUN = TaskType(
    "pilot_run",
    1,
    _pilot_run,
    resource="gpu",
    resumable=True,
    estimate=_shared_cost,
    shared_code=versions.FITTING,
)
COMMON_DRAWS = TaskType(
    "common_draws",
    3,
    _common_draws,
    resource="gpu",
    resumable=True,
    estimate=_shared_cost,
    shared_code=versions.FITTING,
)
REFIT = TaskType(
    "refit",
    5,
    _refit,
    resource="gpu",
    resumable=True,
    estimate=_refit_cost,
    shared_code=versions.FITTING,
)
CATALOG_VARIANCE = TaskType(
    "catalog_variance",
    3,
    summarise_refits,
    lazy_inputs=True,
    estimate=copying_cost,
    shared_code=versions.MODELS,
)
