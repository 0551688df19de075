"""A user's own systematic error of each event's measurement."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from experiments.errors import InputError

#: `(theta_1, theta_2, phi) -> (shift of theta_1, shift of theta_2)`, on arrays of one shape.
type Bias = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[ArrayLike, ArrayLike]]


def checked_shifts(bias: Bias, events: np.ndarray, phi: np.ndarray) -> np.ndarray:
    """Call a bias function, and check what it returns.

    Parameters
    ----------
    bias
        The user's function.
    events
        The true values, with theta_1 and theta_2 along the first axis.
    phi
        Each event's size of bias, shaped like theta_1.

    Returns
    -------
    numpy.ndarray
        The shifts, shaped like `events`.

    Raises
    ------
    InputError
        If the function raises, or returns anything but two finite shifts.
    """
    try:
        shifts = bias(events[0].copy(), events[1].copy(), phi)
    except Exception as error:
        raise InputError(f"the function bias(theta_1, theta_2, phi) raised {error!r}") from error
    wrong_form = InputError(
        "the bias function must return two shifts, each a number or an array shaped like theta_1"
    )
    # One array of two catalogs would unpack into two rows, and pass for a pair of shifts.
    if not isinstance(shifts, tuple | list) and np.shape(shifts) != events.shape:
        raise wrong_form
    try:
        first, second = (np.broadcast_to(shift, phi.shape) for shift in shifts)
        both = np.array([first, second], float)
    except (TypeError, ValueError) as error:
        raise wrong_form from error
    if not np.isfinite(both).all():
        theta = events[:, ~np.isfinite(both).all(axis=0)][:, 0]
        raise InputError(f"the bias function is not finite at theta = {theta.round(3).tolist()}")
    return both
