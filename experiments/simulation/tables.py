"""Found sources as labelled arrays: packed shards, injection sets and mock catalogs."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import xarray as xr

from experiments import labels
from experiments.catalogs.source_parameters import column_attrs
from experiments.simulation.detection import COUNTS, Campaign
from experiments.simulation.instrument import Instrument
from experiments.simulation.sources import Population

_NOISE_PARTS = {"noise_in_phase": np.real, "noise_quadrature": np.imag}
_SUMMARY = {name: (long_name, "1") for name, long_name in COUNTS.items()} | {
    "found_fraction": ("share of the sources that are found", "1"),
    "best_case_pass_fraction": ("share of the sources that pass the best-case cut", "1"),
    "best_case_lost_fraction": ("share of those above the threshold that it loses", "1"),
    "event_count": ("events in the catalog", "1"),
    "samples_per_event": ("posterior samples of each event", "1"),
    "analysis_time": ("observing time", "yr"),
    "true_rate": ("merger rate density at z = 0 behind the catalog", "Gpc-3 yr-1"),
    "true_mean_rate": ("mean merger rate density out to the largest redshift", "Gpc-3 yr-1"),
    "cosmology": ("cosmology that relates the stored redshifts to distances", "1"),
    "pe_method": ("how the events' samples were made", "1"),
}


def pack(columns: Mapping[str, np.ndarray]) -> xr.Dataset:
    """Join columns into one array, which is many times quicker to store."""
    table = np.array(list(columns.values()))
    return xr.Dataset({"table": (("column", "row"), table)}, attrs={"columns": list(columns)})


def unpack(packed: xr.Dataset) -> dict[str, np.ndarray]:
    """Split what `pack` has joined."""
    return dict(zip(packed.attrs["columns"], packed["table"].values, strict=True))


def labelled(columns: Mapping[str, np.ndarray], *dims: str) -> xr.Dataset:
    """Give columns their long names and units."""
    return xr.Dataset({name: (dims, x, column_attrs(name)) for name, x in columns.items()})


def summary(**values: float | str) -> xr.Dataset:
    """Give the scalars of a `summary` node their long names and units."""
    return labels.labelled(_SUMMARY, values)


def search_shard(campaign: Campaign, instrument: Instrument, start: int, stop: int) -> xr.Dataset:
    """Search the sources of a campaign from position `start` up to `stop`.

    Returns
    -------
    xarray.Dataset
        The found sources, packed, and the `COUNTS`. Injections have the density that they were
        drawn from, as `prior`. A catalog's sources have the noise that selected them.
    """
    found, counts = campaign.search(instrument, start, stop)
    noise = found.pop("noise")
    population = campaign.population
    if campaign.purpose == "injections":
        assert isinstance(population, Population), "injections need a population with a density"
        found["prior"] = population.density(found)
    else:
        for name, part in _NOISE_PARTS.items():
            found |= {f"{name} {index}": values for index, values in enumerate(part(noise).T)}
    return pack(found).assign(counts)


def selecting_noise(source: Mapping[str, float], detectors: int) -> np.ndarray:
    """Read each detector's complex noise along the template, from a row of a catalog's shard."""
    real, imaginary = ([source[f"{name} {i}"] for i in range(detectors)] for name in _NOISE_PARTS)
    return np.array(real) + 1j * np.array(imaginary)


def total_counts(shards: Sequence[xr.Dataset]) -> dict[str, int]:
    """Add up the `COUNTS` of some shards."""
    return {name: sum(int(shard[name]) for shard in shards) for name in COUNTS}


def injection_summary(counts: Mapping[str, int], rule_is_best_case: bool) -> xr.Dataset:
    """Label a campaign's counts, and the shares that follow from them.

    Under the best-case rule, the sources that it loses are not among those found.
    """
    above_threshold = counts["found"]
    if rule_is_best_case:
        above_threshold += counts["best_case_lost"]
    return summary(
        **counts,
        found_fraction=counts["found"] / counts["drawn"],
        best_case_pass_fraction=counts["best_case_passed"] / counts["drawn"],
        best_case_lost_fraction=counts["best_case_lost"] / above_threshold,
    )


def injection_pieces(
    shards: Sequence[xr.Dataset], counts: Mapping[str, int], years: float
) -> Iterator[xr.Dataset]:
    """Yield the `injections` node, a shard at a time.

    Parameters
    ----------
    shards
        The found sources of each shard.
    counts
        The campaign's totals. A source whose waveform failed counts as not drawn.
    years
        The observing time.
    """
    total = float(counts["drawn"] - counts["waveform_failures"])
    for shard in shards:
        columns = unpack(shard)
        del columns["draw_index"]
        yield labelled(columns, "injection").assign_attrs(
            total_generated=total, analysis_time=years
        )


def truth_table(
    campaign: Campaign, shards: Sequence[xr.Dataset], detectors: Sequence[str], size: int
) -> xr.Dataset:
    """Label the first found sources, with the noise that selected them in each detector.

    Parameters
    ----------
    campaign
        The settings of the search.
    shards
        The found sources of each shard, in order.
    detectors
        The names of the sites.
    size
        The number of sources to keep.
    """
    parts = [unpack(shard) for shard in shards]
    columns = {name: np.concatenate([part[name] for part in parts])[:size] for name in parts[0]}
    noise = {
        name: np.column_stack([columns.pop(f"{name} {index}") for index in range(len(detectors))])
        for name in _NOISE_PARTS
    }
    truth = labelled(columns, "event").merge(labelled(noise, "event", "detector"))
    truth["noise_seed"] = ((), campaign.noise_seed, column_attrs("noise_seed"))
    return truth.assign_coords(event=np.arange(size), detector=list(detectors))
