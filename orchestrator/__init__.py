"""Runs content-keyed tasks on Ray actors. It knows no physics."""

from orchestrator.cluster import Cluster, ClusterError
from orchestrator.costs import Cost
from orchestrator.gather import CellOutcome, RunInfo, gather_run
from orchestrator.keys import InputFile
from orchestrator.runner import Runner, TaskFailedError
from orchestrator.tasks import Done, Scalars, Task, TaskType

__all__ = [
    "CellOutcome",
    "Cluster",
    "ClusterError",
    "Cost",
    "Done",
    "InputFile",
    "RunInfo",
    "Runner",
    "Scalars",
    "Task",
    "TaskFailedError",
    "TaskType",
    "gather_run",
]
