"""Statistics of importance weights, and ways to resample them.

Log weights need not be normalised, and may be -inf.
"""

import numpy as np

#: Above this Pareto k, importance sampling converges too slowly to be of use (arXiv:1507.02646).
MAX_PARETO_K = 0.7
#: With fewer effective samples, a 5% quantile rests on under five of them.
FEWEST_EFFECTIVE_SAMPLES = 100

_FEWEST_TAIL_WEIGHTS = 5


def normalised(ln_weights: np.ndarray) -> np.ndarray:
    """Turn log weights into weights that sum to 1."""
    weights = np.exp(ln_weights - ln_weights.max())
    return weights / weights.sum()


def effective_size(ln_weights: np.ndarray) -> float:
    """Compute Kish's effective sample size, (sum w)^2 / sum w^2. It is 0 if all weights are."""
    if not np.isfinite(ln_weights).any():
        return 0.0
    return float(1 / np.sum(normalised(ln_weights) ** 2))


def capped(ln_weights: np.ndarray, size: float) -> np.ndarray:
    """Truncate the largest weights just enough to reach an effective sample size.

    This biases the weights, and serves only to fit proposals: a fit to a few heavy points would
    collapse onto them.

    Parameters
    ----------
    ln_weights
        The log weights, of which at least one is finite.
    size
        The effective sample size to reach. If fewer weights are above zero, they become equal.

    Returns
    -------
    numpy.ndarray
        The log weights under a ceiling, which is found by bisection.

    References
    ----------
    Ionides (2008), "Truncated importance sampling", J. Comput. Graph. Stat. 17, 295.
    """
    if effective_size(ln_weights) >= size:
        return ln_weights
    finite = np.sort(ln_weights[np.isfinite(ln_weights)])
    low = finite[-min(int(size) + 1, finite.size)]
    high = finite[-1]
    for _ in range(30):
        middle = (low + high) / 2
        if effective_size(np.minimum(finite, middle)) >= size:
            low = middle
        else:
            high = middle
    return np.minimum(ln_weights, low)


def resample(rng: np.random.Generator, ln_weights: np.ndarray, size: int) -> np.ndarray:
    """Draw an equal-weight sample by systematic resampling.

    Parameters
    ----------
    rng
        The source of random numbers.
    ln_weights
        The log weight of each row.
    size
        The number of draws.

    Returns
    -------
    numpy.ndarray
        Row numbers in random order. Each occurs as often as its weight says, to within one.
    """
    cumulative = np.cumsum(normalised(ln_weights))
    positions = (np.arange(size) + rng.random()) / size * cumulative[-1]
    return rng.permutation(np.searchsorted(cumulative, positions, side="right"))


