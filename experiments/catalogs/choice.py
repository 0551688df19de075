"""Which of the given events a study uses, and why each of the others is left out."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from math import isnan, nan

import numpy as np

from experiments.catalogs.event_table import EventTable
from experiments.catalogs.names import identity, time_in
from experiments.catalogs.selection import InjectionScope, Rule
from experiments.errors import InputError, setting

_EXCLUDED = "excluded"
#: The reason for an event that the injections of a release do not cover.
OUTSIDE_RUNS = "outside the injections' observing runs"
_MOST_NAMED = 200


@dataclass(frozen=True)
class Candidate:
    """An event of the files, and what is known of it.

    Attributes
    ----------
    name, time, far, snr
        Its name, GPS time and statistics, with NaN for what is unknown.
    unread
        Whether its file has a time or statistics that have not been read yet.
    row
        Its row, if the event table has given it its name.
    reason
        Why it is left out, or None if it is used.
    """

    name: str
    time: float = nan
    far: float = nan
    snr: float = nan
    unread: bool = False
    row: str | None = None
    reason: str | None = None

    def is_among(self, names: Sequence[str]) -> bool:
        """Whether any of the names, short or long, is this event's."""
        return not {identity(self.name), self.row}.isdisjoint(map(identity, names))


@dataclass(frozen=True)
class Chosen:
    """The outcome of choosing events.

    Attributes
    ----------
    events
        Each candidate, with its verdict.
    left_out
        The reason for each event that is not fitted, by its name.
    """

    events: list[Candidate]
    left_out: dict[str, str]


