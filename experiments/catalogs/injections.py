"""Injections from the LVK's sensitivity releases, or from plain tables."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np
import xarray as xr

from experiments.catalogs.cosmology import cosmology_named
from experiments.catalogs.names import RUNS
from experiments.catalogs.pe_priors import LVK_COSMOLOGY
from experiments.catalogs.plain import PRIOR_NAMES, plain_columns, weight_column
from experiments.catalogs.selection import Rule
from experiments.catalogs.sheets import STATISTIC_NAMES, TIME_NAMES, Sheet, opened, text_of
from experiments.catalogs.tables import injection_set
from experiments.catalogs.variables import in_variables
from experiments.errors import InputError

YEAR_SECONDS = 365.25 * 86400

_SEMIANALYTIC_SNR = "semianalytic_observed_phase_maximized_snr_net"
_JOINT = "lnpdraw_mass1_source_mass2_source_redshift_"
_CARTESIAN = _JOINT + "_".join(f"spin{n}{axis}" for n in (1, 2) for axis in "xyz")
_POLAR = _JOINT + "_".join(
    f"spin{n}_{part}" for n in (1, 2) for part in ("magnitude", "polar_angle", "azimuthal_angle")
)
_FACTORS = [
    f"lnpdraw_{name}" for name in ("mass1_source", "mass2_source_given_mass1_source", "z")
] + [f"lnpdraw_spin{n}_{part}" for n in (1, 2) for part in ("magnitude", "polar_angle")]


@dataclass(frozen=True)
class InjectionOptions:
    """Which injections are found, the cosmology of the fit, and any scalars that a table lacks."""

    rule: Rule = field(default_factory=Rule)
    cosmology: str = "Planck15"
    total_generated: float | None = None
    analysis_time: float | None = None


class InjectionFile:
    """Every row of an open file, found or not."""

    def __init__(self, sheet: Sheet, options: InjectionOptions, note: str) -> None:
        self._sheet, self._options, self.note = sheet, options, note
        densities = "sampling_pdf", _CARTESIAN, _POLAR, _FACTORS[0]
        self._official = not sheet.first(PRIOR_NAMES) and bool(sheet.first(densities))

    @cached_property
    def _size(self) -> int:
        return self._sheet.numbers(*PRIOR_NAMES, "mass1_source").size

    def _column(self, *names: str) -> np.ndarray:
        if (values := self._sheet.numbers(*names)).shape != (self._size,):
            raise InputError(f"{names[0]} has shape {values.shape}, but each injection needs one")
        return values

    @cached_property
    def _run_names(self) -> np.ndarray:
        named = self._official and "name" in self._sheet.columns
        return np.char.lower(self._sheet.words("name")) if named else np.full(self._size, "")

    def runs(self) -> tuple[str, ...]:
        """The observing runs that a release covers; none for a plain table."""
        if not self._official:
            return ()
        words = {name.partition("_")[0] for name in self._sheet.columns if name.endswith("_far")}
        words |= set(np.unique(self._run_names))
        if self._sheet.first([_SEMIANALYTIC_SNR]) and (self._column(_SEMIANALYTIC_SNR) > 0).any():
            words |= {"o1", "o2"}
        runs = [run for run in RUNS if run.lower() in words]
        # A release of one run does not name it.
        if not runs and (times := self._sheet.times()) is not None:
            runs += [
                run
                for run in ("O3", "O4a", "O4b")
                if np.mean(np.digitize(times, RUNS[run]) == 1) > 0.01
            ]
        return tuple(runs)

    def statistic(self, name: str) -> np.ndarray | None:
        """Each row's observed `snr` or smallest `far`, with NaN where it has none."""
        sheet = self._sheet
        if sheet.first(STATISTIC_NAMES[name]):
            return self._column(*STATISTIC_NAMES[name])
        if not self._official:
            return 1 / self._column("ifar") if name == "far" and sheet.first(["ifar"]) else None
        snr = np.full(self._size, np.nan)
        if sheet.first([_SEMIANALYTIC_SNR]):
            snr = np.where((values := self._column(_SEMIANALYTIC_SNR)) > 0, values, np.nan)
        elif (early := np.isin(self._run_names, ("o1", "o2"))).any():
            snr = np.where(early, self._column("optimal_snr_net"), np.nan)
        if name == "snr":
            return snr
        # A missed injection's FAR may be stored as zero, but then so is its inverse.
        if inverses := [key for key in sheet.columns if key.startswith("ifar_")]:
            fars = [1 / np.maximum(self._column(key), 1e-300) for key in inverses]
        else:
            fars = [self._column(key) for key in sheet.columns if re.search("^far_|_far$", key)]
        return np.where(np.isnan(snr), np.fmin.reduce([np.full(self._size, np.inf), *fars]), np.nan)

    @cached_property
    def found(self) -> np.ndarray:
        """Which rows pass the rule, and any `found` column."""
        found, rule = np.ones(self._size, bool), self._options.rule
        if "found" in self._sheet.columns:
            marks = self._sheet.numbers("found")
            if marks.shape != found.shape or not np.isin(marks, (0, 1)).all():
                raise InputError(
                    f"column found must hold true or false for each of the {found.size} injections"
                )
            found = marks.astype(bool)
        if not rule and not self._official:
            return found
        far, snr = (self.statistic(name) for name in ("far", "snr"))
        far, snr = (np.full(found.size, np.nan) if x is None else x for x in (far, snr))
        if self._official and rule.max_far is None:
            raise InputError("it lists missed injections too; set data.max_far (the LVK uses 1)")
        by_snr = np.isnan(far) | (rule.max_far is None)
        if (by_snr & np.isnan(snr)).any():
            wanted = "snr" if rule.max_far is None else "far"
            raise InputError(
                f"the rule needs each injection's {wanted} ({', '.join(STATISTIC_NAMES[wanted])}), "
                "so that it cuts events and injections alike"
            )
        if by_snr.any() and rule.min_snr is None:
            raise InputError("some injections have no FAR; set data.min_snr (the LVK uses 10)")
        return found & rule.passes(far, snr)

    def times(self) -> tuple[np.ndarray, np.ndarray]:
        """The GPS times of the found and the missed injections."""
        if self._sheet.times() is None:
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
        if not self._sheet.first([name, *others]):
            raise InputError(
                f"{name} is missing; store it as a scalar dataset, a root attribute or a constant "
                f"column, or set data.{name}"
            )
        values = self._sheet.numbers(name, *others)
        if not values.size or np.ptp(values) != 0:
            raise InputError(f"{name} must be one number, got {values}")
        return float(values.flat[0])

    def table(self, columns: Sequence[str]) -> xr.Dataset:
        """The `injection_set` of the found rows."""
        if self._official:
            arrays = self._converted()
        else:
            whole = plain_columns(self._sheet, columns, ["injection"])
            arrays = {name: array[self.found] for name, array in whole.items()}
        in_seconds = "analysis_time_s", "total_analysis_time"
        years = self._scalar("analysis_time", *in_seconds)
        if self._options.analysis_time is None and (
            self._official or not self._sheet.first(["analysis_time"])
        ):
            years /= YEAR_SECONDS
        return in_variables(injection_set(arrays, self._scalar("total_generated"), years), columns)

    def _converted(self) -> dict[str, np.ndarray]:
        """A release's found rows in the seven variables, under the fit's cosmology."""
        sheet = self._sheet

        def column(*names: str) -> np.ndarray:
            return self._column(*names)[self.found]

        mass_1, listed = column("mass1_source"), column("redshift", "z")
        if cartesian := sheet.first(["sampling_pdf", _CARTESIAN]):
            density = (
                column(cartesian) if cartesian == "sampling_pdf" else np.exp(column(cartesian))
            )
        elif polar := sheet.first([_POLAR]):
            density = np.exp(column(polar)) * (2 * np.pi) ** 2
        else:
            density = np.exp(sum(map(column, _FACTORS)))
        arrays = {"mass_ratio": column("mass2_source") / mass_1}
        for n in (1, 2):
            if cartesian:
                parts = np.array([column(f"spin{n}{axis}") for axis in "xyz"])
                magnitude = np.linalg.norm(parts, axis=0)
                cosine, density = parts[2] / magnitude, density * 2 * np.pi * magnitude**2
            else:
                magnitude, angle = column(f"spin{n}_magnitude"), column(f"spin{n}_polar_angle")
                cosine, density = np.cos(angle), density / np.sin(angle)
            arrays |= {f"a_{n}": magnitude, f"cos_tilt_{n}": cosine}
        theirs, ours = map(cosmology_named, (LVK_COSMOLOGY, self._options.cosmology))
        # Searches saw distances and detector-frame masses, which both cosmologies must share.
        redshift = ours.redshift(theirs.luminosity_distance(listed))
        stretch = (1 + redshift) / (1 + listed)
        density *= mass_1 * stretch * ours.distance_slope(redshift) / theirs.distance_slope(listed)
        weights = {name: values[self.found] for name, values in weight_column(sheet).items()}
        return (
            arrays | weights | {"mass_1": mass_1 / stretch, "redshift": redshift, "prior": density}
        )


@contextmanager
def open_injections(
    path: str | Path, options: InjectionOptions | None = None
) -> Iterator[InjectionFile]:
    """A file of injections, for as long as the block lasts."""
    with opened(path) as file:
        note = ""
        if file is None:
            sheet = Sheet.of_text(Path(path))
        else:
            item = next((file[name] for name in ("injections", "events") if name in file), file)
            sheet, root = Sheet.of_hdf5(item), Sheet.of_hdf5(file)
            sheet = replace(sheet, attrs={**root.attrs, **sheet.attrs})
            if isinstance(item, h5py.Group):
                notes = (
                    v.attrs.get("note", "") for k, v in item.items() if k.lower() in TIME_NAMES
                )
                note = text_of(next(notes, ""))
        yield InjectionFile(sheet, options or InjectionOptions(), note)


def read_injections(
    path: str | Path, columns: Sequence[str], options: InjectionOptions | None = None
) -> xr.Dataset:
    """The found injections, with `total_generated` and `analysis_time` (years)."""
    with open_injections(path, options) as injections:
        return injections.table(columns)
