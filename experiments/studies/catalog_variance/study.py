"""`study=catalog_variance`: refits of catalogs resampled in time, as in arXiv:2603.00239."""

from dataclasses import dataclass, replace

import xarray as xr

from experiments import sampler_defaults as defaults
from experiments.config import Config
from experiments.errors import InputError, require_at_least, require_at_most
from experiments.population.resampling.catalog_variance import VarianceSummary
from experiments.population.resampling.peaks import PeakSearch
from experiments.population.resampling.realizations import METHODS, Realization, Segmentation
from experiments.population.resampling.refit import Refit
from experiments.population.resampling.shared_pool import Inference
from experiments.reports.tables import text_table
from experiments.sampling import GradientSampler, Sampler
from experiments.sampling.importance.refine import Refiner
from experiments.shares import share_text
from experiments.studies.catalog_variance import tasks
from experiments.studies.catalog_variance.settings import BootstrapConfig
from experiments.studies.common.fit_settings import active_settings
from experiments.studies.fit import study as fit
from orchestrator import Runner, Scalars, Task

# A jackknife's shifts are small, so its draws must add less noise.
_DRAWS_PER_EFFECTIVE_SAMPLE = {"bootstrap": 2, "jackknife": 4}
_MOST_REALIZATIONS = 10_000
# About 2 GB in the result, for draws of up to this many numbers.
_MOST_DRAWS = 10**7
_NUMBERS_PER_DRAW = 25
# The expected number of realizations without events above which the study is refused.
_MOST_EMPTY = 0.1
# A longer table leaves out the elements of arrays.
_MOST_ROWS = 40
_SHIFT = "largest shift, in std"


@dataclass(frozen=True)
class VariancePlan:
    """A checked study.

    Attributes
    ----------
    original
        The fit of the catalog as observed.
    segmentation
        How its timeline is cut.
    refits
        The fit of each realization.
    summary
        What to make of those.
    """

    original: fit.FitPlan
    segmentation: Segmentation
    refits: tuple[Refit, ...]
    summary: VarianceSummary


def plan(config: Config) -> VariancePlan:
    """Check the resampling and the original fit. See `Study`."""
    original = fit.plan(config)
    options = config.bootstrap
    settings = original.settings
    segmentation = active_settings(Segmentation, options)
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
    refiner = _refiner(settings.sampler, options, config.sampler.max_calls)
    draws = options.draws or _DRAWS_PER_EFFECTIVE_SAMPLE[options.method] * refiner.effective_samples
    most = _MOST_DRAWS // max(len(settings.model.labels) // _NUMBERS_PER_DRAW, 1)
    if count * draws > most:
        raise InputError(
            f"{count} realizations of {draws} draws exceed the limit of {most:.2g} draws; "
            "lower bootstrap.draws or bootstrap.realizations"
        )
    inference = Inference(settings.model, settings.priors, settings.cut, settings.seed)
    refits = tuple(
        Refit(inference, Realization(options.method, index, config.seed), refiner, draws)
        for index in range(count)
    )
    peaks = PeakSearch.parse(settings.model, options.peak_ranges, options.peak_credibility)
    summary = VarianceSummary(settings.model, options.method, config.seed, peaks)
    return VariancePlan(original, segmentation, refits, summary)


def _refiner(
    sampler: Sampler, options: BootstrapConfig, max_calls: int
) -> Refiner | GradientSampler:
    """Choose the refits' sampler, which is the gradient sampler if the original fit's is."""
    if not isinstance(sampler, GradientSampler):
        return Refiner(options.effective_samples or defaults.REFIT_EFFECTIVE_SAMPLES, max_calls)
    if options.method == "jackknife":
        raise InputError(
            "a jackknife's shifts are smaller than the noise of the gradient sampler, which this "
            "fit takes; use bootstrap.method=bootstrap"
        )
    return replace(
        sampler,
        effective_samples=options.effective_samples or defaults.REFIT_CHAIN_EFFECTIVE_SAMPLES,
        max_r_hat=max(sampler.max_r_hat, defaults.REFIT_MAX_R_HAT),
    )


