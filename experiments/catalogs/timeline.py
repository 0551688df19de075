"""One timeline for events and injections, without the breaks between observing runs."""

from dataclasses import dataclass, replace

import numpy as np

from experiments.catalogs.names import PERIODS, within
from experiments.errors import InputError

DAY_SECONDS = 86400.0

#: A timeline needs more distinct times than this.
FEWEST_TIMES = 50

# A gap is compared with this many spacings on either side of it.
_NEIGHBOURS = 50
# In median spacings: chance all but never leaves a gap as long as the first, and seldom leaves
# an event as far beyond the end of a run as the second.
_BREAK_SPACINGS = 50.0
_SLACK_SPACINGS = 8.0


@dataclass(frozen=True)
class Timeline:
    """Observing runs, laid end to end.

    Attributes
    ----------
    starts, ends
        The GPS range of each run.
    slack
        How far before and after each run an event may lie, shaped (2, run).
    spacing
        The median time between injections, which is also the gap left between two runs.
    """

    starts: np.ndarray
    ends: np.ndarray
    slack: np.ndarray
    spacing: float

    @classmethod
    def of(cls, injection_times: np.ndarray, break_days: float) -> "Timeline":
        """Find the breaks: gaps over `break_days` that are far too long to be chance."""
        times = np.unique(injection_times)
        if times.size <= FEWEST_TIMES:
            raise InputError(
                f"the injections have only {times.size} distinct times, too few to form a timeline"
            )
        gaps = np.diff(times)

        def spacing_near(gap: int | np.integer, side: int) -> float:
            rows = np.arange(gap + side, gap + side * (_NEIGHBOURS + 1), side)
            rows = rows[(rows >= 0) & (rows < gaps.size)]
            return float(np.median(gaps[rows])) if rows.size else 0.0

        breaks = [
            gap
            for gap in np.flatnonzero(gaps > break_days * DAY_SECONDS)
            if gaps[gap] > _BREAK_SPACINGS * max(spacing_near(gap, -1), spacing_near(gap, 1))
        ]
        before = np.array([-1, *breaks])
        after = np.array([*breaks, gaps.size])
        near = [[spacing_near(gap, 1) for gap in before], [spacing_near(gap, -1) for gap in after]]
        slack = _SLACK_SPACINGS * np.array(near)
        return cls(times[before + 1], times[after], slack, float(np.median(gaps)))

    def reaching(self, event_times: np.ndarray) -> "Timeline":
        """This timeline, lengthened to each event in an observing run that has injections.

        Injections need not fill their run: those of O1 start 4.3 days after GW150914.
        """
        starts = self.starts.copy()
        ends = self.ends.copy()
        beyond = event_times[~self.covers(event_times)]
        for span in PERIODS.values():
            runs = np.flatnonzero((self.starts <= span[1]) & (self.ends >= span[0]))
            for time in beyond[within(beyond, span)] if runs.size else ():
                run = runs[np.maximum(self.starts[runs] - time, time - self.ends[runs]).argmin()]
                starts[run] = min(starts[run], time)
                ends[run] = max(ends[run], time)
        return replace(self, starts=starts, ends=ends)

    @property
    def _offsets(self) -> np.ndarray:
        lengths = self.ends - self.starts + self.spacing
        return np.cumsum(lengths) - lengths

    @property
    def length(self) -> float:
        """In seconds."""
        return float(self._offsets[-1] + self.ends[-1] - self.starts[-1])

    def _runs(self, times: np.ndarray) -> np.ndarray:
        return np.searchsorted((self.ends[:-1] + self.starts[1:]) / 2, times)

    def covers(self, times: np.ndarray) -> np.ndarray:
        """Which GPS times lie in a run."""
        runs = self._runs(times)
        first = self.starts - self.slack[0]
        last = self.ends + self.slack[1]
        return (times >= first[runs]) & (times <= last[runs])

    def segments(self, times: np.ndarray, count: int) -> np.ndarray:
        """For each GPS time, which of `count` equal segments holds it."""
        runs = self._runs(times)
        within = times.clip(self.starts[runs], self.ends[runs]) - self.starts[runs]
        positions = (self._offsets[runs] + within) / self.length
        return np.minimum((positions * count).astype(np.int32), count - 1)

    def edges(self, count: int) -> np.ndarray:
        """The GPS times that bound `count` equal segments."""
        positions = np.linspace(0, self.length, count + 1)
        runs = np.searchsorted(self._offsets, positions, side="right") - 1
        return self.starts[runs] + positions - self._offsets[runs]
