"""Whether many short chains have converged.

Chains that share a starting point form a superchain. Nested R-hat compares the superchains' means
with the scatter of the draws. Unlike the usual R-hat, it tends to 1 for correct chains however
short each is.

References
----------
Margossian et al., arXiv:2110.13017. Vehtari et al., arXiv:1903.08008, for the effective samples.
"""

import numpy as np
from scipy.special import chdtri

#: The number of superchains.
SUPERCHAINS = 4

# Correct chains fail the test of all parameters together at most this often.
_FALSE_ALARMS = 0.01


def _varying(draws: np.ndarray) -> np.ndarray:
    """Turn (draw, chain, value) into (value, chain, draw), for the values that vary throughout.

    A fixed parameter does not, and nor does a curve where it is often zero.
    """
    varies = (np.ptp(draws, axis=(0, 1)) > 0) & (np.mean(draws == 0, axis=(0, 1)) < 0.1)
    return draws[..., varies].T


def least_effective_size(draws: np.ndarray) -> float:
    """Find the least bulk effective sample size among draws shaped (draw, chain, value)."""
    from arviz_stats.base import array_stats  # slow to import, and a finished run never needs it

    return float(np.nan_to_num(array_stats.ess(_varying(draws))).min(initial=np.inf))


def largest_r_hat(draws: np.ndarray) -> float:
    """Find the largest rank-normalised nested R-hat among draws shaped (draw, chain, value)."""
    from arviz_stats.base import array_stats

    superchains = np.arange(draws.shape[1]) % SUPERCHAINS
    r_hats = array_stats.rhat_nested(_varying(draws), superchains)
    return float(np.nan_to_num(r_hats, nan=np.inf).max(initial=1))


def r_hat_limit(parameters: int, effective_samples: float) -> float:
    """Find the nested R-hat that correct chains exceed in no parameter, 99 times in 100.

    With K superchains and N effective samples in all, each superchain's mean has K / N of the
    posterior's variance. R-hat^2 - 1 is then K / N times a chi-square of K - 1 degrees of freedom,
    over K - 1. Each parameter is tested twice, for its location and its scale.
    """
    freedom = SUPERCHAINS - 1
    quantile = chdtri(freedom, _FALSE_ALARMS / (2 * parameters))
    return float(np.sqrt(1 + SUPERCHAINS / effective_samples * quantile / freedom))
