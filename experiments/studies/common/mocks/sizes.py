"""Enough injections and PE samples that a mock catalog's true population passes the cut.

A fit whose cut excludes the truth cannot find it, however well it converges.
"""

from dataclasses import dataclass, replace
from math import ceil

import xarray as xr

from experiments.errors import InputError
from experiments.population.cuts import Cut
from experiments.population.recovery import error_at_truth
from experiments.simulation.sources import Population
from experiments.studies.common import versions
from experiments.studies.common.mocks.plan import SimulationPlan
from experiments.studies.data import tables_for
from orchestrator import Cost, Runner, Task, TaskType

# The errors are noisy estimates, so a new size aims at half of what the cut allows.
_AIM = 0.5
# A few large weights can exaggerate an error, so one step multiplies a size by no more than this.
_LARGEST_STEP = 16
# About an hour of injections, and 3 GB of samples. A larger simulation must be asked for.
_MOST_DRAWS = 10**9
_MOST_SAMPLES = 200_000
_MOST_SAMPLES_IN_ALL = 2 * 10**7


@dataclass(frozen=True)
class TruthCheck:
    """A true `population`, and the `cut` that it must pass."""

    population: Population
    cut: Cut


@dataclass(frozen=True)
class _Size:
    """The number of samples of each event, or of injections.

    Attributes
    ----------
    key, value
        Its config key, and its present value.
    given
        Whether the user has set it, so that it must stay.
    excess
        The Monte Carlo error that it causes, as a multiple of the cut's limit.
    step, most
        It grows to a multiple of `step`, and at most to `most`.
    """

    key: str
    value: int
    given: bool
    excess: float
    step: int
    most: int

    def grown(self, allowed: float) -> int:
        """Find the size at which the error, which falls as 1 / size, would be the allowed one."""
        if self.given or self.excess <= allowed:
            return self.value
        wanted = self.value * min(self.excess / allowed, _LARGEST_STEP)
        return max(self.value, min(ceil(wanted / self.step) * self.step, self.most))


def _check(check: TruthCheck, events: xr.DataTree, injections: xr.DataTree) -> xr.Dataset:
    model = check.population.model
    tables = tables_for(model, events, injections)
    errors = error_at_truth(model, check.population.values, check.cut, *tables)
    return xr.Dataset(errors._asdict() | {"event_count": tables[0].sizes["event"]})


def _check_cost(check: TruthCheck, events: Cost, injections: Cost) -> Cost:
    """A dry run cannot know the error, and takes the sizes to be enough."""
    errors = dict.fromkeys(("excess", "excess_events", "excess_selection"), 0.0)
    return Cost(4, scalars=errors | {"event_count": events.facts["events"]})


TRUTH_CHECK = TaskType(
    "truth_check", 1, _check, resource="gpu", estimate=_check_cost, shared_code=versions.LIKELIHOOD
)


async def passing_data(simulation: SimulationPlan, cut: Cut, runner: Runner) -> tuple[Task, Task]:
    """Grow a mock's samples and injections until its true population passes the cut.

    Parameters
    ----------
    simulation
        The mock. A table of mergers has no density to check, and keeps its sizes.
    cut
        The fit's limit on the Monte Carlo error.
    runner
        It runs the simulation at each size.

    Returns
    -------
    events, injections
        Their tasks. With a truth of its own, the events do not depend on the fitted model.

    Raises
    ------
    InputError
        If a size that the user gave is too small, or the simulation would grow past its limits.
    """
    population = simulation.observed.population
    while True:
        events = await simulation.events(runner)
        injections = await simulation.injections(runner)
        if not isinstance(population, Population):
            return events, injections
        check = TRUTH_CHECK(TruthCheck(population, cut), events=events, injections=injections)
        errors = (await runner.run(check)).scalars
        samples, draws = _sizes(simulation, errors)
        if not simulation.config.truth.is_fitted_model:
            # Each model has its own injections, and all must get the same samples. So the samples
            # are settled first, by their own error alone, and take at most half of the limit.
            if samples.excess > _AIM and (more := samples.grown(_AIM / 2)) > samples.value:
                simulation = replace(simulation, samples=more)
                continue
            samples = replace(samples, most=samples.value)
        if errors["excess"] < 1:
            return events, injections
        new_samples, new_draws = _grown([samples, draws], errors["excess"])
        simulation = replace(simulation, samples=new_samples, draws=new_draws)


def _grown(sizes: list[_Size], excess: float) -> list[int]:
    """Share the error that the given sizes leave among the others, and grow those to meet it."""
    fixed = [size for size in sizes if size.given]
    room = 1 - sum(size.excess for size in fixed)
    if room <= 0:
        raise _refusal(excess, fixed)
    allowed = _AIM * room / max(len(sizes) - len(fixed), 1)
    values = [size.grown(allowed) for size in sizes]
    if values == [size.value for size in sizes]:
        raise _refusal(excess, sizes)
    return values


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
    allowed = _AIM / len(sizes)
    advice = []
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
