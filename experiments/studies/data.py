"""Where a study's events and injections come from: files, a stored mock, or a simulation.

`DataPlan` gives a study the two tasks. A task that takes their results as inputs turns them into
the tables of `experiments.catalogs.schema` with the functions here, and need not know the source.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from experiments.catalogs import Rule, catalog_from_node, in_cosmology
from experiments.catalogs.schema import event_records, select_events, select_injections
from experiments.catalogs.source_parameters import EFFECTIVE_SPINS, SPINS, Column, source_parameters
from experiments.catalogs.variables import in_variables
from experiments.config import Config
from experiments.population import Model
from experiments.population.likelihood import in_cosmology_of
from experiments.simulation.sources import Point
from experiments.simulation.times import delayed, time_shifts
from experiments.studies.common.files.plan import FilePlan
from experiments.studies.common.mocks.plan import SimulationPlan
from experiments.studies.common.mocks.stored_catalog import StoredPlan
from orchestrator import Runner, Task

#: What the task of the events, or of the injections, returns. Files are stored as the schema's
#: tables. A simulation is stored as a tree, which also holds its truth and its instrument.
Source = xr.Dataset | xr.DataTree


@dataclass(frozen=True)
class DataPlan:
    """The plan to read files or a stored mock or, without either, to simulate."""

    source: FilePlan | StoredPlan | SimulationPlan

    @classmethod
    def of(cls, config: Config, model: Model) -> DataPlan:
        """Check the config. Only the model's columns are read."""
        if not config.data.is_given:
            return cls(SimulationPlan.of(config))
        if config.data.names_a_run:
            return cls(StoredPlan.of(config))
        return cls(FilePlan.of(config.data, model.source_parameters, model.cosmology))

    @property
    def simulated(self) -> bool:
        """Whether the data are a mock, which has a truth and SNRs but no FARs."""
        return not isinstance(self.source, FilePlan)

    @property
    def rule(self) -> Rule:
        """The cut that events and injections have passed. A study can only make it stricter."""
        if isinstance(self.source, SimulationPlan):
            return Rule(min_snr=self.source.observed.rule.threshold or None)
        return self.source.rule

    def true_point(self, model: Model) -> Point | None:
        """Give the true values of a model's parameters, if the data are a mock of that model."""
        if isinstance(self.source, FilePlan):
            return None
        return self.source.true_point(model)

    async def events(self, runner: Runner) -> Task:
        """Give the task of the events. A simulation first runs until it has found them."""
        if isinstance(self.source, SimulationPlan):
            return await self.source.events(runner)
        return self.source.events

    async def injections(self, runner: Runner) -> Task:
        """Give the task of the injections."""
        if isinstance(self.source, SimulationPlan):
            return await self.source.injections(runner)
        return self.source.injections

    async def tasks(self, runner: Runner) -> tuple[Task, Task]:
        """Give the tasks of the events and of the injections."""
        return await self.events(runner), await self.injections(runner)

    def before_pe(self, events: Task) -> Task:
        """Give the earliest task from whose result `records_of` has the events' statistics.

        A study can check its thresholds on that before a simulation spends hours on posteriors.
        The times of a simulation's events are not final yet.
        """
        if isinstance(self.source, SimulationPlan):
            return events.input("catalog")
        return events


def records_of(events: Source) -> xr.Dataset:
    """Give an event catalog without its samples: the names, times and detection statistics.

    Parameters
    ----------
    events
        The result of the events' task. No sample is read from it.
    """
    if isinstance(events, xr.Dataset):
        return events.drop_dims("sample")
    truth = events["truth"].to_dataset()
    summary = events["summary"].to_dataset()
    method = str(summary["pe_method"].values.item()) if "pe_method" in summary else ""
    records = event_records(
        list(map(str, truth["event"].values)),
        label=method,
        pe_prior="the simulation's",
        event_time=truth["geocent_time"].values,
        event_snr=truth["snr"].values,
        event_far=np.nan,
    )
    if "events" in events.children:
        counts = np.full(truth.sizes["event"], events["events"].sizes["draw"])
        records["sample_count"] = "event", counts, {"long_name": "number of samples", "units": "1"}
    return records.assign_attrs(left_out="{}", far_problem="a simulation has no false-alarm rates")


