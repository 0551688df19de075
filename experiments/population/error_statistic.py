"""The information that Monte Carlo error costs a posterior.

Only the part of the error in ln L that differs between posterior draws distorts the posterior. Its
size is the mean variance of ln L at a draw, less the mean covariance of ln L between two draws.

References
----------
Heinzel & Vitale, arXiv:2509.07221.
"""

import numpy as np

from experiments.models.components.base import Values
from experiments.population.estimate import Multiplicities
from experiments.population.likelihood import Likelihood
from experiments.population.sums import GroupedSamples, batch_constants

# Two batches on a CPU. E is only compared with a limit, for which a tenth or so is close enough.
_DRAWS = 128


def error_statistics(
    likelihood: Likelihood,
    draws: Values,
    multiplicities: Multiplicities | None = None,
    count: int = _DRAWS,
) -> dict[str, float]:
    """Estimate the error statistic E and its three parts, in bits.

    Parameters
    ----------
    likelihood
        The likelihood that was sampled.
    draws
        Equal-weight posterior draws, in random order.
    multiplicities
        For a resampled catalog, how often it holds each group of the likelihood's rows.
    count
        How many of the draws to use.

    Returns
    -------
    dict
        `error_statistic`, and its parts `error_events`, `error_selection` and `error_accuracy`.
        With `multiplicities`, also `error_statistic_shared`, in which the copies of a row share
        one error.
    """
    model = likelihood.model
    points = {name: draws[name][:count] for name in model.parameters}
    sums = likelihood.group_sums(points)
    held = multiplicities or Multiplicities.once(likelihood.size, sums.injection_sums.shape[1])
    totals = sums.injection_sums @ held.injections
    injection_squares = sums.injection_squares / totals[:, None] ** 2

    table = model.as_table(points)
    ln_event_totals = sums.ln_event_means + np.log(likelihood.size.sample_counts)
    batches = _constants_in_batches(likelihood.event_samples, table)
    event_overlaps = _overlaps(likelihood.event_samples, batches, ln_event_totals)
    injection_overlaps = _overlaps(likelihood.injection_samples, batches, np.log(totals)[:, None])

    def parts(power: int) -> dict[str, float]:
        """The parts of E, if a group that is held k times adds k^power times its variance."""
        used = held.events > 0
        event_count = held.events.sum()

        def of_events(products: np.ndarray) -> np.ndarray:
            each = _relative_covariance(products[:, used], held.size.sample_counts[used])
            return each @ held.events[used] ** power

        def of_selection(products: np.ndarray) -> np.ndarray:
            summed = products @ held.injections**power
            return _relative_covariance(summed, held.size.total_generated)

        event_variance = of_events(sums.event_inverse_effective)
        event_covariance = of_events(event_overlaps)
        selection_variance = of_selection(injection_squares)
        selection_covariance = of_selection(injection_overlaps)
        bias = event_count * (event_count + 1) * selection_variance / 2
        covariance = event_covariance + event_count**2 * selection_covariance
        nats = {
            "error_events": np.mean(event_variance - event_covariance),
            "error_selection": event_count**2 * np.mean(selection_variance - selection_covariance),
            "error_accuracy": np.var(covariance - bias),
        }
        # Rounding can take a part that is exactly zero just below it.
        return {name: max(float(value), 0) / (2 * np.log(2)) for name, value in nats.items()}

    statistics = parts(1)
    statistics["error_statistic"] = sum(statistics.values())
    if multiplicities:
        statistics["error_statistic_shared"] = sum(parts(2).values())
    return statistics


def _constants_in_batches(samples: GroupedSamples, table: np.ndarray) -> list[list[Values]]:
    """The model's constants at the points, in full batches; the last is filled with repeats."""
    model = samples.model
    batch = samples.blocking.batch
    batch_count = -(-len(table) // batch)
    padded = np.resize(table, (batch_count * batch, table.shape[1]))
    return [
        batch_constants(model, model.from_table(rows), np.float32)
        for rows in np.split(padded, batch_count)
    ]


def _overlaps(
    samples: GroupedSamples, batches: list[list[Values]], ln_totals: np.ndarray
) -> np.ndarray:
    """Sum each point's normalised weights times their mean over all points, as (point, group).

    This gives a point's covariance with all others in two passes over the samples, where pair by
    pair it would take as many passes as there are points.
    """
    count = len(ln_totals)
    scales = np.where(np.isfinite(ln_totals), np.exp(samples.ln_offsets - ln_totals), 0)
    padding = len(batches) * samples.blocking.batch - count
    shares = np.pad(scales / count, ((0, padding), (0, 0))).T
    blended = samples.times_blend(list(zip(batches, np.hsplit(shares, len(batches)), strict=True)))
    every_group = np.ones(len(shares), bool)
    totals = np.vstack([blended.sums(constants, every_group)[0] for constants in batches])
    return totals[:count] * scales


def _relative_covariance(products: np.ndarray, samples: np.ndarray | float) -> np.ndarray:
    """That of two Monte Carlo means, from the summed product of their normalised weights."""
    return (samples * products - 1) / (samples - 1)
