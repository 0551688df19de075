"""`study=threshold`: what a stricter threshold costs and gains, as in arXiv:2510.06220."""

import json
from dataclasses import dataclass, replace
from math import isfinite, isnan
from typing import Any

import xarray as xr

from experiments.config import Config
from experiments.errors import InputError, require_at_least, require_at_most
from experiments.population.resampling.shared_pool import Inference
from experiments.population.thresholds.fractions import Ranges
from experiments.population.thresholds.injection_need import InjectionNeed
from experiments.population.thresholds.selection import Selection, Subset, Thresholds
from experiments.population.thresholds.summary import ThresholdSummary
from experiments.population.thresholds.views import View
from experiments.sampling import AdaptiveSampler
from experiments.sampling.importance.refine import Refiner
from experiments.studies.common.mocks.plan import SimulationPlan
from experiments.studies.fit import study as fit
from experiments.studies.threshold import tasks
from experiments.studies.threshold.settings import ThresholdConfig
from orchestrator import Runner, Task

# Enough to start the next rung from, or to draw one subset's intervals.
_ROUGH_SAMPLES = 500
_ZETAS = {
    "zeta_redshift": "zeta z",
    "zeta_mass_1": "zeta m1",
    "zeta_mass_ratio": "zeta q",
    "zeta_spin": "zeta a",
    "zeta_tilt": "zeta cos",
    "zeta_chi_eff": "zeta eff",
}


@dataclass(frozen=True)
class ThresholdPlan:
    """The settings of each fit, the thresholds, and any tasks that read the statistic."""

    each: fit.FitPlan
    options: ThresholdConfig
    thresholds: Thresholds
    of_subsets: Thresholds
    view: View
    readers: tuple[Task, Task] | None


def plan(config: Config) -> ThresholdPlan:
    """Check the thresholds, beside the fit."""
    each, options = fit.plan(config), config.threshold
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
    view, readers = (
        View(each.settings.model, Ranges.parse(each.settings.model, options.fractions)),
        None,
    )
    if not isinstance(source := each.data.source, SimulationPlan):
        cut = source.injection_source.options.rule, source.scope
        readers = (
            tasks.EVENT_LOUDNESS((options.statistic, *cut, source.event_table), source.events),
            tasks.INJECTION_LOUDNESS((options.statistic, source.injection_source)),
        )
        loosest = {"far": config.data.max_far, "snr": config.data.min_snr}[options.statistic]
        if loosest and Thresholds(options.statistic, (loosest,)).levels[0] > min(
            thresholds.levels + of_subsets.levels
        ):
            raise InputError(f"a threshold is looser than the data's own selection at {loosest:g}")
    elif options.statistic != "snr":
        raise InputError("a simulation has no false-alarm rates; set threshold.statistic=snr")
    elif (lowest := min(thresholds.values + of_subsets.values)) < config.snr.threshold:
        raise InputError(
            f"the threshold {lowest:g} is below snr.threshold={config.snr.threshold:g}, at which "
            "events and injections are found; lower that too"
        )
    return ThresholdPlan(each, options, thresholds, of_subsets, view, readers)


