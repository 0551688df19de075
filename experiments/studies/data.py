"""Where a study's events and injections come from: the user's files, or a simulation."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from experiments.catalogs import catalog_from_node
from experiments.config import Config
from experiments.population import Model
from experiments.studies.common.files.plan import FilePlan
from experiments.studies.common.mocks.plan import SimulationPlan
from orchestrator import Runner, Task

#: What the task of the events, or of the injections, returns.
Source = xr.Dataset | xr.DataTree


@dataclass(frozen=True)
class DataPlan:
    """The plan to read files or, without any, to simulate."""

    source: FilePlan | SimulationPlan

    @classmethod
    def of(cls, config: Config, model: Model) -> DataPlan:
        """Check the config. Only the model's columns are read."""
        if config.data.events is None and config.data.injections is None:
            return cls(SimulationPlan.of(config))
        return cls(FilePlan.of(config.data, model.columns, model.cosmology))

    @property
    def simulated(self) -> bool:
        """Whether the tasks return trees."""
        return isinstance(self.source, SimulationPlan)

    async def tasks(self, runner: Runner) -> tuple[Task, Task]:
        """The tasks of the events and of the injections."""
        if isinstance(self.source, SimulationPlan):
            return await self.source.events(runner), await self.source.injections(runner)
        return self.source.events, self.source.injections


def as_tables(
    columns: tuple[str, ...], events: Source, injections: Source
) -> tuple[xr.Dataset, xr.Dataset]:
    """An event catalog and an injection set, wherever they came from."""
    table = _injection_table(events, injections)
    if isinstance(events, xr.DataTree):
        events = catalog_from_node(events["events"].to_dataset(), columns)
    return events, table


def tables_for(model: Model, events: Source, injections: Source) -> tuple[xr.Dataset, xr.Dataset]:
    """The event catalog and the injection set, as a model's likelihood needs them."""
    return as_tables(model.columns, events, injections)


def _injection_table(events: Source, injections: Source) -> xr.Dataset:
    if isinstance(injections, xr.DataTree):
        injections = injections["injections"].to_dataset()
    if isinstance(events, xr.DataTree):
        # Simulated detectors never change, so their injections serve an observation of any length.
        return injections.assign_attrs(analysis_time=float(events["summary"]["analysis_time"]))
    return injections


def selected_tables(
    columns: tuple[str, ...],
    events: Source,
    injections: Source,
    kept: np.ndarray,
    found: np.ndarray,
) -> tuple[xr.Dataset, xr.Dataset]:
    """`as_tables` of some events and injections. Of lazy inputs, only those stay in memory."""
    names = *columns, "prior", "weight"

    def rows(table: xr.Dataset, dim: str, mask: np.ndarray) -> dict:
        return {name: (dim, table[name].values[mask]) for name in names if name in table}

    if isinstance(events, xr.DataTree):
        catalog = catalog_from_node(events["events"].to_dataset().isel(event=kept), columns)
    else:
        samples = rows(events, "sample", np.repeat(kept, events["sample_count"].values))
        catalog = events[["sample_count"]].isel(event=kept).load().assign(samples)
    table = _injection_table(events, injections)
    return catalog, xr.Dataset(rows(table, "injection", found), attrs=dict(table.attrs))