@dataclass(frozen=True)
class EventChoice:
    """All that decides which events are used.

    Attributes
    ----------
    rule, scope
        The cut of the injections, and what they cover.
    listed
        The only events to consider, if there is such a list.
    include, exclude
        Events to keep or drop, whatever the list and the rule say.
    has_statistic
        Whether a file of events has a column of the statistic that the rule cuts on.
    early_min_snr
        An SNR that the events of runs without injected FARs must exceed, whatever their own FAR.
    """

    rule: Rule = field(default_factory=Rule)
    scope: InjectionScope = field(default_factory=InjectionScope)
    listed: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    has_statistic: bool = False
    early_min_snr: float | None = None

    def apply(
        self, candidates: Sequence[Candidate], table: EventTable | None, complete: bool = True
    ) -> Chosen:
        """Decide on each event.

        Parameters
        ----------
        candidates
            The events of the files. One that is `unread` is left out only for a reason that
            reading it could not change.
        table
            Names for unnamed events, and times and statistics that replace the events' own.
        complete
            False if the files may hold more events, so that no name can be called unknown yet.

        Raises
        ------
        InputError
            If a name matches no event, a selected event has no samples, the rule cannot judge
            an event, or no event remains.
        """
        events = [self._described(event, table) for event in candidates]
        if complete:
            self._check_names(events, table)
        events = [replace(event, reason=self._reason(event, table)) for event in events]
        left_out = {event.name: event.reason for event in events if event.reason}
        self._check_scope(events)
        if complete:
            left_out |= self._absent(events, table)
            self._check_judged(events, table)
            self._check_early_snrs(events)
            if all(event.reason for event in events):
                reasons = ", ".join(sorted(set(left_out.values())))
                raise InputError(f"no event passes the selection ({reasons})")
        return Chosen(events, left_out)

    def is_selected_by_snr(self, event: Candidate) -> bool:
        """Tell whether an event has no FAR, and passes the cut on the SNR that stands for one."""
        if self.rule.max_far is None or self.rule.min_snr is None or not isnan(event.far):
            return False
        return self.scope.cuts_on_snr(event.time) and event.snr > self.rule.min_snr

    def _described(self, event: Candidate, table: EventTable | None) -> Candidate:
        """The event with what the table, or failing all else its name, says of it."""
        name = table.find(event.name) if table else None
        if table and event.name.isdecimal():
            if name is None:
                raise InputError(
                    f"{table.path} lacks event {event.name}. The events have no names, so it "
                    "needs a row column, from 0, with a line for each"
                )
            event = replace(event, name=name, row=event.name)
        # An excluded event's lines may be the very ones that cannot be used.
        if table and name and not event.is_among(self.exclude):
            event = self._with_values(event, table, name)
        if isnan(event.time) and not event.unread:
            event = replace(event, time=time_in(event.name))
        return event

    def _with_values(self, event: Candidate, table: EventTable, name: str) -> Candidate:
        values = {"time": table.time(name)}
        for statistic, limit in (("far", self.rule.max_far), ("snr", self.rule.min_snr)):
            if limit is not None and not event.is_among(self.include):
                values[statistic] = table.statistic(name, statistic)
                continue
            # A statistic that is unusable stops only the studies that need it.
            with suppress(InputError):
                values[statistic] = table.statistic(name, statistic)
        time, far, snr = (
            getattr(event, key) if isnan(values.get(key, nan)) else values[key]
            for key in ("time", "far", "snr")
        )
        return replace(event, time=time, far=far, snr=snr)

    def _statistic(self, event: Candidate) -> str | None:
        """The statistic that the rule judges an event by: the one that cuts injections then."""
        if self.rule.max_far is not None:
            if event.far >= 0:
                return "far"
            if event.unread or not self.scope.cuts_on_snr(event.time):
                return None
        return "snr" if self.rule.min_snr is not None and event.snr >= 0 else None

    def _reason(self, event: Candidate, table: EventTable | None) -> str | None:
        if event.is_among(self.exclude):
            return _EXCLUDED
        if event.is_among(self.include):
            return None
        if self.listed and not event.is_among(self.listed):
            return "not on the preset's list"
        if self.scope.release and self.scope.excludes(event.time):
            return OUTSIDE_RUNS
        is_early = self.scope.cuts_on_snr(event.time) and not isnan(event.time)
        if self.early_min_snr and is_early and event.snr <= self.early_min_snr:
            return f"SNR not above {self.early_min_snr:g}, at which its run's injections are cut"
        if (statistic := self._statistic(event)) is None:
            return None
        if statistic == "far" and event.far == self.rule.max_far:
            source = table.path if table and table.find(event.row or event.name) else "its file"
            raise InputError(
                f"{source} gives {event.name} a FAR of exactly {event.far:g}, which is rounded and "
                f"could lie on either side of {setting(Rule, 'max_far')}; list it in {_lists()}"
            )
        if self.rule.passes(
            np.array(event.far if statistic == "far" else nan), np.array(event.snr)
        ):
            return None
        if statistic == "far":
            return f"FAR not below {self.rule.max_far:g} a year"
        return f"SNR not above {self.rule.min_snr:g}"

    def _check_names(self, events: list[Candidate], table: EventTable | None) -> None:
        names = [event.name for event in events]
        if table and not any(table.find(event.row or event.name) for event in events):
            raise InputError(f"{table.path} has none of the events, such as {names[0]}")
        names += [*self.listed, *(table.events if table else ())]
        known = {*map(identity, names), *(event.row for event in events)}
        for key, given in (("include", self.include), ("exclude", self.exclude)):
            for name in given:
                if identity(name) not in known:
                    raise InputError(
                        f"{setting(EventChoice, key)} names {name}, which is not among the events; "
                        f"{suggestion(name, names)}"
                    )
        for event in events:
            if event.is_among(self.include) and event.is_among(self.exclude):
                raise InputError(f"{event.name} is in both {_lists('and')}")

    def _check_scope(self, events: list[Candidate]) -> None:
        outside = [e for e in events if not e.reason and self.scope.excludes(e.time)]
        if outside:
            spans = ", ".join(f"{start:.0f} to {end:.0f}" for start, end in self.scope.spans[:8])
            raise InputError(
                f"event {outside[0].name} is at GPS {outside[0].time:.0f}, outside the injections' "
                f"span ({spans}), where they say nothing of the sensitivity. Use injections that "
                f"cover it, or {_excluding([event.name for event in outside])}"
            )

    def _absent(self, events: list[Candidate], table: EventTable | None) -> dict[str, str]:
        """Of events without samples, refuse the selected ones and give reasons for the others."""
        present = {identity(name) for e in events for name in (e.name, e.row) if name}
        unnamed = table is not None and any(event.row for event in events)
        expected = [*self.listed, *self.include]
        if table and not self.listed and (self.rule or unnamed):
            expected += table.events
        missing = []
        left_out = {}
        for name in {identity(name): name for name in expected}.values():
            if identity(name) in present:
                continue
            event = Candidate(name, time_in(name))
            if event.is_among(self.exclude):
                left_out[name] = _EXCLUDED
                continue
            if table and (own := name if name in table.events else table.find(name)):
                event = self._with_values(event, table, own)
            if self._is_selected(event, table):
                missing.append(identity(name))
            elif unnamed:
                left_out[name] = "in the event table, but not in the file of events"
        if missing:
            raise InputError(
                f"{len(missing)} selected events are not in the files of events. Add their "
                f"files or, if they are no part of the population, {_excluding(sorted(missing))}"
            )
        return left_out

    def _is_selected(self, event: Candidate, table: EventTable | None) -> bool:
        if event.is_among(self.include):
            return True
        if self.scope.excludes(event.time) or self._reason(event, table):
            return False
        return bool(self.listed or self._statistic(event))

    def _check_early_snrs(self, events: list[Candidate]) -> None:
        if self.early_min_snr is None:
            return
        unjudged = [
            event.name
            for event in events
            if not (event.reason or event.unread or event.is_among(self.include))
            and self.scope.cuts_on_snr(event.time)
            and not event.snr > self.early_min_snr
        ]
        if unjudged:
            raise InputError(
                f"{setting(Rule, 'min_snr')}={self.early_min_snr:g} cuts the injections of O1 and "
                f"O2, so their events must be cut alike. Give {', '.join(unjudged[:_MOST_NAMED])} "
                f"a time and an SNR in {setting(EventTable, 'path')}, or list them in {_lists()}"
            )

    def _check_judged(self, events: list[Candidate], table: EventTable | None) -> None:
        """Events are taken to pass only if there is nothing at all to judge them by."""
        unread = any(event.unread for event in events)
        has_values = table is not None or self.has_statistic or any(map(self._statistic, events))
        cuts = bool(self.rule) and has_values
        if self.include and not (self.listed or cuts or (self.rule and unread)):
            raise InputError(
                f"{setting(EventChoice, 'include')} keeps events that a selection would drop, but "
                "nothing selects these events; remove it. To use only some events, list them in "
                f"{setting(EventChoice, 'listed')}"
            )
        unjudged = [
            event.name
            for event in events
            if not (event.reason or event.unread or event.is_among(self.include))
            and self._statistic(event) is None
        ]
        if self.rule.max_far is not None and not any(e.unread or e.far >= 0 for e in events):
            # Only a time can show that the injections of an event's run all lack a FAR.
            by_snr = [event for event in events if self._statistic(event)]
            unjudged += [e.name for e in by_snr if isnan(e.time) or not self.scope.release]
        if cuts and unjudged:
            statistic = "SNR" if self.rule.max_far is None else "FAR"
            places = f"{table.path} or their files" if table else "their files"
            raise InputError(
                f"the injections are cut on their {statistic}, but these events have none in "
                f"{places}: {', '.join(unjudged[:_MOST_NAMED])}. Give each one value, or list "
                f"them in {_lists()}"
            )


def _lists(conjunction: str = "or") -> str:
    return f"{setting(EventChoice, 'include')} {conjunction} {setting(EventChoice, 'exclude')}"


def _excluding(names: Sequence[str]) -> str:
    return f"'{setting(EventChoice, 'exclude')}=[{','.join(names[:_MOST_NAMED])}]'"


def suggestion(name: str, known: Sequence[str]) -> str:
    """Advice for a name that is none of the `known` events."""
    spellings = {each.upper(): each for each in known}
    near = [each for upper, each in spellings.items() if upper.startswith(name.upper())]
    near = near or [spellings[each] for each in get_close_matches(name.upper(), spellings, 2, 0.7)]
    if near:
        return f"did you mean {' or '.join(near[:3])}?"
    if all(each.isdecimal() for each in known):
        table = setting(EventTable, "path")
        return f"they have no names, unless {table} has the columns row and name"
    return f"they have names such as {known[0]}"
