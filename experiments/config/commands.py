"""The settings that say where and how a command runs, and never change a number."""

from dataclasses import dataclass


@dataclass
class ReportConfig:
    """The settings of the report.

    Attributes
    ----------
    figures
        Whether to draw any figure.
    events
        How many mock events get a corner plot.
    """

    figures: bool = True
    events: int | None = None


@dataclass
class ExportConfig:
    """`study=export`."""

    folder: str = "exports"


@dataclass
class PruneConfig:
    """The settings of `study=prune`.

    Attributes
    ----------
    days
        The age from which an unused result may go.
    delete
        Whether to delete such results, rather than count them.
    """

    days: float = 7.0
    delete: bool = False


@dataclass
class ClusterConfig:
    """Where tasks run. docs/clusters.md explains each key."""

    address: str | None = None
    max_actors: int | None = None
    gpus: int | None = None
    max_gpus: int = 8
    actors_per_gpu: int = 4
    actor_memory_gb: float = 0.0
    idle_seconds: float = 30.0
    start_seconds: float = 1200.0
    outage_seconds: float = 600.0
    retries: int = 2
