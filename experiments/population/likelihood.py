"""The population likelihood of one catalog, evaluated quickly at batches of points.

`estimate` has the equations, and `sums` the loop over the samples. This module chooses the batches
and the precision of each sum.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from experiments.catalogs.frames import in_cosmology
from experiments.catalogs.joining import require_measured
from experiments.models.components.base import Samples, Values
from experiments.models.marginals import spacetime_volume
from experiments.models.model import Model
from experiments.padding import padded
from experiments.population.estimate import (
    SMALLEST_SQUARES,
    CatalogSize,
    Estimate,
    GroupSums,
    ScaledSums,
    combine,
    ln_sample_weights,
)
from experiments.population.sums import GroupedSamples, batch_constants, default_blocking

# This bounds the memory of the (point, group) arrays, however many points are asked for.
_POINTS_PER_PASS = 4096


class GroupedRows(NamedTuple):
    """The events' samples or the found injections, as the likelihood sums them.

    Attributes
    ----------
    samples
        The source parameters that the model describes.
    ln_weights
        ln(weight / prior) of each row.
    groups
        The event, or the group of injections, to which each row belongs.
    group_count
        The number of groups.
    """

    samples: Samples
    ln_weights: np.ndarray
    groups: np.ndarray
    group_count: int


def in_cosmology_of(
    model: Model, events: xr.Dataset, injections: xr.Dataset
) -> tuple[xr.Dataset, xr.Dataset]:
    """Give `events` and `injections` in a `model`'s cosmology. Those that are in it stay as is."""
    return in_cosmology(events, model.cosmology), in_cosmology(injections, model.cosmology)


def grouped_rows(
    model: Model,
    events: xr.Dataset,
    injections: xr.Dataset,
    injection_groups: np.ndarray | None = None,
    group_count: int = 0,
) -> tuple[GroupedRows, GroupedRows]:
    """Take the rows of the events and of the injections. The parameters are `Likelihood`'s."""
    events, injections = in_cosmology_of(model, events, injections)
    require_measured(events[[*model.columns, "sample_count"]])
    counts = events["sample_count"].values
    if injection_groups is None:
        injection_groups = np.zeros(injections["prior"].size, np.int32)

    def rows(table: xr.Dataset, groups: np.ndarray, least_count: int) -> GroupedRows:
        samples = {name: table[name].values for name in model.columns}
        count = max(least_count, int(groups.max()) + 1)
        return GroupedRows(samples, ln_sample_weights(table), groups, count)

    return (
        rows(events, np.repeat(np.arange(counts.size), counts), counts.size),
        rows(injections, injection_groups, group_count),
    )


