"""`study=catalog_variance`: refits of catalogs resampled in time, as in arXiv:2603.00239."""

from dataclasses import dataclass
from typing import Any

import xarray as xr

from experiments.config import Config
from experiments.errors import InputError, require_at_least, require_at_most
from experiments.population.resampling.catalog_variance import VarianceSummary
from experiments.population.resampling.peaks import PeakSearch
from experiments.population.resampling.realizations import METHODS, Realization, Segmentation
from experiments.population.resampling.refit import Refit
from experiments.population.resampling.shared_pool import Inference
from experiments.sampling.importance.refine import Refiner
from experiments.shares import share_text
from experiments.studies.catalog_variance import tasks
from experiments.studies.common.files.plan import FilePlan
from experiments.studies.common.fit_settings import active_settings
from experiments.studies.fit import study as fit
from orchestrator import Runner, Task

_DRAWS_PER_EFFECTIVE_SAMPLE = {"bootstrap": 2, "jackknife": 4}
_MOST_REALIZATIONS, _MOST_DRAWS = 10_000, 10**7


@dataclass(frozen=True)
class VariancePlan:
    """The original fit, where the times are, and the refits."""

    original: fit.FitPlan
    times: tasks.TimedFiles | Segmentation
    refits: tuple[Refit, ...]
    summary: VarianceSummary


def plan(config: Config) -> VariancePlan:
    """Check the resampling, beside the original fit."""
    original, options = fit.plan(config), config.bootstrap
    settings, segmentation = original.settings, active_settings(Segmentation, options)
    if options.method not in METHODS:
        raise InputError(
            f"bootstrap.method is {options.method!r}; choose from {', '.join(METHODS)}"
        )
    if settings.likelihood != "jax":
        raise InputError("study=catalog_variance shares sums that only likelihood=jax provides")
    if not settings.priors.dimensions:
        raise InputError("model.priors fixes every parameter, so there is nothing to refit")
    require_at_least("bootstrap", options, realizations=1, effective_samples=100, draws=100)
    require_at_most("bootstrap", options, realizations=_MOST_REALIZATIONS, effective_samples=10**5)
    count = options.segments if options.method == "jackknife" else options.realizations
    draws = options.draws or _DRAWS_PER_EFFECTIVE_SAMPLE[options.method] * options.effective_samples
    if count * draws > _MOST_DRAWS:
        raise InputError(
            f"{count} realizations of {draws} draws exceed the limit of {_MOST_DRAWS:.0e} draws; "
            "lower bootstrap.draws"
        )
    inference = Inference(settings.model, settings.priors, settings.cut, settings.seed)
    refiner = Refiner(options.effective_samples, config.sampler.max_calls)
    refits = tuple(
        Refit(inference, Realization(options.method, index, config.seed), refiner, draws)
        for index in range(count)
    )
    peaks = PeakSearch.parse(settings.model, options.peak_ranges, options.peak_credibility)
    summary = VarianceSummary(settings.model, options.method, config.seed, peaks)
    if not isinstance(files := original.data.source, FilePlan):
        return VariancePlan(original, segmentation, refits, summary)
    times = tasks.TimedFiles(segmentation, files.injection_source)
    return VariancePlan(original, times, refits, summary)


async def run(plan: VariancePlan, runner: Runner) -> Task:
    """Cut the timeline, fit the catalog, survey around that fit, and refit every realization."""
    data = await fit.fitted_data(plan.original, runner)
    if isinstance(plan.times, Segmentation):
        segments = tasks.SEGMENT_SIMULATION(plan.times, *data)
    else:
        segments = tasks.SEGMENT_FILES(plan.times, data[0])
    _check_events_remain(plan, (await runner.run(segments)).scalars["occupied_segments"])
    original, inference = await fit.run(plan.original, runner), plan.refits[0].inference
    shared = [tasks.SURVEY(inference, *data, segments, original)]
    if plan.summary.method == "jackknife":
        shared.append(tasks.COMMON_DRAWS(inference, *data, segments, *shared))
    refits = [tasks.REFIT(refit, *data, segments, *shared) for refit in plan.refits]
    return tasks.CATALOG_VARIANCE(plan.summary, original, segments, *refits)


def _check_events_remain(plan: VariancePlan, occupied: int) -> None:
    """Without events a posterior is improper, and dropping such catalogs would bias the rest."""
    times = plan.times
    count = (times if isinstance(times, Segmentation) else times.segmentation).segments
    if plan.summary.method == "jackknife":
        empty = float(occupied == 1)
    else:
        empty = len(plan.refits) * (1 - occupied / count) ** count
    if empty > 0.1:
        raise InputError(
            f"the events fill only {occupied} of {count} segments, so about {empty:.2g} of the "
            f"{len(plan.refits)} realizations would hold none; run fewer, or use more events"
        )


def headline(scalars: dict[str, Any]) -> str:
    """How many refits converged, and the size of the catalog."""
    count, failed = scalars["summary/realizations"], scalars["summary/unconverged"]
    what = f"{scalars['summary/method']} realizations of {scalars['summary/segments']} segments"
    events = f"from a catalog of {scalars['original/diagnostics/event_count']} events"
    if failed:
        return f"NOT CONVERGED: {failed} of {count} {what}, {events}; diagnostics/problems says why"
    if not scalars["summary/converged"]:
        problems = scalars["original/diagnostics/problems"]
        return f"NOT CONVERGED: the original fit, {events}: {problems}"
    simulated = scalars.get("original/summary/pe_method")
    text = f"all {count} {what} converged, {events}"
    return f"{text}, on mock events with {simulated} PE" if simulated else text


def table(tree: xr.DataTree) -> str:
    """Each parameter's scatter between catalogs, what moves it most, and the peaks."""
    summary = tree["summary"].to_dataset().load()
    jackknife = "shift" in summary
    lines = [
        f"{'':12}{'mean':>10}{'std':>10}{'spread':>10}{'+-':>9}"
        + "  largest shift, in std" * jackknife
    ]
    for name in summary["parameter"].values[summary["original_std"] > 0]:
        row = summary.sel(parameter=name)
        numbers = (float(row[key]) for key in ("original_mean", "original_std", "spread"))
        lines.append(f"{name:12}" + "".join(f"{number:10.3g}" for number in numbers))
        lines[-1] += f"{float(row['spread_error']):9.2g}"
        if jackknife:
            keys = "shift", "shift_error", "segment", "events"
            top = {key: row[f"influential_{key}"].values[0] for key in keys}
            lines[-1] += (
                f"  {top['shift']:+.2f} +- {top['shift_error']:.2f} without segment "
                f"{top['segment']} ({top['events'] or 'no event'})"
            )
    lines.append("spread: the standard deviation of the posterior mean between catalogs.")
    fitted = int(tree["diagnostics"]["ln_evidence"].count())
    for masses in summary["peak_range"].values if "peak_range" in summary.coords else ():
        row = summary.sel(peak_range=masses)
        lines.append(
            f"A peak at {masses} solar masses is in {float(row['peak_probability_original']):.1%} "
            f"of the original draws, and {float(row['peak_credibility']):.0%} credible in "
            f"{share_text(float(row['peak_credible_share']), fitted, 'realizations')}."
        )
    return "\n".join(lines)
