"""`study=pe`: a mock catalog, with posterior samples for each event."""

from typing import Any

import numpy as np
import xarray as xr

from experiments.studies.common.mocks.plan import SimulationPlan
from orchestrator import Runner, Task

plan = SimulationPlan.of


async def run(plan: SimulationPlan, runner: Runner) -> Task:
    """Observe until the catalog is complete, and sample every event."""
    return await plan.events(runner)


def headline(scalars: dict[str, Any]) -> str:
    """The catalog's size and rate."""
    return (
        f"{scalars['summary/event_count']} events with {scalars['summary/pe_method']} PE in "
        f"{scalars['summary/analysis_time']:.4g} yr, at a local rate of "
        f"{scalars['summary/true_rate']:.3g} / Gpc^3 / yr; "
        f"{scalars['summary/waveform_failures']} waveform failures"
    )


def table(tree: xr.DataTree) -> str:
    """The spread of the events' SNRs."""
    lowest, median, highest = np.quantile(tree["truth"]["snr"], [0, 0.5, 1])
    return f"Observed SNRs run from {lowest:.1f} to {highest:.1f}, with a median of {median:.1f}."
