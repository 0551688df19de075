"""The settings under `calibration`."""

from dataclasses import dataclass


@dataclass
class CalibrationConfig:
    """`study=calibration`."""

    catalogs: int = 100
