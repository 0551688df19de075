"""The times and statistics of events, from a CSV table such as the GWOSC's event list."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from experiments.catalogs.file_tables import STATISTIC_NAMES, TIME_NAMES
from experiments.catalogs.files import naming, opened
from experiments.catalogs.names import identity
from experiments.catalogs.text import EVENT_NAMES, TextTable, number_of
from experiments.errors import InputError

_NAMES = ("name", "commonname", *EVENT_NAMES)
_CATALOGS = ("catalog", "catalog.shortname")
_VALUES = (*TIME_NAMES, *STATISTIC_NAMES["far"], "ifar", *STATISTIC_NAMES["snr"])
# Versions of one event differ by far less.
_SAME_EVENT_SECONDS = 10.0


def _is_header(header: list[str]) -> bool:
    names = set(header)
    if names.isdisjoint(_NAMES):
        return "row" in names and not names.isdisjoint(_VALUES)
    return not names.isdisjoint(("row", *_VALUES))


class EventTable:
    """A table of events, with one or more lines for each.

    Each method takes an event as `find` gives it: by the table's own name for it or, without one,
    by its `row`.
    """

    def __init__(self, path: Path) -> None:
        with opened(path) as file:
            table = None if file else TextTable.read(path, _is_header)
            if table is None:
                raise InputError(
                    "it has no header in UTF-8 text with a column that identifies the events "
                    f"(name or row) and one of {', '.join(_VALUES)}"
                )
            self.path = path
            self._table = table
            self._lines: dict[str, list[int]] = defaultdict(list)
            self._names: dict[str, str] = {}
            #: The event that each value of the `row` column stands for.
            self.rows: dict[str, str] = {}
            for line, cells in enumerate(
                zip(self._cells(_NAMES), self._cells(["row"]), strict=True)
            ):
                self._add(line, cells[0], re.sub(r"[.,]0+$", "", cells[1]))

    def _add(self, line: int, name: str, row: str) -> None:
        if not (name := name or row):
            return
        name = self._names.setdefault(identity(name), name)
        self._lines[name].append(line)
        if row and self.rows.setdefault(row, name) != name:
            raise InputError(f"row {row} is called both {self.rows[row]} and {name}")

    def _cells(self, names: Sequence[str]) -> Sequence[str]:
        name = next((name for name in names if name in self._table.columns), None)
        return self._table.cells(name) if name else [""] * len(self._table.lines)

    @property
    def events(self) -> list[str]:
        """Every event of the table."""
        return list(self._lines)

    def find(self, event: str) -> str | None:
        """What the table calls an event of the files. One without a name goes by its row."""
        if event.isdecimal() and self.rows:
            return self.rows.get(event)
        return self._names.get(identity(event))

    def _values(
        self, rows: Sequence[int], names: Sequence[str], parse: Callable[[str, str], float]
    ) -> dict[int, float]:
        with naming(self.path):
            cells = self._cells(names)
            lines = self._table.lines
            return {row: parse(cells[row], f"line {lines[row]}") for row in rows if cells[row]}

    def time(self, event: str) -> float:
        """An event's GPS time; NaN if it has none."""
        times = list(self._values(self._lines[event], TIME_NAMES, _gps).values()) or [np.nan]
        if np.ptp(times) > _SAME_EVENT_SECONDS:
            raise InputError(
                f"{self.path} gives event {event} the times {min(times)} and {max(times)}"
            )
        return times[0]

    def statistic(self, event: str, statistic: str) -> float:
        """Its `snr` or `far` in the latest version that gives one; NaN if none does.

        The GWOSC also lists the IAS's searches, which the LVK's injections were not run through.
        """
        catalogs = self._cells(_CATALOGS)
        rows = [row for row in self._lines[event] if not catalogs[row].startswith("IAS")]
        values = self._values(rows, STATISTIC_NAMES[statistic], number_of)
        if statistic == "far" and not values:
            inverses = self._values(rows, ["ifar"], number_of)
            values = {row: 1 / value if value else np.inf for row, value in inverses.items()}
        if versions := self._values(list(values), ["version"], number_of):
            values = {
                row: values[row] for row, n in versions.items() if n == max(versions.values())
            }
        found = np.unique(list(values.values()) or [np.nan])
        if found.size > 1:
            raise InputError(
                f"{self.path} gives event {event} the {statistic} {found[0]:g} and "
                f"{found[-1]:g}; keep one of its rows"
            )
        return float(found[0])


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
