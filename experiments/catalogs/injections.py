"""Injections from the LVK's sensitivity releases, or from plain tables."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np
import xarray as xr

from experiments.catalogs.file_tables import STATISTIC_NAMES, TIME_NAMES, FileTable, member, text_of
from experiments.catalogs.files import opened
from experiments.catalogs.names import PERIODS, RUNS, within
from experiments.catalogs.options import InjectionOptions
from experiments.catalogs.plain import (
    PRIOR_NAMES,
    plain_columns,
    plain_names,
    require_built_in,
    weight_column,
)
from experiments.catalogs.release_injections import DENSITY_NAMES, RELEASE_NAMES, release_columns
from experiments.catalogs.schema import DETECTION, injection_set
from experiments.catalogs.selection import InjectionScope, Rule
from experiments.catalogs.source_parameters import Column
from experiments.catalogs.timeline import FEWEST_TIMES, Timeline
from experiments.catalogs.variables import in_variables
from experiments.errors import InputError, setting
from experiments.labels import labelled
from experiments.limits import BREAK_DAYS

YEAR_SECONDS = 365.25 * 86400

_SEMIANALYTIC_SNR = "semianalytic_observed_phase_maximized_snr_net"
_FOUND_NAMES = ("found", "detected")
_IN_SECONDS = ("analysis_time_s", "total_analysis_time")
#: What gwax calls the two scalars. A column of many values under such a name is something else.
_SHORT_NAMES = {"total_generated": "total", "analysis_time": "time"}
# Earlier times, before LIGO's first science run, are placeholders or count from another zero.
_EARLIEST_GPS = 7e8


class InjectionFile:
    """Every row of an open file, found or not."""

    def __init__(self, file_table: FileTable, options: InjectionOptions, note: str) -> None:
        self._file_table = file_table
        self._options = options
        self.note = note
        self._official = not file_table.first(PRIOR_NAMES) and bool(file_table.first(DENSITY_NAMES))

    @cached_property
    def _size(self) -> int:
        # Of a compound dataset this reads one field, so callers first preload what they need.
        return self._file_table.numbers(*self._sizing).size

    @property
    def _sizing(self) -> tuple[str, ...]:
        return ("mass1_source",) if self._official else PRIOR_NAMES

    def _preload(self, *names: str) -> None:
        """Read, in one pass, these columns and all that decide which rows are found."""
        searches = [key for key in self._file_table.columns if re.search("^i?far(_|$)|_far$", key)]
        snrs = *STATISTIC_NAMES["snr"], _SEMIANALYTIC_SNR, "optimal_snr_net", "name"
        self._file_table.preload([*names, *self._sizing, *_FOUND_NAMES, *searches, *snrs])

    def _column(self, *names: str) -> np.ndarray:
        if (values := self._file_table.numbers(*names)).shape != (self._size,):
            raise InputError(f"{names[0]} has shape {values.shape}, but each injection needs one")
        return values

    @cached_property
    def _run_names(self) -> np.ndarray:
        named = self._official and "name" in self._file_table.columns
        return np.char.lower(self._file_table.words("name")) if named else np.full(self._size, "")

    def runs(self) -> tuple[str, ...]:
        """The observing runs that a release covers; none for a plain table."""
        if not self._official:
            return ()
        self._file_table.preload([*self._sizing, "name", _SEMIANALYTIC_SNR, *TIME_NAMES])
        words = {
            name.partition("_")[0] for name in self._file_table.columns if name.endswith("_far")
        }
        words |= set(np.unique(self._run_names))
        if (
            self._file_table.first([_SEMIANALYTIC_SNR])
            and (self._column(_SEMIANALYTIC_SNR) > 0).any()
        ):
            words |= {"o1", "o2"}
        runs = [run for run in RUNS if run.lower() in words]
        # A release of one run does not name it.
        if not runs and (times := self._file_table.times()) is not None:
            runs += [run for run in ("O3", "O4a", "O4b") if within(times, RUNS[run]).mean() > 0.01]
        return tuple(runs)

    def scope(self) -> InjectionScope:
        """When the injections were made and on what they are cut, as far as the file tells."""
        if self._official:
            runs = self.runs()
            spans = tuple(self._o3_span() if run == "O3" else RUNS[run] for run in runs)
            semianalytic = not {"O1", "O2"}.isdisjoint(runs)
            return InjectionScope(spans, True, RUNS["O2"][1] if semianalytic else None)
        self._preload(*TIME_NAMES)
        rule = self._options.rule
        snr_until = None
        # This refuses a rule that the injections cannot follow, before any event is judged by it.
        if rule and self.found.any() and rule.max_far is not None:
            far = self.statistic("far")
            snr_until = np.inf if far is None or np.isnan(far).any() else None
        return InjectionScope(self._plain_spans(), False, snr_until)

    def _o3_span(self) -> tuple[int, int]:
        """All of O3, unless the times fill most of one half and none lies in the other."""
        times = self._file_table.numbers_or_nan(*TIME_NAMES)
        halves = [PERIODS["O3a"], PERIODS["O3b"]]
        for half, other in (halves, halves[::-1]):
            own = times[within(times, half)]
            if own.size and np.ptp(own) > np.ptp(half) / 2 and not within(times, other).any():
                return half
        return RUNS["O3"]

    def _plain_spans(self) -> tuple[tuple[float, float], ...]:
        """The observing runs that hold a found injection, and the ranges that the others fill."""
        times = self._file_table.numbers_or_nan(*TIME_NAMES)
        if not times.ndim or times.shape != self.found.shape:
            return ()
        times = np.unique(times[self.found])
        if not (np.isfinite(times) & (times > _EARLIEST_GPS)).all():
            return ()
        spans: list[tuple[float, float]] = [s for s in PERIODS.values() if within(times, s).any()]
        if sum(within(times, span).sum() for span in spans) < times.size:
            if times.size <= FEWEST_TIMES:
                return ()
            timeline = Timeline.of(times, BREAK_DAYS)
            starts = timeline.starts - timeline.slack[0]
            ends = timeline.ends + timeline.slack[1]
            spans += zip(starts.tolist(), ends.tolist(), strict=True)
        return tuple(sorted(spans))

    def statistic(self, name: str) -> np.ndarray | None:
        """Each row's observed `snr` or smallest `far`, with NaN where it has none."""
        self._preload()
        file_table = self._file_table
        if name == "far" and not self._official:
            return self._plain_far()
        if file_table.first(STATISTIC_NAMES[name]):
            return self._column(*STATISTIC_NAMES[name])
        if not self._official:
            return None
        snr = np.full(self._size, np.nan)
        if file_table.first([_SEMIANALYTIC_SNR]):
            snr = np.where((values := self._column(_SEMIANALYTIC_SNR)) > 0, values, np.nan)
        elif (early := np.isin(self._run_names, ("o1", "o2"))).any():
            snr = np.where(early, self._column("optimal_snr_net"), np.nan)
        if name == "snr":
            return snr
        # A missed injection's FAR may be stored as zero, but then so is its inverse.
        if inverses := [key for key in file_table.columns if key.startswith("ifar_")]:
            fars = [1 / np.maximum(self._column(key), 1e-300) for key in inverses]
        else:
            fars = [
                self._column(key) for key in file_table.columns if re.search("^far_|_far$", key)
            ]
        return np.where(np.isnan(snr), np.fmin.reduce([np.full(self._size, np.inf), *fars]), np.nan)

    def _plain_far(self) -> np.ndarray | None:
        if self._file_table.first(STATISTIC_NAMES["far"]):
            far = self._column(*STATISTIC_NAMES["far"])
        elif self._file_table.first(["ifar"]):
            with np.errstate(divide="ignore"):
                far = 1 / self._column("ifar")
        else:
            return None
        if (far < 0).any():
            raise InputError(
                f"injection {np.argmax(far < 0)} has a negative FAR; give inf for a missed one"
            )
        # As in the releases, only semi-analytic rows may have an SNR. No search has missed those.
        has_snr = self._file_table.numbers_or_nan(*STATISTIC_NAMES["snr"]) > 0
        if np.isfinite(far).any() and not (has_snr & np.isfinite(far)).any():
            return np.where(has_snr, np.nan, far)
        return far

    @cached_property
    def found(self) -> np.ndarray:
        """Which rows pass the rule, and any `found` column."""
        self._preload()
        if not self._size:
            raise InputError("there are no injections")
        found = np.ones(self._size, bool)
        rule = self._options.rule
        if marked := next(
            (name for name in _FOUND_NAMES if name in self._file_table.columns), None
        ):
            marks = self._file_table.numbers(marked)
            if marks.shape != found.shape or not np.isin(marks, (0, 1)).all():
                raise InputError(
                    f"column {marked} must hold true or false for each of the {found.size} "
                    "injections"
                )
            found = marks.astype(bool)
        if not rule and not self._official:
            if marked or (far := self._far_if_usable()) is None:
                return found
            # An infinite FAR says that no search found the injection.
            return ~np.isinf(far)
        far, snr = (self.statistic(name) for name in ("far", "snr"))
        far, snr = (np.full(found.size, np.nan) if x is None else x for x in (far, snr))
        max_far, min_snr = (setting(Rule, name) for name in ("max_far", "min_snr"))
        if self._official and rule.max_far is None:
            raise InputError(f"it lists missed injections too; set {max_far} (the LVK uses 1)")
        by_snr = np.isnan(far) | (rule.max_far is None)
        if (by_snr & np.isnan(snr)).any():
            wanted = "snr" if rule.max_far is None else "far"
            raise InputError(
                f"the rule needs each injection's {wanted} ({', '.join(STATISTIC_NAMES[wanted])}), "
                "so that it cuts events and injections alike"
            )
        if by_snr.all() and rule.max_far is not None and not self._official:
            raise InputError(
                f"no injection has a FAR, so {max_far} would cut the events alone; set "
                f"{max_far}=null to cut both on their SNR"
            )
        if by_snr.any() and rule.min_snr is None:
            raise InputError(f"some injections have no FAR; set {min_snr} (the LVK uses 10)")
        return found & rule.passes(far, snr)

    def _far_if_usable(self) -> np.ndarray | None:
        """Without a rule, a column of FARs that has gaps stops nothing."""
        far = self._file_table.numbers_or_nan(*STATISTIC_NAMES["far"], "ifar")
        if far.shape != (self._size,) or not np.isin(far, (0, np.inf)).any():
            return None
        return self._plain_far()

    def times(self) -> tuple[np.ndarray, np.ndarray]:
        """The GPS times of the found and the missed injections."""
        self._preload(*TIME_NAMES)
        if self._file_table.times() is None:
            raise InputError(
                f"the injections have no times ({', '.join(TIME_NAMES)}). Events and injections "
                "must be resampled together: resampling events alone would misstate the sensitivity"
            )
        if (times := self._column(*TIME_NAMES)).size > self._scalar("total_generated"):
            raise InputError(f"total_generated is below the {times.size} injections listed")
        return times[self.found], times[~self.found]

    def _scalar(self, name: str, *others: str) -> float:
        if (given := getattr(self._options, name, None)) is not None:
            return given
        if not self._file_table.first([name, *others]):
            values = np.unique(self._file_table.numbers_or_nan(_SHORT_NAMES[name]))
            if values.size == 1 and np.isfinite(values[0]):
                return float(values[0])
            raise InputError(
                f"{name} is missing; store it as a scalar dataset, a root attribute or a constant "
                f"column, or set {setting(InjectionOptions, name)}"
            )
        values = self._file_table.numbers(name, *others)
        if not values.size or np.ptp(values) != 0:
            raise InputError(f"{name} must be one number, got {values}")
        return float(values.flat[0])

    def table(self, columns: Sequence[Column], with_missed: bool = False) -> xr.Dataset:
        """The `injection_set` of the found rows."""
        if self._official:
            require_built_in(columns, "one of the LVK's releases")
            self._preload(*RELEASE_NAMES, *TIME_NAMES)
            arrays = release_columns(
                self._file_table,
                lambda *names: self._column(*names)[self.found],
                self._options.cosmology,
            )
            arrays |= {name: x[self.found] for name, x in weight_column(self._file_table).items()}
        else:
            self._preload(*plain_names(columns), *TIME_NAMES)
            whole = plain_columns(self._file_table, columns, ["injection"])
            arrays = {name: array[self.found] for name, array in whole.items()}
        years = self._scalar("analysis_time", *_IN_SECONDS)
        in_seconds = (
            self._official or self._file_table.first(["analysis_time", *_IN_SECONDS]) in _IN_SECONDS
        )
        if self._options.analysis_time is None and in_seconds:
            years /= YEAR_SECONDS
        table = injection_set(arrays, self._scalar("total_generated"), years, columns)
        table = in_variables(table, columns)
        if self._official:
            table.attrs["cosmology"] = self._options.cosmology
        detection = self._detection(with_missed)
        return table.assign(detection).assign_attrs(detection.attrs)

    def _detection(self, with_missed: bool) -> xr.Dataset:
        """The times and statistics of the found rows or, for any that is unusable, the cause."""
        variables: dict[str, tuple[str, np.ndarray]] = {}
        attrs: dict[str, str | int] = {}
        for name in STATISTIC_NAMES:
            try:
                if (values := self.statistic(name)) is not None:
                    variables[name] = "injection", values[self.found]
            except InputError as error:
                attrs[f"{name}_problem"] = f"the injections: {error}"
        cuts_on_far = self._options.rule.max_far is not None and "far" in variables
        if cuts_on_far and (by_snr := np.isnan(variables["far"][1])).any():
            variables["selected_by_snr"] = "injection", by_snr
        try:
            if self._file_table.first(TIME_NAMES):
                found, missed = self.times()
                variables["geocent_time"] = "injection", found
                if self.note:
                    attrs["time_note"] = self.note
                if missed.size:
                    attrs["missed_count"] = missed.size
                if with_missed and missed.size:
                    variables["missed_time"] = "missed", missed
        except InputError as error:
            attrs["time_problem"] = f"the injections: {error}"
        return labelled(DETECTION, variables).assign_attrs(attrs)


