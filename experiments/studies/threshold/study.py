"""`study=threshold`: what a stricter threshold costs and gains, as in arXiv:2510.06220."""

import json
from dataclasses import dataclass, replace

from experiments.config import Config
from experiments.errors import InputError, require_at_least, require_at_most
from experiments.population import FitSettings
from experiments.population.resampling.shared_pool import Inference
from experiments.population.thresholds.derived import DerivedQuantities
from experiments.population.thresholds.fractions import Ranges
from experiments.population.thresholds.injection_need import InjectionNeed
from experiments.population.thresholds.selection import Selection, Subset, Thresholds
from experiments.population.thresholds.summary import ThresholdSummary
from experiments.sampling import AdaptiveSampler
from experiments.sampling.importance.refine import Refiner
from experiments.studies.data import DataPlan
from experiments.studies.fit import study as fit
from experiments.studies.threshold import tasks
from experiments.studies.threshold.settings import ThresholdConfig
from experiments.studies.threshold.task_configs import (
    NeedAtPoint,
    SelectedFit,
    SelectedSummary,
    StagePilot,
    StagePlanning,
    StudySummary,
)
from experiments.studies.threshold.text import headline, table
from orchestrator import Runner, Task

__all__ = ["ThresholdPlan", "headline", "plan", "run", "table"]

# Enough to start the next stage from, or to draw one subset's intervals.
_ROUGH_SAMPLES = 500


@dataclass(frozen=True)
class ThresholdPlan:
    """A checked study.

    Attributes
    ----------
    settings, data
        The settings of each fit, and where the catalog comes from.
    options
        The config group `threshold`.
    thresholds, of_subsets
        The thresholds at which the catalog is fitted, and those at which subsets of it are.
    derived
        What is computed from each posterior.
    """

    settings: FitSettings
    data: DataPlan
    options: ThresholdConfig
    thresholds: Thresholds
    of_subsets: Thresholds
    derived: DerivedQuantities

    def selection(self, level: float, subset: Subset | None = None) -> Selection:
        """Select the rows above a `level` of loudness, or a `subset` of them."""
        return Selection(self.thresholds.statistic, level, subset)


def plan(config: Config) -> ThresholdPlan:
    """Check the thresholds and the fit. See `Study`."""
    each = fit.plan(config)
    options = config.threshold
    if not options.levels:
        raise InputError("study=threshold needs a list such as 'threshold.levels=[11,13,15]'")
    thresholds = Thresholds.parse(options.statistic, options.levels)
    of_subsets = Thresholds.parse(
        options.statistic, options.subset_levels, "threshold.subset_levels"
    )
    require_at_least("threshold", options, resamplings=1, max_error=1e-6, subset_size=1, subsets=0)
    require_at_most("threshold", options, resamplings=10**5, subsets=1000)
    if not each.settings.priors.dimensions:
        raise InputError("model.priors fixes every parameter, so no threshold changes the result")
    model = each.settings.model
    derived = DerivedQuantities(model, Ranges.parse(model, options.fractions))
    _check_stricter(each.data, options.statistic, thresholds.values + of_subsets.values)
    return ThresholdPlan(each.settings, each.data, options, thresholds, of_subsets, derived)


def _check_stricter(data: DataPlan, statistic: str, values: tuple[float, ...]) -> None:
    """Refuse a threshold that is looser than the cut that the data have already passed."""
    if statistic == "far":
        if data.simulated:
            raise InputError("a simulation has no false-alarm rates; set threshold.statistic=snr")
        own = data.rule.max_far
        if own is None or max(values) <= own:
            return
    else:
        own = data.rule.min_snr
        if own is None or min(values) >= own:
            return
    if data.simulated:
        raise InputError(
            f"the threshold {min(values):g} is below snr.threshold={own:g}, at which events and "
            "injections are found; lower that too"
        )
    raise InputError(f"a threshold is looser than the data's own selection at {own:g}")


