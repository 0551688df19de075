"""The tasks that resample a catalog's observing time, and refit each realization."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from experiments.catalogs.file_tables import TIME_NAMES
from experiments.catalogs.injections import open_injections
from experiments.errors import InputError
from experiments.population.resampling.catalog_variance import VarianceSummary, summarise_refits
from experiments.population.resampling.realizations import Segmentation, segment_catalog
from experiments.population.resampling.refit import Refit, refit_catalog
from experiments.population.resampling.shared_pool import Inference, draw_common, run_pilot
from experiments.simulation.times import time_shifts
from experiments.studies.common.files.tasks import InjectionSource
from experiments.studies.data import Source, tables_for
from orchestrator import TaskType


@dataclass(frozen=True)
class TimedFiles:
    """How to cut the timeline, and the file that holds the injections' times."""

    segmentation: Segmentation
    injections: InjectionSource


def _segment_files(files: TimedFiles, events: xr.Dataset) -> xr.Dataset:
    with open_injections(files.injections.file.path, files.injections.options) as injections:
        found, missed = injections.times()
    names, times = list(events["event"].values), events["event_time"].values
    if (unknown := np.isnan(times)).any():
        raise InputError(
            f"event {names[unknown.argmax()]} has no time in float64 ({', '.join(TIME_NAMES)}); "
            "add one to its file, or to the CSV table data.event_table"
        )
    labelled = xr.DataArray(times, {"event": np.array(names, object)})
    return segment_catalog(files.segmentation, labelled, found, missed, injections.note)


def _segment_simulation(
    segmentation: Segmentation, catalog: xr.DataTree, injections: xr.DataTree
) -> xr.Dataset:
    nodes = catalog["truth"], injections["injections"]
    events, found = (node.to_dataset()["geocent_time"] for node in nodes)
    factor = float(catalog["summary"]["analysis_time"]) / nodes[1].attrs["analysis_time"]
    times = found.values + time_shifts(found.values, factor)
    return segment_catalog(segmentation, events, times, np.empty(0))


@dataclass(frozen=True)
class _OnTables:
    """A science function of events and injections, for inputs that may be a simulation's trees."""

    function: Callable[..., xr.Dataset]

    def __call__(
        self, config: Inference | Refit, events: Source, found: Source, *rest: Any, **named: Any
    ) -> Any:
        model = (config.inference if isinstance(config, Refit) else config).model
        return self.function(config, *tables_for(model, events, found), *rest, **named)


def _summarise(
    settings: VarianceSummary, original: xr.DataTree, segments: xr.Dataset, *refits: xr.Dataset
) -> xr.DataTree:
    return summarise_refits(settings, original, segments, refits)


SEGMENT_FILES = TaskType("segment_files", 2, _segment_files, lazy_inputs=True)
SEGMENT_SIMULATION = TaskType("segment_simulation", 2, _segment_simulation, lazy_inputs=True)
SURVEY = TaskType("survey", 2, _OnTables(run_pilot), resource="gpu", resumable=True)
COMMON_DRAWS = TaskType("common_draws", 2, _OnTables(draw_common), resource="gpu", resumable=True)
REFIT = TaskType("refit", 4, _OnTables(refit_catalog), resource="gpu", resumable=True)
CATALOG_VARIANCE = TaskType("catalog_variance", 2, _summarise, lazy_inputs=True)
