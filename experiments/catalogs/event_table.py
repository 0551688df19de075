"""The times and statistics of events, from a CSV table such as the GWOSC's event list."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from experiments.errors import InputError

#: What a column of GPS times may be called, in order of preference.
TIME_NAMES = ("geocent_time", "gps", "gps_time", "time_geocenter")

_NAMES = ("name", "commonname", "event", "event_name")
_SEPARATORS = ",;\t| "
_MOST_TITLE_LINES = 200
# Versions of one event differ by far less.
_SAME_EVENT_SECONDS = 10.0


def read_event_table(path: Path, events: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """Each event's name and GPS time. Unnamed events are found by the `row` column."""
    entries = _by_event(path, events, TIME_NAMES, _gps)
    for event, own in zip(events, entries, strict=True):
        if np.ptp(found := [time for time, _ in own]) > _SAME_EVENT_SECONDS:
            raise InputError(f"{path} gives event {event} the times {min(found)} and {max(found)}")
    times, names = zip(*(own[0] for own in entries), strict=True)
    usable = not _named(events) and all(names) and len(set(names)) == len(names)
    return list(names if usable else events), np.array(times)


def read_event_column(path: Path, events: Sequence[str], names: Sequence[str]) -> np.ndarray:
    """Each event's number in the first column with one of the names."""
    entries = _by_event(path, events, names, _number)
    for event, own in zip(events, entries, strict=True):
        if np.ptp(found := [value for value, _ in own]):
            raise InputError(
                f"{path} gives event {event} the {names[0]} {min(found):g} and {max(found):g}; "
                "keep one of its rows"
            )
    return np.array([own[0][0] for own in entries])


def _named(events: Sequence[str]) -> bool:
    return list(events) != [str(row) for row in range(len(events))]


def _by_event(
    path: Path, events: Sequence[str], columns: Sequence[str], parse: Callable[[str, str], float]
) -> list[list[tuple[float, str]]]:
    """The value and the name in each of each event's rows."""
    named = _named(events)
    wanted, entries = {event.lower() for event in events}, defaultdict(list)
    for number, key, name, text in _entries(path, _NAMES if named else ("row", *_NAMES), columns):
        if (key := re.sub(r"[.,]0+$", "", key.lower())) in wanted:
            entries[key].append((parse(text, f"{path}, line {number}"), name))
    if missing := [event for event in events if event.lower() not in entries]:
        advice = "" if named else ". The events have no names, so it needs a row column, from 0"
        raise InputError(
            f"{path} lacks {len(missing)} of the {len(events)} events, such as {missing[0]}{advice}"
        )
    return [entries[event.lower()] for event in events]


def _entries(
    path: Path, key_names: Sequence[str], columns: Sequence[str]
) -> Iterator[tuple[int, str, str, str]]:
    """The line number, key, name and value of each row below the header."""
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    for (start, line), separator in product(enumerate(lines[:_MOST_TITLE_LINES]), _SEPARATORS):
        fields = next(_rows([line.lstrip("# ")], separator), [])
        header = [re.sub(r"[\s-]+", "_", field.lower()) for field in fields]
        key, name, value = (
            next((name for name in names if name in header), "")
            for names in (key_names, _NAMES, columns)
        )
        if not (key and value):
            continue
        if header.count(key) > 1 or header.count(value) > 1:
            raise InputError(f"{path} has two columns named {key} or {value}; remove one")
        for number, row in enumerate(_rows(lines[start + 1 :], separator), start + 2):
            if any(row[len(header) :]):
                raise InputError(f"{path}, line {number}: more values than {len(header)} columns")
            cells = defaultdict(str, zip(header, row, strict=False))
            yield number, cells[key], name and cells[name], cells[value]
        return
    raise InputError(
        f"{path} has no header in UTF-8 text with one of the columns {', '.join(columns)}, "
        f"and one that identifies the events ({', '.join(key_names)})"
    )


def _rows(lines: Sequence[str], separator: str) -> Iterator[list[str]]:
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            yield [field.strip() for field in row]
    except csv.Error as error:
        raise InputError(f"data.event_table is not a CSV table: {error}") from error


def _number(text: str, where: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"{where}: {text!r} is not a number") from None


def _gps(text: str, where: str) -> float:
    """Whole seconds have nine or ten digits, so separators in them are never ambiguous."""
    text = re.sub(r"^(\d)\D(\d{3})\D(\d{3})\D(\d{3})", r"\1\2\3\4", text).replace(",", ".")
    try:
        time = float(text)
    except ValueError:
        time = np.nan
    if not np.isfinite(time):
        raise InputError(f"{where}: the GPS time is {text!r}, which is not a number")
    # A spreadsheet's 1.12626E+09 is good to three hours only, and 1.13E+09 to months.
    if re.fullmatch(r"\d\.?\d{0,7}e\+?\d+", text, re.IGNORECASE):
        raise InputError(f"{where}: the GPS time {text} has been rounded; save it in full")
    return time
