"""`correlation.bias`: a function from a user's own file."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from experiments.correlation.bias import checked_shifts
from experiments.errors import InputError
from experiments.studies.common.own import read_own_code
from orchestrator.own_code import OwnCode


@dataclass(frozen=True)
class OwnBias:
    """A `Bias` that can be part of a task's config.

    Attributes
    ----------
    code
        The user's file and the user's modules that it imports, whose text is part of each key.
    name
        The function's name in that file.
    """

    kind: ClassVar[str] = "bias"

    code: OwnCode
    name: str

    @classmethod
    def read(cls, text: str, phi: float) -> OwnBias:
        """Load a function, and try it on a few events before anything runs.

        Parameters
        ----------
        text
            `FILE.py:FUNCTION`.
        phi
            The size of bias to try it with.

        Raises
        ------
        InputError
            If there is no such function, or it does not return two finite shifts.
        """
        path, _, name = text.rpartition(":")
        if not path:
            raise InputError(f"correlation.bias is {text!r}, but must be FILE.py:FUNCTION")
        bias = cls(read_own_code("correlation.bias", path), name)
        if not callable(getattr(bias.code.load(), name, None)):
            raise InputError(f"correlation.bias: {path} defines no function {name}")
        events = np.random.default_rng(0).standard_normal((2, 20, 30))
        try:
            checked_shifts(bias, events, np.full(events.shape[1:], phi))
        except InputError as error:
            raise InputError(f"correlation.bias: {error}") from error
        return bias

    def __call__(
        self, theta_1: np.ndarray, theta_2: np.ndarray, phi: np.ndarray
    ) -> tuple[ArrayLike, ArrayLike]:
        """Compute the shift of each parameter."""
        with self.code.imports():
            return getattr(self.code.load(), self.name)(theta_1, theta_2, phi)
