"""Catalogs made by resampling the observing time, as in arXiv:2603.00239."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from experiments.catalogs.timeline import DAY_SECONDS, Timeline
from experiments.errors import InputError, require_at_least, require_at_most
from experiments.labels import Glossary, labelled
from experiments.population.estimate import CatalogSize, Multiplicities
from experiments.seeding import stream

METHODS = ("bootstrap", "jackknife")

_MOST_SEGMENTS = 5000
_GLOSSARY: Glossary = {
    "event_time": ("GPS time of the event", "s"),
    "event_segment": "segment that holds the event",
    "time_note": "what the injections' file says of their times",
    "occupied_segments": "segments that hold an event",
    "injection_segment": "segment that holds the found injection",
    "listed_injections": "injections in the segment that the file lists, found or missed",
    "segment_start": ("GPS time at which the segment starts", "s"),
    "segment_end": ("GPS time at which the segment ends", "s"),
    "run_start": ("GPS time at which the timeline resumes after a break", "s"),
    "run_end": ("GPS time at which a break starts", "s"),
    "timeline_length": ("length of the timeline without its breaks", "yr"),
}


@dataclass(frozen=True)
class Segmentation:
    """How the timeline is cut.

    Attributes
    ----------
    segments
        The number of equally long segments.
    break_days
        A longer gap between injections is a break in the observation, and is left out.
    """

    segments: int
    break_days: float

    def __post_init__(self) -> None:
        require_at_least(Segmentation, self, segments=2, break_days=0)
        require_at_most(Segmentation, self, segments=_MOST_SEGMENTS)


def segment_catalog(
    settings: Segmentation,
    event_times: xr.DataArray,
    found: np.ndarray,
    missed: np.ndarray,
    note: str = "",
) -> xr.Dataset:
    """Cut the observing time into equal segments, and place events and injections in them.

    Parameters
    ----------
    settings
        How to cut it.
    event_times
        The GPS time of each event, along `event`.
    found, missed
        The GPS times of the found injections, and of the missed ones that are listed.
    note
        What the injections' file says of their times.

    Returns
    -------
    xarray.Dataset
        The timeline, and the segment of each event and each found injection.

    Raises
    ------
    InputError
        If an event lies outside the injections' span.
    """
    count = settings.segments
    times = event_times.values
    timeline = Timeline.of(np.concatenate([found, missed]), settings.break_days).reaching(times)
    if (outside := np.flatnonzero(~timeline.covers(times))).size:
        runs = zip(timeline.starts[:8], timeline.ends, strict=False)
        raise InputError(
            f"event {event_times['event'].values[outside[0]]} is at GPS {times[outside[0]]:.0f}, "
            f"outside the injections' span ({', '.join(f'{a:.0f} to {b:.0f}' for a, b in runs)}); "
            f"so are {outside.size - 1} others. Correct the times, remove such events, or use "
            "injections that cover them"
        )
    found_segments = timeline.segments(found, count)
    edges = timeline.edges(count)
    event_segments = timeline.segments(times, count)
    listed = np.append(found_segments, timeline.segments(missed, count))
    variables = {
        "event_time": ("event", times),
        "event_segment": ("event", event_segments),
        "time_note": note,
        "occupied_segments": np.unique(event_segments).size,
        "injection_segment": ("injection", found_segments),
        "listed_injections": ("segment", np.bincount(listed, minlength=count)),
        "segment_start": ("segment", edges[:-1]),
        "segment_end": ("segment", edges[1:]),
        "run_start": ("run", timeline.starts),
        "run_end": ("run", timeline.ends),
        "timeline_length": ((), timeline.length / DAY_SECONDS / 365.25),
    }
    events = event_times["event"].values
    return labelled(_GLOSSARY, variables, event=events, segment=np.arange(count))


@dataclass(frozen=True)
class Realization:
    """One resampled catalog.

    Attributes
    ----------
    method
        "bootstrap" or "jackknife", or "pilot" for one of a pilot run's own bootstraps.
    index
        Its number. For a jackknife, this is the segment that it leaves out.
    seed
        The seed of the study.
    """

    method: str
    index: int
    seed: int = 0

    def segment_multiplicities(self, count: int) -> np.ndarray:
        """Draw how often the catalog holds each of `count` segments."""
        if self.method == "jackknife":
            return (np.arange(count) != self.index).astype(int)
        drawn = stream(self.seed, self.method, self.index).integers(count, size=count)
        return np.bincount(drawn, minlength=count)

    def multiplicities(self, segments: xr.Dataset, size: CatalogSize) -> Multiplicities:
        """Find how often the catalog holds each event and each segment's injections.

        Parameters
        ----------
        segments
            The timeline, from `segment_catalog`.
        size
            The counts of the original catalog.
        """
        count = segments.sizes["segment"]
        copies = self.segment_multiplicities(count)
        if self.method == "jackknife":
            # Dropping the segment already shrinks the injections' sum, so their ratio must stay.
            share = (count - 1) / count
            total = share * size.total_generated
            years = share * size.analysis_time
        else:
            # The quiet injections, which no file lists, keep their number.
            total = size.total_generated + (copies - 1) @ segments["listed_injections"].values
            years = size.analysis_time
        size = replace(size, total_generated=float(total), analysis_time=years)
        return Multiplicities(copies[segments["event_segment"].values], copies, size)
