"""The settings of simulated injections and mock catalogs. docs/simulation.md explains each."""

from dataclasses import dataclass, field

from omegaconf import II

from experiments.config.choice import Choice
from experiments.config.model import ModelConfig
from experiments.limits import DEFAULT_COSMOLOGY
from experiments.simulation import defaults


@dataclass
class TruthConfig(ModelConfig):
    """The population that a mock catalog is drawn from.

    Attributes
    ----------
    kind
        "model" for the fitted model, "fit" or "table". A preset of `conf/model` sets no kind,
        and fills in the inherited fields instead.
    run, store, draw
        For "fit": the name or id of the run, its store if that is not the command's own, and the
        number of the posterior draw.
    file, cosmology
        For "table": the file of mergers, and the cosmology of its redshifts.
    mergers_per_year
        For "table": the mergers a year of the whole table, in place of `catalog.rate`.
    """

    kind: str = "preset"
    run: str | None = None
    store: str | None = None
    draw: int = 0
    file: str | None = None
    cosmology: str = DEFAULT_COSMOLOGY
    mergers_per_year: float | None = None

    @property
    def is_fitted_model(self) -> bool:
        """Whether the catalog is drawn from `model`, as it is if nothing else is described."""
        return self.kind == "model" or (self.kind == "preset" and not self.components)


@dataclass
class CatalogConfig:
    """The mock catalog. Of `size` and `years`, one follows from the other and the `rate`.

    Without a `rate`, it is that of the stored fit's draw, or else the default local rate.
    """

    size: int | None = None
    years: float | None = None
    rate: float | None = None
    seed: int = II("seed")


@dataclass
class InjectionsConfig:
    """The simulated injections. Without `draws`, a fit makes as many as its truth needs."""

    draws: int | None = None
    seed: int = II("seed")


@dataclass
class DetectorsConfig:
    """Each site's noise curve: LAL's name for it, or a file that holds an ASD or a PSD."""

    source: str = "name"
    ligo: str | None = None
    virgo: str | None = None
    sites: dict[str, str | None] = field(default_factory=dict)
    columns: dict[str, int] = field(default_factory=dict)


@dataclass
class WaveformConfig:
    """The simulated signals."""

    approximant: str = defaults.APPROXIMANT
    f_low: float = defaults.F_LOW
    f_high: float = defaults.F_HIGH
    f_reference: float = defaults.F_REFERENCE
    precession_version: int = defaults.PRECESSION_VERSION
    max_failures: int = 0


@dataclass
class SnrConfig(Choice):
    """The detection rule."""

    threshold: float = defaults.SNR_THRESHOLD
    statistic: str = defaults.SNR_STATISTIC
    prefilter: str = defaults.PREFILTER
