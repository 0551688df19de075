"""Whether a run of nested sampling can be trusted.

Each new live point must be an independent draw from the prior above the current likelihood
threshold. Its insertion index, the rank of its likelihood among the live points, is then uniform
(Fowlie, Handley and Su, arXiv:2006.03371), and independent of the rank of the point that its walk
started from. The second test is needed because a walk that hardly moves keeps its starting rank,
which is uniform too.
"""

from dataclasses import dataclass

import numpy as np

from experiments.errors import setting
from experiments.sampling.weights import FEWEST_EFFECTIVE_SAMPLES, effective_size

# Low, since one false alarm among the thousands of events of a catalog fails that catalog.
_FALSE_ALARM_RATE = 1e-6
# A normal variable exceeds this many standard deviations at that rate.
_SIGNIFICANT_DEVIATIONS = 4.75
# On Gaussians and curved ridges in 12 and 14 dimensions, ln Z was too high by 2 to 8 times its
# error above this correlation, and within two errors below. A fit of GWTC-3 has under 0.1.
_LARGEST_CORRELATION = 0.2
# Moves of all coordinates at once forget the starting rank long before the starting position, so
# they pass both tests too soon. On curved ridges in 14 dimensions, ln Z was too high by 5 to 7
# errors after 5 accepted steps, and by 1.2 errors after 20.
_FEWEST_STEPS_PER_DIMENSION = 2


@dataclass(frozen=True)
class NestedRun:
    """The points of a run in the order in which they died, followed by the last live points.

    Attributes
    ----------
    ln_likelihood, ln_weights
        Of each point.
    born
        The iteration, counted from 1, at which each point was drawn; 0 for the first live points.
    start_ln_likelihood
        For each iteration, ln L where its walk started; NaN if it drew from the whole prior.
    steps_per_dimension
        For walks that move all coordinates at once, their accepted steps over the dimensions.
    """

    ln_likelihood: np.ndarray
    ln_weights: np.ndarray
    born: np.ndarray
    start_ln_likelihood: np.ndarray
    steps_per_dimension: float = np.inf


def nested_problems(run: NestedRun, owner: type) -> tuple[str, ...]:
    """List the reasons not to trust a run, each followed by the setting to raise.

    Parameters
    ----------
    run
        The run.
    owner
        The class that holds the settings `accepted_steps` and `live_points`.

    Returns
    -------
    tuple of str
        The reasons, or none.
    """
    from scipy.stats import kstest  # slow to import, and a finished run never needs it

    problems = []
    ends, starts = _insertion_ranks(run)
    if ends.size and (p_value := kstest(ends, "uniform").pvalue) < _FALSE_ALARM_RATE:
        problems.append(f"the insertion indexes are not uniform (p = {p_value:.0e})")
    walked = np.isfinite(starts)
    if walked.sum() > _SIGNIFICANT_DEVIATIONS**2:
        correlation = np.corrcoef(starts[walked], ends[walked])[0, 1]
        if correlation > max(_LARGEST_CORRELATION, _SIGNIFICANT_DEVIATIONS / walked.sum() ** 0.5):
            problems.append(
                f"the walks end near the likelihood that they start from (rank correlation "
                f"{correlation:.2f})"
            )
    if run.steps_per_dimension < _FEWEST_STEPS_PER_DIMENSION:
        problems.append(
            f"bilby's walk needs {_FEWEST_STEPS_PER_DIMENSION} accepted steps for each dimension "
            f"to mix, and had {run.steps_per_dimension:.2g}"
        )
    if problems:
        problems.append(f"raise {setting(owner, 'accepted_steps')}")
    if (effective := effective_size(run.ln_weights)) < FEWEST_EFFECTIVE_SAMPLES:
        problems.append(f"only {effective:.0f} of {FEWEST_EFFECTIVE_SAMPLES} effective samples")
        problems.append(f"raise {setting(owner, 'live_points')}")
    return tuple(problems)


def _insertion_ranks(run: NestedRun) -> tuple[np.ndarray, np.ndarray]:
    """For each iteration, the ranks among the live points of its walk's end and start, in (0, 1).

    A random place within each rank, and among ties, makes the ranks exactly uniform.
    """
    live = run.ln_likelihood[run.born == 0]
    new = run.ln_likelihood[np.argsort(run.born)[live.size :]]
    ranks = np.random.default_rng(0).random((new.size, 2))
    for row, values in zip(ranks, np.column_stack([new, run.start_ln_likelihood]), strict=True):
        worst = live.argmin()
        # On a plateau, the other points at the threshold cannot be drawn again either.
        others = live[live > live[worst]]
        below = (others < values[:, None]).sum(axis=1)
        tied = (others == values[:, None]).sum(axis=1)
        row[:] = (below + row * (tied + 1)) / (others.size + 1)
        live[worst] = values[0]
    return ranks[:, 0], np.where(np.isnan(run.start_ln_likelihood), np.nan, ranks[:, 1])
