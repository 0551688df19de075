"""The uncertainty of a share of independent trials.

Every share that gwsweep stores or prints takes it from Wilson's score interval. Unlike
sqrt(p (1 - p) / n), that does not vanish when none or all of the trials succeed.

References
----------
Wilson (1927), Journal of the American Statistical Association 22, 209.
"""

import numpy as np
from numpy.typing import ArrayLike

#: A normal variable lies within this many standard deviations of its mean with 90% probability.
CREDIBLE_SIGMAS = 1.645


def share_error(share: ArrayLike, trials: ArrayLike, sigmas: float = 1) -> np.ndarray:
    """Compute the half-width of Wilson's interval. By default that is the standard error.

    Parameters
    ----------
    share
        The successes over the trials.
    trials
        The number of independent trials.
    sigmas
        The interval's reach, in standard deviations of a normal distribution.
    """
    share = np.asarray(share)
    trials = np.asarray(trials)
    return sigmas * np.sqrt(trials * share * (1 - share) + sigmas**2 / 4) / (trials + sigmas**2)


def percent_text(share: float, error: float) -> str:
    """Write a share of many trials with its standard error, as in "12.25 +- 0.07%".

    There are enough decimals that no error is rounded to zero.
    """
    if np.isnan(share):
        return "undefined"
    digits = 2
    if error:
        digits = max(digits, -int(np.floor(np.log10(100 * error))))
    return f"{100 * share:.{digits}f} +- {100 * error:.{digits}f}%"


def share_text(share: float, trials: int, what: str) -> str:
    """Write a share of few trials, as in "7 of 20 fits (90% interval: 20% to 53%)".

    With few trials the interval is lopsided, so both of its ends are given.

    Parameters
    ----------
    share
        The successes over the trials.
    trials
        The number of independent trials.
    what
        The trials' name, in the plural.
    """
    centre = (trials * share + CREDIBLE_SIGMAS**2 / 2) / (trials + CREDIBLE_SIGMAS**2)
    half_width = float(share_error(share, trials, CREDIBLE_SIGMAS))
    low = max(centre - half_width, 0.0)
    high = centre + half_width
    return f"{round(share * trials)} of {trials} {what} (90% interval: {low:.0%} to {high:.0%})"
