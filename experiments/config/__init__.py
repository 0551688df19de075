"""The schema of the configuration. Each group has one, so that mixed sweeps compose."""

from dataclasses import dataclass, field, make_dataclass
from typing import TYPE_CHECKING, Any

from experiments.config.choice import Choice
from experiments.config.commands import ClusterConfig, ExportConfig, PruneConfig, ReportConfig
from experiments.config.data import DataConfig
from experiments.config.model import ModelConfig
from experiments.config.sampling import PeConfig, SamplerConfig
from experiments.config.simulation import (
    CatalogConfig,
    DetectorsConfig,
    InjectionsConfig,
    SnrConfig,
    TruthConfig,
    WaveformConfig,
)
from experiments.limits import DEFAULT_MAX_VARIANCE
from experiments.studies.declarations import built_in_studies


@dataclass
class CutConfig(Choice):
    """The group `cut`: the limit on Monte Carlo error. docs/configuration.md explains each key."""

    max_variance: float = DEFAULT_MAX_VARIANCE
    #: Also find ln Z under a looser cut. By default, where a sweep gives Bayes factors.
    check_looser: bool | None = None


@dataclass
class SharedConfig:
    """The settings of a job that belong to no single study. docs/configuration.md lists them."""

    store: str = "results.zarr"
    name: str | None = None
    seed: int = 0
    dry_run: bool = False
    recompute: list[str] = field(default_factory=list)
    params: dict[str, Any] = field(default_factory=dict)
    study: Choice = field(default_factory=Choice)
    data: DataConfig = field(default_factory=DataConfig)
    catalog: CatalogConfig = field(default_factory=CatalogConfig)
    injections: InjectionsConfig = field(default_factory=InjectionsConfig)
    detectors: DetectorsConfig = field(default_factory=DetectorsConfig)
    waveform: WaveformConfig = field(default_factory=WaveformConfig)
    snr: SnrConfig = field(default_factory=SnrConfig)
    pe: PeConfig = field(default_factory=PeConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    truth: TruthConfig = field(default_factory=TruthConfig)
    cut: CutConfig = field(default_factory=CutConfig)
    likelihood: Choice = field(default_factory=Choice)
    sampler: SamplerConfig = field(default_factory=SamplerConfig)
    report: ReportConfig = field(default_factory=ReportConfig)
    export: ExportConfig = field(default_factory=ExportConfig)
    prune: PruneConfig = field(default_factory=PruneConfig)
    cluster: ClusterConfig = field(default_factory=ClusterConfig)


if TYPE_CHECKING:

    class Config(SharedConfig):
        """The settings of one job: the shared ones, and the groups that the studies declare."""

        def __getattr__(self, section: str) -> Any: ...

else:
    Config = make_dataclass(
        "Config",
        [
            (name, section, field(default_factory=section))
            for study in built_in_studies().values()
            for name, section in study.sections.items()
        ],
        bases=(SharedConfig,),
    )
