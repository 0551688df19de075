"""`study=pe`: a mock catalog, with posterior samples for each event."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from experiments.studies.common.mocks.plan import SimulationPlan
from orchestrator import Runner, Task

plan = SimulationPlan.of


async def run(plan: SimulationPlan, runner: Runner) -> Task:
    """Observe until the catalog is complete, and sample every event."""
    return await plan.events(runner)


def headline(scalars: Mapping[str, float | str]) -> str:
    """State the catalog's size, observing time and rate."""
    if "summary/true_rate" in scalars:
        rate = f"local rate of {scalars['summary/true_rate']:.3g}"
    else:
        rate = f"mean rate of {scalars['summary/true_mean_rate']:.3g}"
    return (
        f"{scalars['summary/event_count']} events with {scalars['summary/pe_method']} PE in "
        f"{scalars['summary/analysis_time']:.4g} yr, at a {rate} / Gpc^3 / yr; "
        f"{scalars['summary/waveform_failures']} waveform failures"
    )


def table(tree: xr.DataTree) -> str:
    """State the spread of the events' SNRs."""
    lowest, median, highest = np.quantile(tree["truth"]["snr"], [0, 0.5, 1])
    return f"Observed SNRs run from {lowest:.1f} to {highest:.1f}, with a median of {median:.1f}."
