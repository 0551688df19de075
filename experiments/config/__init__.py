"""The schema of the configuration. Each group has one, so that mixed sweeps compose."""

from dataclasses import dataclass, field
from typing import Any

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
    WaveformConfig,
)
from experiments.studies.calibration.settings import CalibrationConfig
from experiments.studies.catalog_variance.settings import BootstrapConfig
from experiments.studies.correlation.settings import CorrelationConfig
from experiments.studies.threshold.settings import ThresholdConfig


@dataclass
class CutConfig(Choice):
    """The limit on Monte Carlo error."""

    max_variance: float = 1.0
    #: Also find ln Z under a looser cut. By default, where a sweep gives Bayes factors.
    check_looser: bool | None = None


@dataclass
class Config:
    """One job."""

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
    cut: CutConfig = field(default_factory=CutConfig)
    likelihood: Choice = field(default_factory=Choice)
    sampler: SamplerConfig = field(default_factory=SamplerConfig)
    bootstrap: BootstrapConfig = field(default_factory=BootstrapConfig)
    threshold: ThresholdConfig = field(default_factory=ThresholdConfig)
    calibration: CalibrationConfig = field(default_factory=CalibrationConfig)
    correlation: CorrelationConfig = field(default_factory=CorrelationConfig)
    report: ReportConfig = field(default_factory=ReportConfig)
    export: ExportConfig = field(default_factory=ExportConfig)
    prune: PruneConfig = field(default_factory=PruneConfig)
    cluster: ClusterConfig = field(default_factory=ClusterConfig)
