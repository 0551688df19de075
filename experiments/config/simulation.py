"""The settings of simulated injections and mock catalogs."""

from dataclasses import dataclass, field

from omegaconf import II

from experiments.config.choice import Choice


@dataclass
class CatalogConfig:
    """The mock catalog. Of `size` and `years`, one follows from the other and the `rate`."""

    size: int | None = None
    years: float | None = None
    rate: float = 15.4
    seed: int = II("seed")


@dataclass
class InjectionsConfig:
    """The simulated injections. Without `draws`, a fit makes as many as its truth needs."""

    draws: int | None = None
    seed: int = II("seed")


@dataclass
class DetectorsConfig:
    """Each site's noise curve: PyCBC's name for it, or a file that holds an ASD or a PSD."""

    source: str = "name"
    ligo: str | None = None
    virgo: str | None = None
    sites: dict[str, str | None] = field(default_factory=dict)
    columns: dict[str, int] = field(default_factory=dict)


@dataclass
class WaveformConfig:
    """The simulated signals."""

    approximant: str = "IMRPhenomXP"
    f_low: float = 20.0
    f_high: float = 1024.0
    f_reference: float = 20.0
    precession_version: int = 104
    max_failures: int = 0


@dataclass
class SnrConfig(Choice):
    """The detection rule."""

    threshold: float = 11.0
    statistic: str = "complex"
    prefilter: str = "safe"
