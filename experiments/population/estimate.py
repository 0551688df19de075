"""From sums of importance weights to the population likelihood and its Monte Carlo variance.

With w = p(sample | hyperparameters) x weight / prior and N events,

    ln L = sum over events of ln mean(w) - N ln(sum over found injections of w / total_generated),

which is marginalised over the merger rate with a 1/R prior. A Monte Carlo mean of M terms has the
variance 1 / N_eff - 1 / M in its logarithm, where N_eff = (sum w)^2 / sum w^2. These are equations
5 to 10 of arXiv:2510.06220.

The sums are kept for each event and each group of injections. A catalog that is cut at a threshold,
or resampled, is then only a vector of multiplicities. `GroupSums.of` and `combine` take NumPy or
JAX arrays, so that the batched likelihood and the differentiable one share this arithmetic.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import xarray as xr

#: A sum of squared weights below this, once scaled, may have lost terms to underflow. Each is
#: about 1e8 or more above the smallest normal number of its type.
SMALLEST_SQUARES = {np.float32: 1e-30, np.float64: 1e-290}


class Estimate(NamedTuple):
    """The likelihood and its Monte Carlo diagnostics, each with one value for each point.

    Attributes
    ----------
    ln_likelihood
        ln L, without any cut. It is -inf where the model is not defined.
    variance_events, variance_selection
        The variance of ln L from the events' samples, and that from the injections.
    effective_samples_events
        The fewest effective samples of any event.
    effective_samples_selection
        The effective number of found injections.
    sensitive_volume_time
        The expected detections at a local merger rate of 1 / Gpc^3 / yr.
    """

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


class ScaledSums(NamedTuple):
    """Sums of weights that were each divided by a factor of their group, to stay in range.

    Attributes
    ----------
    totals, squares
        The sums of the scaled weights and of their squares, shaped (point, group).
    ln_offsets
        The logarithm of each group's factor.
    """

    totals: np.ndarray
    squares: np.ndarray
    ln_offsets: np.ndarray


@dataclass(frozen=True)
class GroupSums:
    """All that the likelihood needs from the samples, for any multiplicities of their groups.

    Attributes
    ----------
    ln_event_means
        ln mean(w), shaped (point, event).
    event_inverse_effective
        1 / N_eff, shaped (point, event).
    injection_sums, injection_squares
        The sums of w and of w^2, shaped (point, injection group).
    spacetime_volume
        For each point, the mergers a year at a local rate of 1 / Gpc^3 / yr.
    """

    ln_event_means: np.ndarray
    event_inverse_effective: np.ndarray
    injection_sums: np.ndarray
    injection_squares: np.ndarray
    spacetime_volume: np.ndarray

    @classmethod
    def of(
        cls,
        events: ScaledSums,
        injections: ScaledSums,
        sample_counts: np.ndarray,
        spacetime_volume: np.ndarray,
    ) -> "GroupSums":
        """Undo the scaling of the sums, and turn the events' into means and effective sizes.

        Parameters
        ----------
        events, injections
            The sums over each event's samples, and over each group of injections.
        sample_counts
            The number of samples of each event.
        spacetime_volume
            The mergers a year at unit rate, for each point.
        """
        xp = events.totals.__array_namespace__()
        supported = events.totals > 0
        # ln(0) would give a NaN gradient, even to a catalog that leaves the event out.
        totals = xp.where(supported, events.totals, 1)
        scales = xp.exp(injections.ln_offsets)
        return cls(
            xp.where(supported, xp.log(totals / sample_counts) + events.ln_offsets, -np.inf),
            xp.where(supported, events.squares / totals**2, np.inf),
            injections.totals * scales,
            injections.squares * scales**2,
            spacetime_volume,
        )

    def compact(self) -> "GroupSums":
        """Convert to float32, for half the memory, after scaling each point's sums to about 1."""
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
    """The counts that turn sums into a likelihood.

    Attributes
    ----------
    sample_counts
        The number of posterior samples of each event.
    total_generated
        The number of injections that were made, whether found or not.
    analysis_time
        The observing time, in years.
    """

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
    """A catalog that is made from another by repeating some of its rows and leaving out others.

    Attributes
    ----------
    events, injections
        How often it holds each event, and each group of injections.
    size
        Its own counts.
    """

    events: np.ndarray
    injections: np.ndarray
    size: CatalogSize

    @classmethod
    def once(cls, size: CatalogSize, groups: int) -> "Multiplicities":
        """Describe the catalog as observed, with its injections in so many groups."""
        return cls(np.ones(size.sample_counts.size, int), np.ones(groups, int), size)


def combine(
    sums: GroupSums,
    size: CatalogSize,
    event_multiplicities: np.ndarray | None = None,
    injection_multiplicities: np.ndarray | None = None,
) -> Estimate:
    """Compute the likelihood of a catalog that holds each group some number of times.

    Parameters
    ----------
    sums
        The sums at some points, from `Likelihood.group_sums`.
    size
        The counts of the catalog.
    event_multiplicities, injection_multiplicities
        How often it holds each event and each group of injections. The default is once.

    Returns
    -------
    Estimate
        Its variances treat the copies of a row as independent; see `shared_variance`.
    """
    xp = sums.ln_event_means.__array_namespace__()
    if event_multiplicities is None:
        event_multiplicities = np.ones(size.sample_counts.size)
    if injection_multiplicities is None:
        injection_multiplicities = np.ones(sums.injection_sums.shape[1])
    event_count = event_multiplicities.sum()

    def of_held_events(values: np.ndarray) -> np.ndarray:
        """Take out the events that are not held, whose infinite terms would give NaN."""
        held = event_multiplicities > 0
        if xp is np:
            return values[..., held]
        # JAX needs shapes that do not depend on values.
        return xp.where(held, values, 0)

    counts = of_held_events(event_multiplicities).astype(float)
    inverse_effective = of_held_events(sums.event_inverse_effective).astype(float)
    event_variances = inverse_effective - of_held_events(1 / size.sample_counts)
    # In the sums' own precision, since converting them would cost more than the product.
    injection_multiplicities = injection_multiplicities.astype(sums.injection_sums.dtype)
    total = (sums.injection_sums @ injection_multiplicities).astype(float)
    squares = sums.injection_squares @ injection_multiplicities
    efficiency = total / size.total_generated
    with np.errstate(divide="ignore", invalid="ignore"):
        effective = xp.where(total > 0, total**2 / squares, 0)
        ln_numerator = of_held_events(sums.ln_event_means) @ counts
        ln_likelihood = ln_numerator - event_count * xp.log(efficiency)
        return Estimate(
            ln_likelihood=xp.where(total > 0, ln_likelihood, -np.inf),
            variance_events=event_variances @ counts,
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
    """Compute the variance of ln L, given that the copies of a group repeat one Monte Carlo error.

    A group that is held k times then adds k^2 times its variance, not k times. The parameters are
    those of `combine`.
    """
    repeated = replace(sums, injection_squares=sums.injection_squares * injection_multiplicities)
    selection = combine(repeated, size, event_multiplicities, injection_multiplicities)
    events = combine(sums, size, event_multiplicities**2, injection_multiplicities)
    return selection.variance_selection + events.variance_events


def ln_sample_weights(table: xr.Dataset) -> np.ndarray:
    """Compute ln(weight / prior), the part of w that is fixed, for events' samples or injections.

    An event's weights are scaled to a mean of 1. An injection's weight is used as it is.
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