def events_of(events: Source, columns: Sequence[Column]) -> xr.Dataset:
    """Give the event catalog.

    Parameters
    ----------
    events
        The result of the events' task.
    columns
        The source parameters that are needed.
    """
    if isinstance(events, xr.Dataset):
        return in_variables(events, columns)
    return _mock_catalog(events, columns, slice(None))


def _mock_catalog(
    events: xr.DataTree, columns: Sequence[Column], kept: np.ndarray | slice
) -> xr.Dataset:
    node = events["events"].to_dataset().isel(event=kept)
    catalog = catalog_from_node(node, _stored_columns(node, columns))
    records = records_of(events).isel(event=kept)
    catalog = in_variables(catalog, columns)
    return catalog.assign(records).assign_attrs(records.attrs)


def _stored_columns(table: xr.Dataset, columns: Sequence[Column]) -> list[Column]:
    """List the columns that `in_variables` needs: the prior covers every spin of the table."""
    wanted = source_parameters(columns)
    spins = [name for name in SPINS if name in table]
    if len(spins) == len(SPINS):
        wanted = {name: each for name, each in wanted.items() if name not in EFFECTIVE_SPINS}
    return [*wanted.values(), *(name for name in spins if name not in wanted)]


def injections_of(injections: Source, events: Source | None = None) -> xr.Dataset:
    """Give the injection set. Of a result that is still on disk, its columns are not read.

    Parameters
    ----------
    injections
        The result of the injections' task.
    events
        That of the events' task. Simulated detectors never change, so their injections serve an
        observation of any length: they are spread over that of these events. Without them, the
        injections' times and `analysis_time` are those of their own campaign.
    """
    if isinstance(injections, xr.Dataset):
        return injections
    table = injections["injections"].to_dataset()
    if isinstance(events, xr.DataTree):
        years = _observing_years(events)
        times = table["geocent_time"].values
        delays = time_shifts(times, years / table.attrs["analysis_time"])
        moved = delayed({"geocent_time": times, "ra": table["ra"].values}, delays)
        table = table.assign({name: table[name].copy(data=moved[name]) for name in moved})
        table = table.assign_attrs(analysis_time=years)
    return table.assign_attrs(far_problem="a simulation has no false-alarm rates")


def _observing_years(events: xr.DataTree) -> float:
    return float(events["summary"]["analysis_time"])


def as_tables(
    columns: Sequence[Column], events: Source, injections: Source
) -> tuple[xr.Dataset, xr.Dataset]:
    """Give the event catalog and the injection set, wherever they came from.

    Parameters
    ----------
    columns
        The source parameters that are needed.
    events, injections
        The results of the two tasks.

    Returns
    -------
    tuple of xarray.Dataset
        The two tables, with priors that are densities in the `columns`. Missed injections are
        left out; `injections_of` has their times. A mock stays in the cosmology of its truth.
    """
    found = injections_of(injections, events).drop_vars("missed_time", errors="ignore")
    return events_of(events, columns), in_variables(found, columns)


def tables_for(model: Model, events: Source, injections: Source) -> tuple[xr.Dataset, xr.Dataset]:
    """Give the event catalog and the injection set, in a model's parameters and cosmology.

    Files have been read in the model's cosmology already, so only a mock whose truth has another
    one is converted here.

    Parameters
    ----------
    model
        The fitted model.
    events, injections
        The results of the tasks that supply them.
    """
    return in_cosmology_of(model, *as_tables(model.columns, events, injections))


def injections_for(model: Model, injections: Source) -> xr.Dataset:
    """Give the injection set alone, in a model's parameters and cosmology."""
    return in_cosmology(in_variables(injections_of(injections), model.columns), model.cosmology)


def selected_tables(
    model: Model, events: Source, injections: Source, kept: np.ndarray, found: np.ndarray
) -> tuple[xr.Dataset, xr.Dataset]:
    """Give `tables_for` of some events and injections. Of lazy inputs, only those stay in memory.

    Parameters
    ----------
    model, events, injections
        As for `tables_for`.
    kept, found
        A boolean for each event, and for each injection.
    """
    table = injections_of(injections)
    table = select_injections(table, found, _stored_columns(table, model.columns))
    table = in_variables(table, model.columns)
    if isinstance(events, xr.Dataset):
        return in_cosmology_of(model, select_events(events, kept), table)
    table = table.assign_attrs(analysis_time=_observing_years(events))
    return in_cosmology_of(model, _mock_catalog(events, model.columns, kept), table)