async def run(plan: VariancePlan, runner: Runner) -> Task:
    """Cut the timeline, fit the catalog, and refit every realization. See `Study`."""
    original = await fit.run(plan.original, runner)
    inputs = {name: original.input(name) for name in ("events", "injections")}
    inputs["segments"] = tasks.SEGMENTS(plan.segmentation, **inputs)
    _check_events_remain(plan, (await runner.run(inputs["segments"])).scalars["occupied_segments"])
    inference = plan.refits[0].inference
    start = original.input("weighted")
    if isinstance(plan.refits[0].refiner, Refiner):
        start = tasks.PILOT_RUN(inference, **inputs, original=start)
    inputs["pilot"] = start
    if plan.summary.method == "jackknife":
        inputs["common"] = tasks.COMMON_DRAWS(inference, **inputs)
    refits = [tasks.REFIT(refit, **inputs) for refit in plan.refits]
    return tasks.CATALOG_VARIANCE(
        plan.summary, original=original, segments=inputs["segments"], refits=refits
    )


def _check_events_remain(plan: VariancePlan, occupied: int) -> None:
    """Without events a posterior is improper, and dropping such catalogs would bias the rest."""
    count = plan.segmentation.segments
    if plan.summary.method == "jackknife":
        empty = float(occupied == 1)
    else:
        empty = len(plan.refits) * (1 - occupied / count) ** count
    if empty > _MOST_EMPTY:
        raise InputError(
            f"the events fill only {occupied} of {count} segments, so about {empty:.2g} of the "
            f"{len(plan.refits)} realizations would hold none; run fewer, or use more events"
        )


def headline(scalars: Scalars) -> str:
    """Say how many refits converged, and how large the catalog is."""
    count = scalars["summary/realizations"]
    failed = scalars["summary/unconverged"]
    what = f"{scalars['summary/method']} realizations of {scalars['summary/segments']} segments"
    events = f"from a catalog of {scalars['original/diagnostics/event_count']} events"
    if failed:
        return f"NOT CONVERGED: {failed} of {count} {what}, {events}; diagnostics/problems says why"
    if not scalars["summary/converged"]:
        problems = scalars["original/diagnostics/problems"]
        return f"NOT CONVERGED: the original fit, {events}: {problems}"
    text = f"all {count} {what} converged, {events}"
    if method := scalars.get("original/summary/pe_method"):
        text += f", on mock events with {method} PE"
    return text


def table(tree: xr.DataTree) -> str:
    """List each parameter's scatter between catalogs, what moves it most, and the peaks."""
    summary = tree["summary"].to_dataset().load()
    names = summary["parameter"].values[summary["original_std"] > 0]
    if names.size > _MOST_ROWS:
        names = [name for name in names if "[" not in name]
    rows = [_row(summary.sel(parameter=name)) for name in names]
    lines = [
        text_table(rows, left=["", _SHIFT]),
        "spread: the standard deviation of the posterior mean between catalogs.",
    ]
    fitted = int(tree["diagnostics"]["effective_samples"].count())
    for masses in summary["peak_range"].values if "peak_range" in summary.coords else ():
        row = summary.sel(peak_range=masses)
        lines.append(
            f"A peak at {masses} solar masses is in {float(row['peak_probability_original']):.1%} "
            f"of the original draws, and {float(row['peak_credibility']):.0%} credible in "
            f"{share_text(float(row['peak_credible_share']), fitted, 'realizations')}."
        )
    return "\n".join(lines)


def _row(parameter: xr.Dataset) -> dict[str, str]:
    row = {
        "": str(parameter["parameter"].values),
        "mean": f"{float(parameter['original_mean']):.3g}",
        "std": f"{float(parameter['original_std']):.3g}",
        "spread": f"{float(parameter['spread']):.3g}",
        "+-": f"{float(parameter['spread_error']):.2g}",
    }
    if "shift" in parameter:
        keys = "shift", "shift_error", "segment", "events"
        top = {key: parameter[f"influential_{key}"].values[0] for key in keys}
        row[_SHIFT] = (
            f"{top['shift']:+.2f} +- {top['shift_error']:.2f} without segment {top['segment']} "
            f"({top['events'] or 'no event'})"
        )
    return row