async def run(plan: ThresholdPlan, runner: Runner) -> Task:
    """Check the thresholds on the events, then fit from the smallest catalog to the largest."""
    settings, source, options = plan.each.settings, plan.each.data.source, plan.options
    truth, catalog = None, []
    if isinstance(source, SimulationPlan):
        events = await source.events(runner)
        truth, catalog = source.observed.population.point, [events]
        loud_events = tasks.SIMULATED_LOUDNESS("truth", events.inputs[0])
    else:
        assert plan.readers
        events, injections = source.events, source.injections
        loud_events, loud_injections = plan.readers
        catalog = [events, loud_events]
        await runner.run(loud_injections)
    ladder = await runner.run(tasks.LADDER((plan.thresholds, plan.of_subsets), loud_events))
    rungs, subset_counts = json.loads(ladder.scalars["plan"])
    if isinstance(source, SimulationPlan):
        injections = await source.injections(runner)
        loud_injections = tasks.SIMULATED_LOUDNESS("injections", injections)
    data = events, injections, loud_events, loud_injections

    fits = _fits(plan, rungs, data)
    views = [
        tasks.THRESHOLD_VIEW((plan.view, Selection(level)), *data, task)
        for level, task in zip(plan.thresholds.levels, fits, strict=True)
    ]
    subsets = [
        (
            value,
            _rough_fit(plan, Selection(level, Subset(options.subset_size, n, settings.seed)), data),
        )
        for value, level, count in zip(
            plan.of_subsets.values, plan.of_subsets.levels, subset_counts, strict=True
        )
        for n in range(min(count // options.subset_size, options.subsets))
    ]
    need = InjectionNeed(settings.model, plan.thresholds, options.resamplings, settings.seed)
    needed = tasks.INJECTION_NEED((need, truth), *data[1:], *([] if truth else fits))
    summary = ThresholdSummary(
        plan.view,
        plan.thresholds,
        settings.priors,
        settings.cut,
        options.max_error,
        settings.seed,
        tuple(value for value, _ in subsets),
        options.subset_size,
    )
    return tasks.THRESHOLD(
        (summary, truth), needed, *fits, *views, *(t for _, t in subsets), *catalog
    )


def _fits(plan: ThresholdPlan, rungs: list[list[float]], data: tuple[Task, ...]) -> list[Task]:
    """Each threshold's fit. The cross-checks, dynesty and gwpopulation, share nothing."""
    settings, levels = plan.each.settings, plan.thresholds.levels
    fits = {x: tasks.SELECTED_FIT(tasks.SelectedFit(settings, Selection(x)), *data) for x in levels}
    if isinstance(sampler := settings.sampler, AdaptiveSampler) and settings.likelihood == "jax":
        inference = Inference(settings.model, settings.priors, settings.cut, settings.seed)
        refiner = Refiner(sampler.effective_samples, sampler.max_calls)
        wider = fits.get(rungs[0][0]) or _rough_fit(plan, Selection(rungs[0][0]), data)
        for rung in rungs[1:]:
            wider = tasks.RUNG_SURVEY((inference, tuple(rung)), *data, wider)
            for member, level in enumerate(rung):
                own = tasks.SelectedFit(settings, Selection(level), refiner, member)
                fits[level] = tasks.SELECTED_FIT(own, *data, wider)
    return [fits[level] for level in levels]


def _rough_fit(plan: ThresholdPlan, selection: Selection, data: tuple[Task, ...]) -> Task:
    settings = replace(plan.each.settings, draws=2 * _ROUGH_SAMPLES)
    if isinstance(settings.sampler, AdaptiveSampler):
        wanted = min(_ROUGH_SAMPLES, settings.sampler.effective_samples)
        settings = replace(settings, sampler=replace(settings.sampler, effective_samples=wanted))
    return tasks.SELECTED_FIT(tasks.SelectedFit(settings, selection), *data)


def headline(scalars: dict[str, Any]) -> str:
    """The number of events, and the recommended threshold."""
    best, failed = scalars["summary/recommended_threshold"], scalars["summary/unconverged"]
    text = (
        "no threshold has an acceptable Monte Carlo error"
        if isnan(best)
        else f"the loosest threshold with an acceptable Monte Carlo error is {best:g}"
    )
    if method := scalars.get("summary/pe_method"):
        text += f", on mock events with {method} PE"
        text += f" and a local rate of {scalars['summary/true_rate']:.3g} / Gpc^3 / yr"
    # Runs of earlier releases have no such counts.
    if most := scalars.get("summary/most_events"):
        fewest = scalars["summary/fewest_events"]
        counts = f"{most}" if most == fewest else f"{most} to {fewest}"
        text += f" (fits of {counts} events)"
    return f"NOT CONVERGED: {failed} of the fits. Of the rest, {text}" if failed else text


def table(tree: xr.DataTree) -> str:
    """The recommendation, and Tables 1 and 2 of the paper."""
    summary, fits = (tree[name].to_dataset().load() for name in ("summary", "diagnostics"))
    dim = str(summary["acceptable"].dims[0])
    zetas = [name for name in _ZETAS if name in summary]
    columns = {
        dim[:3].upper(): (summary[dim], "g"),
        "events": (summary["event_count"], ".0f"),
        **{_ZETAS[name]: (summary[name], ".2f") for name in zetas},
        "V 5%": (summary["variance"][:, 0], ".2f"),
        "V 95%": (summary["variance"][:, -1], ".2f"),
        "E [bit]": (fits["error_statistic"], ".3f"),
        "at cut": (fits["cut_edge_fraction"], ".0%"),
        "inj V<1": (summary["min_injections"][:, 0], ".1e"),
        "inj V<4": (summary["min_injections"][:, 1], ".1e"),
    }
    cells = [
        [head, *("-" if isnan(x) else format(x, style) for x in values.values)]
        for head, (values, style) in columns.items()
    ]
    cells = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
    lines = [*_advice(summary, fits, dim, zetas), "", *map("  ".join, zip(*cells, strict=True)), ""]
    lines += [
        f"zeta: a 90% band's typical width over that at {summary['reference_threshold'].item():g}.",
        "V: the Monte Carlo variance of ln L. E: the information lost to it.",
        "at cut: the posterior that a 10% tighter cut would remove. inj: the injections needed.",
    ]
    if held := int(summary.get("held_injections", 0)):
        lines.append(
            f"{held} of the {int(summary['found_injections'][0])} found injections have no FAR, "
            "and keep the cut data.min_snr at every threshold."
        )
    if summary.sizes[dim] > 1:
        lines.append(
            f"Those for V < 1 go as the threshold to the power "
            f"{float(summary['min_injections_exponent'][0]):.2f}; the counts predict "
            f"{float(summary['predicted_exponent']):.2f}."
        )
    return "\n".join(lines)


def _advice(summary: xr.Dataset, fits: xr.Dataset, dim: str, zetas: list[str]) -> list[str]:
    lines: list[str] = []
    for value in summary[dim].values:
        row = summary.sel({dim: value})
        if row["acceptable"]:
            costs = [float(row[name]) for name in zetas if isfinite(row[name])]
            cost = f"a zeta of {min(costs):.1f} to {max(costs):.1f}" if costs else "some precision"
            cost = "nothing in precision" if value == summary["reference_threshold"] else cost
            return [
                f"Use {value:g}, which keeps {int(row['event_count'])} events and costs {cost}.",
                *lines,
            ]
        if not (own := fits.sel({dim: value}))["converged"]:
            lines.append(f"{value:g} has not converged: {own['problems'].item()}.")
            continue
        ways = [
            f"{float(row[f'{name}_factor']):.2g} times {what}"
            for name, what in (
                ("injection", "the injections"),
                ("sample", "the PE samples"),
                ("joint", "both injections and PE samples"),
            )
            if isfinite(row[f"{name}_factor"])
        ]
        lines.append(f"{value:g} would need at least {', or '.join(ways)}.")
    return lines
