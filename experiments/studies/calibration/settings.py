"""The settings under `calibration`."""

from dataclasses import dataclass


@dataclass
class CalibrationConfig:
    """The settings of `study=calibration`.

    Attributes
    ----------
    catalogs
        The number of populations to draw from the prior, simulate and fit.
    """

    catalogs: int = 100
