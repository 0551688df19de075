"""`study=injections`: a campaign of simulated sources, for estimating selection effects."""

from collections.abc import Mapping

import xarray as xr

from experiments.studies.common.mocks.plan import SimulationPlan
from orchestrator import Runner, Task

plan = SimulationPlan.of


async def run(plan: SimulationPlan, runner: Runner) -> Task:
    """Search the shards, and join what they find."""
    return await plan.injections(runner)


def headline(scalars: Mapping[str, float | str]) -> str:
    """State how many sources were drawn and found."""
    return (
        f"found {scalars['summary/found']} of {scalars['summary/drawn']} sources "
        f"({scalars['summary/found_fraction']:.3%}); "
        f"{scalars['summary/waveform_failures']} waveform failures"
    )


def table(tree: xr.DataTree) -> str:
    """State what the best-case cut of arXiv:2510.06220 passes and loses."""
    summary = tree["summary"]
    return (
        f"The best-case cut passes {float(summary['best_case_pass_fraction']):.1%} of the sources "
        f"and loses {int(summary['best_case_lost'])} of those above the threshold."
    )