class Likelihood:
    """The selection-corrected likelihood of one catalog under one model.

    Parameters
    ----------
    model
        The population model.
    events, injections
        The events' posterior samples, and the found injections.
    injection_groups
        An integer from 0 for each injection, if `combine` is to give groups of them other
        multiplicities. By default they are one group.
    group_count
        The number of those groups. It is needed only where the last ones are empty.
    batch
        The points that are evaluated together, for a caller that never has the usual number.

    Attributes
    ----------
    model
        The population model.
    size
        The counts of the catalog.
    event_samples, injection_samples
        The rows, laid out on the device.
    """

    def __init__(
        self,
        model: Model,
        events: xr.Dataset,
        injections: xr.Dataset,
        injection_groups: np.ndarray | None = None,
        group_count: int = 0,
        batch: int | None = None,
    ) -> None:
        of_events, of_injections = grouped_rows(
            model, events, injections, injection_groups, group_count
        )
        blocking = default_blocking(model)
        blocking = blocking._replace(batch=min(blocking.batch, batch or blocking.batch))
        self.model = model
        self.size = CatalogSize.of(events, injections)
        self.event_samples = GroupedSamples.build(model, *of_events, blocking)
        self.injection_samples = GroupedSamples.build(model, *of_injections, blocking)

    def __call__(self, points: Values) -> Estimate:
        """Evaluate ln L and its Monte Carlo variance.

        Parameters
        ----------
        points
            For each hyperparameter, one value, or one for each point along a first axis.

        Raises
        ------
        FloatingPointError
            If the model's density is NaN or overflows at a point where it is defined.
        """
        table = self.model.as_table(points)
        parts = [
            combine(self._group_sums(table[start : start + _POINTS_PER_PASS]), self.size)
            for start in range(0, len(table), _POINTS_PER_PASS)
        ]
        return Estimate(*(np.concatenate(values) for values in zip(*parts, strict=True)))

    def group_sums(self, points: Values) -> GroupSums:
        """Sum the weights of each event and each group of injections at some points.

        The sums are zero where the model is not defined. `combine` makes a likelihood of them.
        """
        return self._group_sums(self.model.as_table(points))

    def _group_sums(self, table: np.ndarray) -> GroupSums:
        allowed = self.model.allows(self.model.from_table(table))
        volumes = np.zeros(len(table))
        if allowed.any():
            volumes[allowed] = spacetime_volume(self.model, self.model.from_table(table[allowed]))
        events = _PartialSums(self.event_samples, allowed)
        injections = _PartialSums(self.injection_samples, allowed)
        batch = 1 if len(table) == 1 else self.event_samples.blocking.batch
        # Far from the data, weights leave the range of float32; those sums are redone in float64.
        for dtype, smallest in SMALLEST_SQUARES.items():
            pending = np.flatnonzero(events.pending.any(axis=1) | injections.pending.any(axis=1))
            for start in range(0, pending.size, batch):
                rows = pending[start : start + batch]
                points = self.model.from_table(padded(table[rows], batch))
                constants = batch_constants(self.model, points, dtype)
                events.compute(rows, constants)
                injections.compute(rows, constants)
            events.accept(events.squares, smallest)
            # A single group of injections may well be empty; only their total must be in range.
            injections.accept(injections.squares.sum(axis=1, keepdims=True), smallest)

        if not (finite := events.finite & injections.finite).all():
            point = self.model.from_table(table[finite.argmin()])
            values = {name: value.tolist() for name, value in point.items()}
            raise FloatingPointError(f"the population density is NaN or overflows at {values}")
        return GroupSums.of(events.result(), injections.result(), self.size.sample_counts, volumes)


class _PartialSums:
    """One table's sums at some points, of which the `pending` (point, group) ones are not final."""

    def __init__(self, samples: GroupedSamples, allowed: np.ndarray) -> None:
        self._samples = samples
        self._values = np.zeros((2, allowed.size, samples.ln_offsets.size))
        self.pending = np.broadcast_to(allowed[:, None], self._values.shape[1:])

    @property
    def squares(self) -> np.ndarray:
        return self._values[1]

    @property
    def finite(self) -> np.ndarray:
        """Whether all of each point's sums are finite."""
        return np.asarray(np.isfinite(self._values).all(axis=(0, 2)))

    def compute(self, rows: np.ndarray, constants: Sequence[Values]) -> None:
        """Compute the pending sums of some points. No value depends on the rest of its batch."""
        pending = self.pending[rows]
        wanted = np.asarray(pending.any(axis=0))
        cells = slice(None), rows[:, None], np.flatnonzero(wanted)
        computed = self._samples.sums(constants, wanted)[:, : rows.size]
        self._values[cells] = np.where(pending[:, wanted], computed, self._values[cells])

    def accept(self, squares: np.ndarray, smallest: float) -> None:
        """Make final the sums whose `squares` neither underflowed nor overflowed."""
        self.pending = self.pending & ~((squares > smallest) & np.isfinite(squares))

    def result(self) -> ScaledSums:
        """The sums, with zero for those that are too small even for float64."""
        self._values[:, self.pending] = 0
        return ScaledSums(self._values[0], self._values[1], self._samples.ln_offsets)
