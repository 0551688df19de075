"""The selection-corrected population likelihood and its Monte Carlo variance.

Equations 5 to 10 of arXiv:2510.06220, marginalised over the rate with a 1/R prior.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import xarray as xr

from experiments.catalogs.events import require_measured
from experiments.models.components.base import Values
from experiments.models.marginals import spacetime_volume
from experiments.models.model import Model
from experiments.population.sums import GroupedSamples, batch_constants, default_blocking

# A scaled sum of squares below these may have lost terms to underflow.
_SMALLEST_SQUARES = {np.float32: 1e-30, np.float64: 1e-290}
# Bounds the per-group arrays, however many points are asked for.
_POINTS_PER_PASS = 4096


class Estimate(NamedTuple):
    """The likelihood and its Monte Carlo diagnostics, one value per point."""

    ln_likelihood: np.ndarray
    variance_events: np.ndarray
    variance_selection: np.ndarray
    effective_samples_events: np.ndarray
    effective_samples_selection: np.ndarray
    sensitive_volume_time: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        """The variance of `ln_likelihood`."""
        return self.variance_events + self.variance_selection


@dataclass(frozen=True)
class GroupSums:
    """All that the likelihood needs from the samples, for any reweighting of their groups.

    Arrays are (point, event) or (point, injection group), but for one volume per point.
    """

    ln_event_means: np.ndarray
    event_inverse_effective: np.ndarray
    injection_sums: np.ndarray
    injection_squares: np.ndarray
    spacetime_volume: np.ndarray

    def compact(self) -> "GroupSums":
        """The same in half the memory, with each point's scale moved out of float32's way."""
        totals = self.injection_sums.sum(axis=1, keepdims=True)
        scales = np.where(totals > 0, totals, 1)
        # A factor that all densities share cancels in the likelihood, and the volume undoes it.
        return GroupSums(
            (self.ln_event_means - np.log(scales)).astype(np.float32),
            self.event_inverse_effective.astype(np.float32),
            (self.injection_sums / scales).astype(np.float32),
            (self.injection_squares / scales / scales).astype(np.float32),
            self.spacetime_volume * scales[:, 0],
        )


@dataclass(frozen=True)
class CatalogSize:
    """The counts that turn sums into a likelihood."""

    sample_counts: np.ndarray
    total_generated: float
    analysis_time: float

    @classmethod
    def of(cls, events: xr.Dataset, injections: xr.Dataset) -> "CatalogSize":
        """Read the counts from a catalog and its injections."""
        attrs = injections.attrs
        return cls(events["sample_count"].values, attrs["total_generated"], attrs["analysis_time"])


@dataclass(frozen=True)
class Multiplicities:
    """How often a catalog holds each event and each group of injections, and its counts."""

    events: np.ndarray
    injections: np.ndarray
    size: CatalogSize

    @classmethod
    def once(cls, size: CatalogSize, groups: int) -> "Multiplicities":
        """The catalog as observed."""
        return cls(np.ones(size.sample_counts.size, int), np.ones(groups, int), size)


def combine(
    sums: GroupSums,
    size: CatalogSize,
    event_multiplicities: np.ndarray | None = None,
    injection_multiplicities: np.ndarray | None = None,
) -> Estimate:
    """The likelihood of the catalog that holds each group as often as `*_copies` says (once)."""
    if event_multiplicities is None:
        event_multiplicities = np.ones(size.sample_counts.size)
    if injection_multiplicities is None:
        injection_multiplicities = np.ones(sums.injection_sums.shape[1])
    used = event_multiplicities > 0
    copies, event_count = event_multiplicities[used].astype(float), event_multiplicities.sum()
    inverse_effective = sums.event_inverse_effective[:, used].astype(float)
    # In the sums' own precision, since converting them would cost more than the product.
    injection_multiplicities = injection_multiplicities.astype(sums.injection_sums.dtype)
    total = (sums.injection_sums @ injection_multiplicities).astype(float)
    efficiency = total / size.total_generated
    with np.errstate(divide="ignore", invalid="ignore"):
        effective = np.where(
            total > 0, total**2 / (sums.injection_squares @ injection_multiplicities), 0
        )
        ln_likelihood = sums.ln_event_means[:, used] @ copies - event_count * np.log(efficiency)
        return Estimate(
            ln_likelihood=np.where(total > 0, ln_likelihood, -np.inf),
            variance_events=(inverse_effective - 1 / size.sample_counts[used]) @ copies,
            variance_selection=event_count**2 * (1 / effective - 1 / size.total_generated),
            effective_samples_events=1 / inverse_effective.max(axis=1),
            effective_samples_selection=effective,
            sensitive_volume_time=efficiency * sums.spacetime_volume * size.analysis_time,
        )


def shared_variance(
    sums: GroupSums,
    size: CatalogSize,
    event_multiplicities: np.ndarray,
    injection_multiplicities: np.ndarray,
) -> np.ndarray:
    """The variance of ln L, given that the copies of a group repeat one Monte Carlo error."""
    repeated = replace(sums, injection_squares=sums.injection_squares * injection_multiplicities)
    selection = combine(
        repeated, size, event_multiplicities, injection_multiplicities
    ).variance_selection
    return (
        selection
        + combine(sums, size, event_multiplicities**2, injection_multiplicities).variance_events
    )


def ln_sample_weights(table: xr.Dataset) -> np.ndarray:
    """ln(weight / prior) per row of an event catalog or injection set.

    An event's weights are scaled to a mean of 1; an injection's weight multiplies its term.
    """
    ln_weights = -np.log(table["prior"].values)
    if "weight" in table:
        weights = table["weight"].values
        if "sample_count" in table:
            counts = table["sample_count"].values
            means = np.add.reduceat(weights, np.cumsum(counts) - counts) / counts
            weights = weights / np.repeat(means, counts)
        with np.errstate(divide="ignore"):
            ln_weights += np.log(weights)
    return ln_weights


class Likelihood:
    """The likelihood of one catalog under one model, batched over hyperparameter points.

    `injection_groups` labels each injection with an integer from 0, for `combine` to reweight.
    `group_count` is needed only where the last groups are empty.
    """

    def __init__(
        self,
        model: Model,
        events: xr.Dataset,
        injections: xr.Dataset,
        injection_groups: np.ndarray | None = None,
        group_count: int = 0,
    ) -> None:
        require_measured(events[[*model.columns, "sample_count"]])
        self.model = model
        self.size = CatalogSize.of(events, injections)
        self._blocking = default_blocking(model)
        counts = self.size.sample_counts
        if injection_groups is None:
            injection_groups = np.zeros(injections["prior"].size, np.int32)
        self._events = self._lay_out(events, np.repeat(np.arange(counts.size), counts))
        self._injections = self._lay_out(injections, injection_groups, group_count)

    def _lay_out(self, table: xr.Dataset, groups: np.ndarray, count: int = 0) -> GroupedSamples:
        samples = {name: table[name].values for name in self.model.columns}
        return GroupedSamples.build(
            self.model,
            samples,
            ln_sample_weights(table),
            groups,
            max(count, groups.max() + 1),
            self._blocking,
        )

    def __call__(self, points: Values) -> Estimate:
        """Evaluate at points given as one value or 1-D array per hyperparameter."""
        table = self.model.as_table(points)
        parts = [
            combine(self._group_sums(table[start : start + _POINTS_PER_PASS]), self.size)
            for start in range(0, len(table), _POINTS_PER_PASS)
        ]
        return Estimate(*(np.concatenate(values) for values in zip(*parts, strict=True)))

    def group_sums(self, points: Values) -> GroupSums:
        """The per-group sums at the points. They are zero where the model is not defined."""
        return self._group_sums(self.model.as_table(points))

    def overlaps(
        self, points: Values, sums: GroupSums, injection_totals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Normalised weights times their means over the points, summed as (point, group).

        The first array is of the events, which their `sums` normalise.
        """
        table, batch = self.model.as_table(points), self._blocking.batch
        starts = range(0, len(table), batch)
        padded = np.resize(table, (len(starts) * batch, table.shape[1]))
        constants = [
            batch_constants(self.model, self.model.from_table(rows), np.float32)
            for rows in np.split(padded, len(starts))
        ]

        def overlaps(samples: GroupedSamples, ln_totals: np.ndarray) -> np.ndarray:
            scales = np.where(np.isfinite(ln_totals), np.exp(samples.ln_offsets - ln_totals), 0)
            shares = np.pad(scales / len(table), ((0, len(padded) - len(table)), (0, 0))).T
            blended = samples.times_blend(
                list(zip(constants, np.hsplit(shares, len(starts)), strict=True))
            )
            every = np.ones(len(shares), bool)
            return np.vstack([blended.sums(c, every)[0] for c in constants])[: len(table)] * scales

        return (
            overlaps(self._events, sums.ln_event_means + np.log(self.size.sample_counts)),
            overlaps(self._injections, np.log(injection_totals)[:, None]),
        )

    def _group_sums(self, table: np.ndarray) -> GroupSums:
        events = np.zeros((2, len(table), self._events.ln_offsets.size))
        injections = np.zeros((2, len(table), self._injections.ln_offsets.size))
        points = self.model.from_table(table)
        allowed, volumes = self.model.allows(points), np.zeros(len(table))
        if allowed.any():
            defined = {name: values[allowed] for name, values in points.items()}
            volumes[allowed] = spacetime_volume(self.model, defined)
        events_open = np.broadcast_to(allowed[:, None], events[0].shape)
        injections_open = np.broadcast_to(allowed[:, None], injections[0].shape)
        batch = 1 if len(table) == 1 else self._blocking.batch
        # Far from the data, weights leave the range of float32; those sums are redone.
        for dtype, smallest in _SMALLEST_SQUARES.items():
            pending = np.flatnonzero(events_open.any(axis=1) | injections_open.any(axis=1))
            for start in range(0, pending.size, batch):
                rows = pending[start : start + batch]
                padded = {name: values[np.resize(rows, batch)] for name, values in points.items()}
                constants = batch_constants(self.model, padded, dtype)
                _fill(events, self._events, constants, rows, events_open[rows])
                _fill(injections, self._injections, constants, rows, injections_open[rows])
            events_open = events_open & ~_in_range(events[1], smallest)
            # A single group of injections may well be empty; only their total must hold.
            injections_open = injections_open & ~_in_range(injections[1].sum(1), smallest)[:, None]

        broken = ~(np.isfinite(events).all(axis=(0, 2)) & np.isfinite(injections).all(axis=(0, 2)))
        if broken.any():
            point = {name: float(values[broken][0]) for name, values in points.items()}
            raise FloatingPointError(f"the population density is NaN or overflows at {point}")
        events[:, events_open], injections[:, injections_open] = 0, 0
        totals, squares = events
        scales = np.exp(self._injections.ln_offsets)
        with np.errstate(divide="ignore", invalid="ignore"):
            return GroupSums(
                np.log(totals / self.size.sample_counts) + self._events.ln_offsets,
                np.where(totals > 0, squares / totals**2, np.inf),
                injections[0] * scales,
                injections[1] * scales**2,
                volumes,
            )


def _in_range(squares: np.ndarray, smallest: float) -> np.ndarray:
    return (squares > smallest) & np.isfinite(squares)


def _fill(
    sums: np.ndarray,
    samples: GroupedSamples,
    constants: list[Values],
    rows: np.ndarray,
    is_open: np.ndarray,
) -> None:
    """Compute the open entries in some rows of `sums`. No value depends on its batch."""
    wanted = np.asarray(is_open.any(axis=0))
    cells = slice(None), rows[:, None], np.flatnonzero(wanted)
    computed = samples.sums(constants, wanted)[:, : rows.size]
    sums[cells] = np.where(is_open[:, wanted], computed, sums[cells])
