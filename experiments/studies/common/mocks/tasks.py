"""The tasks of injection campaigns and mock catalogs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from experiments.errors import InputError
from experiments.pe.mock import analyse_mock_event, event_diagnostics
from experiments.seeding import stream
from experiments.simulation import tables
from experiments.simulation.approximate_pe import approximate_posterior
from experiments.simulation.detection import Campaign
from experiments.simulation.instrument import Instrument
from experiments.simulation.network import Network, band
from experiments.simulation.noise_curves import file_psd, named_psd
from experiments.simulation.ranks import truth_ranks
from experiments.simulation.sources import Population
from experiments.simulation.times import delayed, time_shifts
from experiments.simulation.waveforms import Waveform
from orchestrator import InputFile, TaskType
from storage import Appended


@dataclass(frozen=True)
class InstrumentSettings:
    """Each site's noise curve, as a name or a file, and the waveform.

    `columns` chooses, by site, among the spectra of a file that has several.
    """

    curves: tuple[tuple[str, str | InputFile], ...]
    files_hold_amplitudes: bool
    waveform: Waveform
    columns: tuple[tuple[str, int], ...] = ()

    def network(self) -> Network:
        """The detectors, with their spectra on the waveform's band."""
        frequencies = band(self.waveform.f_low, self.waveform.f_high)
        columns, psds = dict(self.columns), {}
        for site, curve in self.curves:
            if isinstance(curve, InputFile):
                column = columns.pop(site, None)
                psds[site] = file_psd(curve.path, self.files_hold_amplitudes, frequencies, column)
            else:
                psds[site] = named_psd(curve, frequencies)
        if columns:
            raise InputError(f"detectors.columns: {min(columns)} is not a site with a noise file")
        return Network.of(frequencies, psds)


@dataclass(frozen=True)
class Shard:
    """A range of a campaign's sources."""

    campaign: Campaign
    start: int
    stop: int


@dataclass(frozen=True)
class Collection:
    """How a campaign's shards become one set of injections."""

    campaign: Campaign
    max_failures: int


@dataclass(frozen=True)
class Observation:
    """How a campaign's shards become a catalog. A `rate` or `years` of None follows from `size`."""

    campaign: Campaign
    max_failures: int
    size: int
    rate: float | None
    years: float | None


@dataclass(frozen=True)
class Event:
    """One found source of a shard, and how many samples it gets."""

    campaign: Campaign
    row: int
    samples: int


def _instrument(settings: InstrumentSettings) -> xr.Dataset:
    return Instrument.calibrate(settings.network(), settings.waveform).to_dataset()


def _shard(shard: Shard, instrument: xr.Dataset) -> xr.Dataset:
    searcher = Instrument.from_dataset(instrument)
    return tables.search_shard(shard.campaign, searcher, shard.start, shard.stop)


def _injections(collection: Collection, *shards: xr.Dataset) -> Appended:
    campaign, counts = collection.campaign, tables.total_counts(shards, collection.max_failures)
    summary = tables.injection_summary(counts, campaign.rule.prefilter == "best_case")
    pieces = tables.injection_pieces(shards, counts, campaign.population.years)
    return Appended(xr.DataTree.from_dict({"summary": summary}), "injections", "injection", pieces)


def _catalog(observation: Observation, instrument: xr.Dataset, *shards: xr.Dataset) -> xr.DataTree:
    campaign, counts = observation.campaign, tables.total_counts(shards, observation.max_failures)
    detectors = list(map(str, instrument["detector"].values))
    truth = tables.truth_table(campaign, shards, detectors, observation.size)
    # The observation ends with its last event, and this many sources have merged by then.
    mergers, population = float(truth["draw_index"][-1]) + 1, campaign.population
    rate = observation.rate or mergers / population.mergers_per_unit_rate()
    mergers_a_year = rate * population.mergers_per_unit_rate() / population.years
    summary = tables.summary(
        event_count=observation.size,
        analysis_time=observation.years or mergers / mergers_a_year,
        true_rate=rate,
        waveform_failures=counts["waveform_failures"],
    )
    return xr.DataTree.from_dict({"truth": truth, "summary": summary, "instrument": instrument})


def _approximate_pe(event: Event, instrument: xr.Dataset, shard: xr.Dataset) -> xr.Dataset:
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
    settings: tuple[str, Population], catalog: xr.DataTree, *posteriors: xr.Dataset
) -> Appended:
    (method, population), head = settings, catalog.copy()
    truth = catalog["truth"].to_dataset().load()
    years = float(catalog["summary"]["analysis_time"])
    delays = time_shifts(truth["geocent_time"].values, years / population.years)
    moved = delayed({name: truth[name].values for name in ("geocent_time", "ra")}, delays)
    head["truth"] = truth = truth.merge(tables.labelled(moved, "event"), overwrite_vars=moved)

    def samples() -> Iterator[dict[str, np.ndarray]]:
        return map(delayed, map(tables.unpack, posteriors), delays, strict=True)

    head["ranks"] = truth_ranks(population, truth, samples())
    head["summary"] = head["summary"].to_dataset().merge(tables.summary(pe_method=method))
    if "diagnostics" in posteriors[0].attrs:
        head["diagnostics"] = event_diagnostics(posteriors)
    pieces = (
        tables.labelled(columns, "draw").expand_dims(event=[number]).assign_attrs(pe_method=method)
        for number, columns in enumerate(samples())
    )
    return Appended(head, "events", "event", pieces)


INSTRUMENT = TaskType("instrument", 2, _instrument)
SHARD = TaskType("shard", 2, _shard)
INJECTIONS = TaskType("injections", 1, _injections, lazy_inputs=True)
CATALOG = TaskType("catalog", 2, _catalog, lazy_inputs=True)
APPROXIMATE_PE = TaskType("approximate_pe", 2, _approximate_pe)
STRAIN_PE = TaskType("strain_pe", 4, analyse_mock_event, resumable=True)
EVENTS = TaskType("events", 3, _events, lazy_inputs=True)
