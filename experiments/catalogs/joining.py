"""One catalog from the samples of single events, and the checks on a whole catalog."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import xarray as xr

from experiments.catalogs.schema import RECORDS, event_catalog
from experiments.catalogs.source_parameters import EFFECTIVE_SPINS, SPINS, Column
from experiments.errors import InputError
from experiments.labels import labelled

# A copy of an event's samples in float32, or as text with six digits, agrees this well.
_COPY_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Event:
    """One event's `name`, the `columns` of its samples, and its `records`."""

    name: str
    columns: dict[str, np.ndarray]
    records: dict[str, object]


def require_measured(catalog: xr.Dataset, events: list[int] | slice = slice(None)) -> None:
    """Refuse a catalog of `read_events` if a spin of one of the `events` was not measured."""
    starts = np.cumsum(catalog["sample_count"].values) - catalog["sample_count"].values
    for name in (*SPINS, *EFFECTIVE_SPINS):
        if name in catalog and (fixed := np.isnan(catalog[name].values[starts[events]])).any():
            raise fixed_spins_error(catalog["event"].values[events][fixed.argmax()])


def fixed_spins_error(event: str) -> InputError:
    """Make the error for an event whose spins were not measured."""
    return InputError(
        f"the spins of event {event} were fixed or aligned with the orbit, not measured. "
        "Fit a model without spins, or use an analysis in which they were free"
    )


def refuse_copies(catalog: xr.Dataset) -> None:
    """Refuse two events with the same samples, in any order: one would be counted twice."""
    counts = catalog["sample_count"].values
    starts = np.cumsum(counts) - counts
    columns = {str(k): v.values for k, v in catalog.items() if v.dims == ("sample",)}
    sums = np.add.reduceat(columns.get("mass_1", columns["prior"]), starts)
    close = partial(np.allclose, rtol=_COPY_TOLERANCE, atol=0)

    def samples(event: int) -> np.ndarray:
        rows = slice(starts[event], starts[event] + counts[event])
        return np.sort([column[rows] for column in columns.values()])

    names = catalog["event"].values
    for first, second in pairwise(np.argsort(sums)):
        if counts[first] != counts[second] or not close(sums[first], sums[second]):
            continue
        # A mock's exact measurements can agree by design.
        if np.ptp(own := samples(first), axis=1).any() and close(own, samples(second)):
            raise InputError(
                f"events {names[first]} and {names[second]} have the same samples, so one event "
                "would be counted twice; remove one"
            )


def catalog_of(
    events: Sequence[Event], max_samples: int | None = None, declared: Iterable[Column] = ()
) -> xr.Dataset:
    """Put events end to end, as an `event_catalog` with their records.

    Parameters
    ----------
    events
        The events.
    max_samples
        An event with more samples is thinned at random to so many.
    declared
        The declarations of any source parameters that are not built in.
    """
    if not events:
        raise InputError("there are no events")
    weighted = any("weight" in event.columns for event in events)
    parts: list[dict[str, np.ndarray]] = []
    for event in events:
        size = event.columns["prior"].size
        own = ({"weight": np.ones(size)} if weighted else {}) | event.columns
        if parts and own.keys() != parts[0].keys():
            raise InputError(f"event {event.name} has other spin columns than {events[0].name}")
        if max_samples and size > max_samples:
            rows = np.sort(np.random.default_rng(0).choice(size, max_samples, replace=False))
            own = {name: column[rows] for name, column in own.items()}
        parts.append(own)
    catalog = event_catalog(
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]},
        [part["prior"].size for part in parts],
        [event.name for event in events],
        declared,
    )
    records = {name: ("event", np.array([e.records[name] for e in events])) for name in RECORDS}
    return catalog.assign(labelled(RECORDS, records))


def join_catalogs(catalogs: Sequence[xr.Dataset], keep: Sequence[bool]) -> xr.Dataset:
    """Several catalogs as one. `keep` has a mark for each of their events, end to end."""
    events = []
    marks = iter(keep)
    for catalog in catalogs:
        if not (kept := [index for index in range(catalog.sizes["event"]) if next(marks)]):
            continue
        catalog = catalog.compute()
        ends = np.cumsum(counts := catalog["sample_count"].values)
        columns = {str(k): v.values for k, v in catalog.items() if v.dims == ("sample",)}
        names = catalog["event"].values
        records = {key: catalog[key].values for key in RECORDS}
        for index in kept:
            rows = slice(ends[index] - counts[index], ends[index])
            own = {name: column[rows] for name, column in columns.items()}
            events.append(Event(names[index], own, {k: v[index] for k, v in records.items()}))
        require_measured(catalog, kept)
    joined = catalog_of(events)
    # The columns have been checked against their declarations, whose labels they keep.
    for name in joined.keys() & catalogs[0].keys():
        joined[name].attrs = catalogs[0][name].attrs
    refuse_copies(joined)
    # A plain table names no cosmology, and then neither can the whole.
    cosmologies = {catalog.attrs.get("cosmology") for catalog in catalogs}
    if len(cosmologies) == 1 and None not in cosmologies:
        joined.attrs["cosmology"] = cosmologies.pop()
    return joined
