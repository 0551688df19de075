"""The tasks of injection campaigns and mock catalogs.

`instrument` comes first, and each `shard` searches a range of sources with it. `injections` joins
the shards of an injection campaign. `catalog` takes the events from those of a catalog's campaign,
`approximate_pe` or `strain_pe` samples each one, and `events` joins their posteriors.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr

from experiments.errors import InputError
from experiments.pe.mock import analyse_mock_event, event_diagnostics
from experiments.seeding import stream
from experiments.simulation import tables
from experiments.simulation.approximate_pe import approximate_posterior
from experiments.simulation.instrument import Instrument
from experiments.simulation.ranks import truth_ranks
from experiments.simulation.sources import Population
from experiments.simulation.times import delayed, time_shifts
from experiments.simulation.true_parameters import true_parameters
from experiments.studies.common import versions
from experiments.studies.common.costs import copying_cost
from experiments.studies.common.mocks import costs
from experiments.studies.common.mocks.selection import selection_node
from experiments.studies.common.mocks.task_configs import (
    ApproximateEvent,
    CatalogAssembly,
    EventAssembly,
    InjectionAssembly,
    InstrumentSettings,
    SourceShard,
)
from orchestrator import TaskType
from storage import Appended


def _instrument(settings: InstrumentSettings) -> xr.Dataset:
    return Instrument.calibrate(settings.network(), settings.waveform).to_dataset()


def _shard(shard: SourceShard, instrument: xr.Dataset) -> xr.Dataset:
    searcher = Instrument.from_dataset(instrument)
    return tables.search_shard(shard.campaign, searcher, shard.start, shard.stop)


def checked_counts(shards: Sequence[xr.Dataset], max_failures: int) -> dict[str, int]:
    """Add up the counts of a campaign's shards.

    Raises
    ------
    InputError
        If more than `max_failures` waveforms failed, or nothing was found.
    """
    counts = tables.total_counts(shards)
    if counts["waveform_failures"] > max_failures:
        raise InputError(
            f"LAL failed on {counts['waveform_failures']} of {counts['waveforms']} waveforms, so "
            f"those sources are neither found nor missed ({counts['found']} were found). Keep the "
            "population inside the approximant's range, or accept them with waveform.max_failures"
        )
    if not counts["found"]:
        raise InputError(
            f"none of {counts['drawn']} sources was found; draw more, or lower snr.threshold"
        )
    return counts


def _injections(
    assembly: InjectionAssembly, instrument: xr.Dataset, shards: list[xr.Dataset]
) -> Appended:
    campaign = assembly.campaign
    counts = checked_counts(shards, assembly.max_failures)
    summary = tables.injection_summary(counts, campaign.rule.prefilter == "best_case")
    summary = summary.merge(tables.summary(cosmology=campaign.population.cosmology_name))
    pieces = tables.injection_pieces(shards, counts, campaign.population.years)
    cosmology = campaign.population.cosmology_name
    pieces = (piece.assign_attrs(cosmology=cosmology) for piece in pieces)
    head = {"summary": summary, "selection": selection_node(campaign.rule, instrument)}
    return Appended(xr.DataTree.from_dict(head), "injections", "injection", pieces)


def _catalog(
    assembly: CatalogAssembly, instrument: xr.Dataset, shards: list[xr.Dataset]
) -> xr.DataTree:
    population = assembly.campaign.population
    counts = checked_counts(shards, assembly.max_failures)
    detectors = list(map(str, instrument["detector"].values))
    truth = tables.truth_table(assembly.campaign, shards, detectors, assembly.size)
    # The observation ends with its last event, and this many sources have merged by then.
    mergers = float(truth["draw_index"][-1]) + 1
    rate = assembly.rate or mergers / population.mergers_per_unit_rate()
    mergers_a_year = rate * population.mergers_per_unit_rate() / population.years
    summary = tables.summary(
        event_count=assembly.size,
        analysis_time=assembly.years or mergers / mergers_a_year,
        waveform_failures=counts["waveform_failures"],
        cosmology=population.cosmology_name,
    )
    if isinstance(population, Population):
        summary = summary.merge(tables.summary(true_rate=rate))
        truth = truth.merge(true_parameters(population, rate))
    else:
        summary = summary.merge(tables.summary(true_mean_rate=rate))
    nodes = {"truth": truth, "summary": summary, "instrument": instrument}
    nodes["selection"] = selection_node(assembly.campaign.rule, instrument)
    return xr.DataTree.from_dict(nodes)


def _approximate_pe(
    event: ApproximateEvent, instrument: xr.Dataset, shard: xr.Dataset
) -> xr.Dataset:
    campaign = event.campaign
    source = {name: column[event.row] for name, column in tables.unpack(shard).items()}
    samples = approximate_posterior(
        stream(campaign.seed, "approximate pe", int(source["draw_index"])),
        Instrument.from_dataset(instrument),
        campaign.population.cosmology,
        source,
        campaign.rule.degrees_of_freedom(instrument.sizes["detector"]),
        event.samples,
    )
    return tables.pack(samples)


def _events(
    assembly: EventAssembly, catalog: xr.DataTree, posteriors: list[xr.Dataset]
) -> Appended:
    """Join the posteriors, one event at a time, and move the events into the observing time."""
    population = assembly.population
    truth = catalog["truth"].to_dataset().load()
    years = float(catalog["summary"]["analysis_time"])
    delays = time_shifts(truth["geocent_time"].values, years / population.years)
    moved = delayed({name: truth[name].values for name in ("geocent_time", "ra")}, delays)
    truth = truth.merge(tables.labelled(moved, "event"), overwrite_vars=moved)

    def samples() -> Iterator[dict[str, np.ndarray]]:
        return map(delayed, map(tables.unpack, posteriors), delays, strict=True)

    tree = catalog.copy()
    tree["truth"] = truth
    method = {"pe_method": assembly.pe_method}
    tree["summary"] = tree["summary"].to_dataset().merge(tables.summary(**method))
    # Ranks need the population's density, which a table of mergers does not have.
    if isinstance(population, Population):
        tree["ranks"] = truth_ranks(population, truth, samples())
    if "diagnostics" in posteriors[0].attrs:
        tree["diagnostics"] = event_diagnostics(posteriors)
    attrs = method | {"cosmology": population.cosmology_name}
    pieces = (
        tables.labelled(columns, "draw").expand_dims(event=[number]).assign_attrs(attrs)
        for number, columns in enumerate(samples())
    )
    return Appended(tree, "events", "event", pieces)


INSTRUMENT = TaskType(
    "instrument", 2, _instrument, estimate=costs.instrument_cost, shared_code=versions.SIGNALS
)
SHARD = TaskType("shard", 2, _shard, estimate=costs.shard_cost, shared_code=versions.MODELS)
INJECTIONS = TaskType("injections", 2, _injections, lazy_inputs=True, estimate=copying_cost)
CATALOG = TaskType("catalog", 3, _catalog, lazy_inputs=True, estimate=costs.catalog_cost)
APPROXIMATE_PE = TaskType("approximate_pe", 2, _approximate_pe, estimate=costs.approximate_pe_cost)
STRAIN_PE = TaskType(
    "strain_pe",
    5,
    analyse_mock_event,
    resumable=True,
    estimate=costs.strain_pe_cost,
    shared_code=versions.SAMPLERS,
)
EVENTS = TaskType("events", 4, _events, lazy_inputs=True, estimate=copying_cost)