async def run(plan: ThresholdPlan, runner: Runner) -> Task:
    """Check the thresholds, and then fit from the smallest catalog to the largest. See `Study`."""
    settings = plan.settings
    options = plan.options
    events = await plan.data.events(runner)
    # A simulation spends nothing on PE or injections until its events have passed this check.
    checked = {"events": plan.data.before_pe(events)}
    if not plan.data.simulated:
        checked["injections"] = await plan.data.injections(runner)
    planning = StagePlanning(plan.thresholds, plan.of_subsets)
    planned = (await runner.run(tasks.STAGES(planning, **checked))).scalars
    data = {"events": events, "injections": await plan.data.injections(runner)}

    sampled = _sampled(plan, json.loads(planned["stages"]), data)
    fits = []
    for level in plan.thresholds.levels:
        own = SelectedSummary(settings, plan.selection(level), plan.derived)
        fits.append(tasks.SELECTED_SUMMARY(own, **data, weighted=sampled[level]))
    subsets, subset_thresholds = _subset_fits(plan, json.loads(planned["subset_counts"]), data)

    truth = plan.data.true_point(settings.model)
    need = InjectionNeed(settings.model, plan.thresholds, options.resamplings, settings.seed)
    needed = tasks.INJECTION_NEED(
        NeedAtPoint(need, truth),
        events=checked["events"],
        injections=data["injections"],
        fits=fits if truth is None else [],
    )
    summary = ThresholdSummary(
        plan.derived,
        plan.thresholds,
        settings.priors,
        settings.cut,
        options.max_error,
        settings.seed,
        tuple(subset_thresholds),
        options.subset_size,
    )
    return tasks.THRESHOLD(
        StudySummary(summary, truth), events=events, need=needed, fits=fits, subsets=subsets
    )


def _sampled(
    plan: ThresholdPlan, stages: list[list[float]], data: dict[str, Task]
) -> dict[float, Task]:
    """Give the task that samples each level. The cross-checks start every one from the prior."""
    settings = plan.settings.sampling
    sampled = {
        level: tasks.SELECTED_FIT(SelectedFit(settings, plan.selection(level)), **data)
        for level in plan.thresholds.levels
    }
    sampler = settings.sampler
    if not isinstance(sampler, AdaptiveSampler) or settings.likelihood != "jax":
        return sampled
    inference = Inference(settings.model, settings.priors, settings.cut, settings.seed)
    refiner = Refiner(sampler.effective_samples, sampler.max_calls)
    first = stages[0][0]
    rough = SelectedFit(_rough(plan.settings).sampling, plan.selection(first))
    wider = sampled.get(first) or tasks.SELECTED_FIT(rough, **data)
    for stage in stages[1:]:
        pilot = StagePilot(inference, plan.thresholds.statistic, tuple(stage))
        wider = tasks.STAGE_PILOT(pilot, **data, wider=wider)
        for member, level in enumerate(stage):
            own = SelectedFit(settings, plan.selection(level), refiner, member)
            sampled[level] = tasks.SELECTED_FIT(own, **data, pilot=wider)
    return sampled


def _subset_fits(
    plan: ThresholdPlan, counts: list[int], data: dict[str, Task]
) -> tuple[list[Task], list[float]]:
    """Give the summarised fit of each subset, and its threshold."""
    settings = _rough(plan.settings)
    size = plan.options.subset_size
    fits = []
    thresholds = []
    for value, level, count in zip(
        plan.of_subsets.values, plan.of_subsets.levels, counts, strict=True
    ):
        for index in range(min(count // size, plan.options.subsets)):
            selection = plan.selection(level, Subset(size, index, settings.seed))
            weighted = tasks.SELECTED_FIT(SelectedFit(settings.sampling, selection), **data)
            summary = SelectedSummary(settings, selection)
            fits.append(tasks.SELECTED_SUMMARY(summary, **data, weighted=weighted))
            thresholds.append(value)
    return fits, thresholds


def _rough(settings: FitSettings) -> FitSettings:
    sampler = settings.sampler
    if isinstance(sampler, AdaptiveSampler):
        sampler = replace(sampler, effective_samples=min(_ROUGH_SAMPLES, sampler.effective_samples))
    return replace(settings, sampler=sampler, draws=2 * _ROUGH_SAMPLES)
