"""The settings under `data`."""

from dataclasses import dataclass, field


@dataclass
class DataConfig:
    """The user's files."""

    events: str | None = None
    injections: str | None = None
    event_table: str | None = None
    folder: str | None = None
    max_far: float | None = None
    min_snr: float | None = None
    listed: list[str] = field(default_factory=list)
    listed_far: float | None = None
    include: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    label_of: dict[str, str] = field(default_factory=dict)
    prior_of: dict[str, str] = field(default_factory=dict)
    unknown_prior: str | None = None
    max_samples: int | None = None
    total_generated: float | None = None
    analysis_time: float | None = None
