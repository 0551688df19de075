"""The length of a differential-evolution move, which both samplers' walks use."""

import numpy as np


def step_lengths(rng: np.random.Generator, moving: np.ndarray) -> np.ndarray:
    """Draw the factor by which each walker multiplies the difference of two other points.

    For a normal target and d moving coordinates, the best factor is 2.38 / sqrt(2 d). This one is
    sqrt(2 / (d + 1)), times a log-uniform number between 0.37 and 2. The range is tuned. It holds
    the best factor, and leans to shorter steps, which suit ridges and funnels.

    Parameters
    ----------
    rng
        The source of random numbers.
    moving
        Whether each coordinate moves, shaped (walker, dimension).

    Returns
    -------
    numpy.ndarray
        The factors, shaped (walker, 1).

    References
    ----------
    ter Braak (2006), "A Markov chain Monte Carlo version of the genetic algorithm differential
    evolution", Stat. Comput. 16, 239. Moves of a random subset of the coordinates are from Vrugt et
    al. (2009), Int. J. Nonlinear Sci. Numer. Simul. 10, 273.
    """
    lengths = np.exp(rng.uniform(-1, 0.7, len(moving))) * np.sqrt(2 / (moving.sum(axis=1) + 1))
    return lengths[:, None]