def thinned_chains(count: int, chains: int, size: int) -> np.ndarray:
    """Choose evenly spaced draws of Markov chains.

    Parameters
    ----------
    count, chains
        The number of draws, which take turns among so many chains.
    size
        The number to choose, which is rounded up to a multiple of `chains`.

    Returns
    -------
    numpy.ndarray
        Row numbers that take turns in the same way. If there are too few, some repeat.
    """
    iterations = np.linspace(0, count // chains - 1, -(-size // chains)).round().astype(int)
    return (chains * iterations[:, None] + np.arange(chains)).ravel()


def coupled_resample(
    rng: np.random.Generator, ln_weights: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draw an equal-weight sample that changes little when the weights change little.

    Two calls with equal generators and similar weights return mostly the same rows, so the noise
    of resampling cancels from the difference of two posteriors. Copy j of a row is given the time
    (j + u) / weight, with a uniform u for each row, and the earliest copies are kept.

    Parameters
    ----------
    rng, ln_weights, size
        As for `resample`.

    Returns
    -------
    rows : numpy.ndarray
        Row numbers in random order.
    uniforms : numpy.ndarray
        A uniform number for each draw, coupled in the same way, for any further random variable.
    """
    offsets, uniforms = rng.random((2, ln_weights.size))
    weights = normalised(ln_weights)
    # By time t there are t copies on average, with a variance below t. Allow for 6 sigma.
    last_time = size + 6 * np.sqrt(size) + 10
    counts = np.ceil(weights * last_time - offsets).astype(int)
    rows = np.repeat(np.arange(weights.size), counts)
    copies = np.arange(rows.size) - np.repeat(np.cumsum(counts) - counts, counts)
    kept = np.argsort((copies + offsets[rows]) / weights[rows])[:size]
    kept = rng.permutation(kept)
    # Steps of the golden ratio spread the numbers of one row's copies evenly.
    return rows[kept], (uniforms[rows[kept]] + copies[kept] * (np.sqrt(5) - 1) / 2) % 1


def thin(rng: np.random.Generator, weights: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Reduce a weighted sample without repeating a row, and without biasing any mean.

    Rows above a threshold weight all stay as they are. Each lighter row stays with the probability
    weight / threshold, and then has the threshold as its weight.

    Parameters
    ----------
    rng
        The source of random numbers.
    weights
        The weight of each row, not its logarithm.
    size
        The most rows to keep.

    Returns
    -------
    rows : numpy.ndarray
        Distinct row numbers in random order.
    weights : numpy.ndarray
        Their new weights, with the same sum as before.

    References
    ----------
    Fearnhead and Clifford (2003), "On-line inference for hidden Markov models via particle
    filters", J. R. Stat. Soc. B 65, 887.
    """
    order = np.argsort(-weights)[: np.count_nonzero(weights)]
    kept = weights[order]
    if order.size > size:
        # If the i heaviest rows stay, the others share the remaining weight among size - i rows.
        thresholds = np.cumsum(kept[::-1])[::-1][:size] / (size - np.arange(size))
        heavy = int(np.argmax(kept[:size] <= thresholds))
        light = rng.permutation(order[heavy:])
        order = np.append(order[:heavy], light[resample(rng, np.log(weights[light]), size - heavy)])
        kept = np.append(kept[:heavy], np.full(size - heavy, thresholds[heavy]))
    shuffle = rng.permutation(order.size)
    return order[shuffle], kept[shuffle]


def weight_problems(effective: float, wanted: int, tail_shape: float) -> list[str]:
    """List the reasons not to trust an importance sample.

    Parameters
    ----------
    effective, wanted
        Its effective sample size, and the size that was asked for.
    tail_shape
        The Pareto k of its weights.

    Returns
    -------
    list of str
        The reasons, or none.
    """
    problems = []
    if effective < wanted:
        problems.append(f"only {effective:.0f} of {wanted} effective samples")
    if tail_shape > MAX_PARETO_K:
        problems.append(f"heavy-tailed weights (Pareto k = {tail_shape:.2f})")
    return problems


def pareto_k(ln_weights: np.ndarray) -> float:
    """Estimate the shape k of the tail of the weights, with ArviZ.

    Parameters
    ----------
    ln_weights
        The log weights of independent draws.

    Returns
    -------
    float
        The shape of a generalised Pareto distribution fitted to the largest weights. It is inf if
        too few weights are above zero for a fit, and -inf if the largest are all equal.

    References
    ----------
    Vehtari, Simpson, Gelman, Yao and Gabry, "Pareto smoothed importance sampling",
    arXiv:1507.02646.
    """
    from arviz_stats.base import array_stats  # slow to import, and a finished run never needs it

    weights = np.sort(normalised(ln_weights[np.isfinite(ln_weights)]))
    # ArviZ fits this many weights, and raises an error in the two cases below.
    tail_size = int(min(weights.size / 5, 3 * np.sqrt(weights.size)))
    if tail_size < _FEWEST_TAIL_WEIGHTS:
        return np.inf
    if weights[-1] - weights[-tail_size] <= 1e-9 * weights[-1]:
        return -np.inf
    with np.errstate(all="ignore"):
        shape = array_stats.pareto_khat(weights, chain_axis=None, r_eff=1, tail="right")
    # The fit fails where much of the tail has underflowed to zero beside the largest weight.
    return np.inf if np.isnan(shape) else float(shape)
