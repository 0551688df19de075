"""The settings under `data`."""

from dataclasses import dataclass, field


@dataclass
class DataConfig:
    """The user's files, or a stored mock catalog. docs/data.md explains each key."""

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
    run: str | None = None
    injections_run: str | None = None
    store: str | None = None

    @property
    def names_a_run(self) -> bool:
        """Whether the data are the mock catalog of a stored run."""
        return self.run is not None or self.injections_run is not None

    @property
    def is_given(self) -> bool:
        """Whether there are data, so that nothing is simulated."""
        return self.names_a_run or self.events is not None or self.injections is not None
