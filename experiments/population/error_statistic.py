"""The information that Monte Carlo error costs a posterior: Heinzel & Vitale, arXiv:2509.07221.

Only the part of the error in ln L that differs between posterior draws distorts the posterior.
"""

import numpy as np

from experiments.models.components.base import Values
from experiments.population.likelihood import Likelihood, Multiplicities

_DRAWS = 128


def error_statistics(
    likelihood: Likelihood, draws: Values, copies: Multiplicities | None = None, count: int = _DRAWS
) -> dict[str, float]:
    """E and its three parts, in bits, from the first `count` of some shuffled draws.

    With `copies` there is also the E in which the copies of a row share one error.
    """
    points = {name: draws[name][:count] for name in likelihood.model.parameters}
    sums = likelihood.group_sums(points)
    held = copies or Multiplicities.once(likelihood.size, sums.injection_sums.shape[1])
    totals = sums.injection_sums @ held.injections
    event_overlaps, injection_overlaps = likelihood.overlaps(points, sums, totals)
    injection_squares = sums.injection_squares / totals[:, None] ** 2
    events, used, size = held.events.sum(), held.events > 0, held.size

    def parts(power: int) -> dict[str, float]:
        (event_v, event_c), (selection_v, selection_c) = (
            [
                _excess(values[:, used], size.sample_counts[used]) @ held.events[used] ** power
                for values in (sums.event_inverse_effective, event_overlaps)
            ],
            [
                _excess(values @ held.injections**power, size.total_generated)
                for values in (injection_squares, injection_overlaps)
            ],
        )
        bias = events * (events + 1) * selection_v / 2
        nats = {
            "error_events": np.mean(event_v - event_c),
            "error_selection": events**2 * np.mean(selection_v - selection_c),
            "error_accuracy": np.var(event_c + events**2 * selection_c - bias),
        }
        # Rounding can take a part that is exactly zero just below it.
        return {name: max(float(value), 0) / (2 * np.log(2)) for name, value in nats.items()}

    found = parts(1)
    found["error_statistic"] = sum(found.values())
    return found | ({"error_statistic_shared": sum(parts(2).values())} if copies else {})


def _excess(products: np.ndarray, samples: np.ndarray | float) -> np.ndarray:
    """The relative covariance of two Monte Carlo means, from their normalised weights' product."""
    return (samples * products - 1) / (samples - 1)
