"""Moving simulated sources into an observing time that is known only once they are found."""

from collections.abc import Mapping

import numpy as np

from experiments.simulation.network import START_TIME, sidereal_time


def time_shifts(times: np.ndarray, factor: float) -> np.ndarray:
    """Compute the delays, in seconds, that stretch an observation's GPS times by a factor."""
    return (factor - 1) * (times - START_TIME)


def delayed(columns: Mapping[str, np.ndarray], delay: np.ndarray | float) -> dict[str, np.ndarray]:
    """Make sources merge `delay` seconds later, and give the detectors the same signals.

    The right ascension advances with the sidereal time, which keeps the direction as seen from
    the Earth. The population is isotropic and steady, so the new sources are as likely as the old.
    """
    moved = dict(columns)
    if "geocent_time" in moved:
        moved["geocent_time"] = columns["geocent_time"] + delay
    if "ra" in moved:
        turn = sidereal_time(np.asarray(START_TIME + delay)) - sidereal_time(START_TIME)
        moved["ra"] = (columns["ra"] + turn) % (2 * np.pi)
    return moved
