"""Enough injections and PE samples that a mock catalog's true population passes the cut.

A fit whose cut excludes the truth cannot find it, however well it converges.
"""

from dataclasses import dataclass, replace
from math import ceil

import xarray as xr

from experiments.errors import InputError
from experiments.population import Model
from experiments.population.cuts import Cut
from experiments.population.recovery import error_at_truth
from experiments.studies.common.mocks.plan import SimulationPlan
from experiments.studies.data import as_tables
from orchestrator import Runner, Task, TaskType

# The errors are noisy estimates, so a new size aims at half of what the cut allows.
_AIM = 0.5
# A few large weights can exaggerate an error, so one step multiplies a size by no more than this.
_LARGEST_STEP = 16
# About an hour of injections, and 3 GB of samples. A larger simulation must be asked for.
_MOST_DRAWS, _MOST_SAMPLES, _MOST_SAMPLES_IN_ALL = 10**9, 200_000, 2 * 10**7


@dataclass(frozen=True)
class TruthCheck:
    """A true population, and the cut that it must pass."""

    model: Model
    point: dict[str, float]
    cut: Cut


@dataclass(frozen=True)
class _Size:
    """One size of a simulation, and the error that it causes as a multiple of the cut's limit."""

    key: str
    value: int
    given: bool
    excess: float
    step: int
    most: int

    def grown(self, allowed: float) -> int:
        """The size at which the error, which falls as 1 / size, would be the allowed one."""
        if self.given or self.excess <= allowed:
            return self.value
        wanted = self.value * min(self.excess / allowed, _LARGEST_STEP)
        return max(self.value, min(ceil(wanted / self.step) * self.step, self.most))


def _check(check: TruthCheck, catalog: xr.DataTree, injections: xr.DataTree) -> xr.Dataset:
    tables = as_tables(check.model.columns, catalog, injections)
    errors = error_at_truth(check.model, check.point, check.cut, *tables)
    return xr.Dataset(errors._asdict() | {"event_count": tables[0].sizes["event"]})


TRUTH_CHECK = TaskType("truth_check", 1, _check, resource="gpu")


async def passing_data(simulation: SimulationPlan, cut: Cut, runner: Runner) -> tuple[Task, Task]:
    """The tasks of a mock's events and injections, at sizes with which its truth passes the cut.

    Raises
    ------
    InputError
        If a size that the user gave is too small, or the simulation would grow past its limits.
    """
    population = simulation.observed.population
    check = TruthCheck(population.model, population.point, cut)
    while True:
        data = await simulation.events(runner), await simulation.injections(runner)
        errors = (await runner.run(TRUTH_CHECK(check, *data))).scalars
        if errors["excess"] < 1:
            return data
        sizes = _sizes(simulation, errors)
        fixed = [size for size in sizes if size.given]
        room = 1 - sum(size.excess for size in fixed)
        if room <= 0:
            raise _refusal(errors["excess"], fixed)
        allowed = _AIM * room / max(len(sizes) - len(fixed), 1)
        samples, draws = (size.grown(allowed) for size in sizes)
        if (samples, draws) == (simulation.samples, simulation.draws):
            raise _refusal(errors["excess"], sizes)
        simulation = replace(simulation, samples=samples, draws=draws)


def _sizes(simulation: SimulationPlan, errors: dict[str, float]) -> list[_Size]:
    config = simulation.config
    samples = _Size(
        key=simulation.samples_key,
        value=simulation.samples,
        given=getattr(config.pe, simulation.samples_key.removeprefix("pe.")) is not None,
        excess=errors["excess_events"],
        step=1000,
        most=min(_MOST_SAMPLES, _MOST_SAMPLES_IN_ALL // int(errors["event_count"])),
    )
    draws = _Size(
        key="injections.draws",
        value=simulation.draws,
        given=config.injections.draws is not None,
        excess=errors["excess_selection"],
        step=10**6,
        most=_MOST_DRAWS,
    )
    return [samples, draws]


def _refusal(excess: float, sizes: list[_Size]) -> InputError:
    allowed, advice = _AIM / len(sizes), []
    for size in sizes:
        if size.excess > allowed:
            needed = size.value * size.excess / allowed
            advice.append(f"{size.key} from {size.value}")
            if needed < float("inf"):
                advice[-1] += f" to about {float(f'{needed:.2g}'):.0f}"
    if any(size.given for size in sizes):
        advice[-1] += "; a size that is left out is chosen for you"
    return InputError(
        "the cut excludes the true population, so the fit could not find it: the Monte Carlo "
        f"error there is {excess:.3g} times its limit. Raise {' and '.join(advice)}"
    )