@contextmanager
def open_injections(
    path: str | Path, options: InjectionOptions | None = None
) -> Iterator[InjectionFile]:
    """A file of injections, for as long as the block lasts."""
    with opened(path) as file:
        note = ""
        if file is None:
            file_table = FileTable.of_text(Path(path))
        else:
            tables = (member(file, name) for name in ("injections", "events") if name in file)
            item = next(tables, file)
            file_table = FileTable.of_hdf5(item)
            root = FileTable.of_hdf5(file)
            scalars = {
                name: root.numbers(name)
                for name in (*_SHORT_NAMES, *_SHORT_NAMES.values(), *_IN_SECONDS)
                if item != file and name in root.columns
            }
            file_table = replace(file_table, attrs={**scalars, **root.attrs, **file_table.attrs})
            if isinstance(item, h5py.Group):
                times = (member(item, key) for key in item if key.lower() in TIME_NAMES)
                notes = (column.attrs.get("note", "") for column in times)
                note = text_of(next(notes, ""))
        yield InjectionFile(file_table, options or InjectionOptions(), note)


def read_injections(
    path: str | Path,
    columns: Sequence[Column],
    options: InjectionOptions | None = None,
    with_missed: bool = False,
) -> xr.Dataset:
    """Read the found injections of a file.

    Parameters
    ----------
    path
        One of the LVK's injection releases, or a plain table.
    columns
        The source parameters to read, such as a model's `columns`.
    options
        The selection, the cosmology, and any values in place of the file's totals.
    with_missed
        Whether to keep the times of the missed injections too.

    Returns
    -------
    xarray.Dataset
        A row for each found injection, with its `prior`. The attributes `total_generated` and
        `analysis_time`, in years, complete it.

    Raises
    ------
    InputError
        If the file is unusable. The message names the cause.
    """
    with open_injections(path, options) as injections:
        return injections.table(columns, with_missed)
