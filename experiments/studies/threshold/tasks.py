"""The tasks that cut a catalog at thresholds, and fit what remains.

`stages` checks the thresholds against the catalog. `stage_pilot` and `selected_fit` sample,
`selected_summary` makes each fit's draws and curves, and `threshold` joins them with the result of
`injection_need`.
"""

import json
from dataclasses import replace

import numpy as np
import xarray as xr

from experiments.catalogs.schema import RECORDS
from experiments.errors import InputError
from experiments.labels import flat_values, labelled, text_of
from experiments.models.components.base import Values
from experiments.models.model import Model
from experiments.population.glossary import fit_glossary
from experiments.population.posterior import has_points, sample_posterior
from experiments.population.summary import summarise_posterior
from experiments.population.thresholds.injection_need import FILTERED_SHARE
from experiments.population.thresholds.selection import Loudness, Selection, Thresholds, loudness_of
from experiments.population.thresholds.stages import FromPilotRun, plan_stages, run_stage_pilot
from experiments.sampling import Checkpointer
from experiments.simulation.true_parameters import truth_for
from experiments.studies.common import versions
from experiments.studies.data import (
    Source,
    injections_for,
    injections_of,
    records_of,
    selected_tables,
)
from experiments.studies.threshold import costs
from experiments.studies.threshold.task_configs import (
    NeedAtPoint,
    SelectedFit,
    SelectedSummary,
    StagePilot,
    StagePlanning,
    StudySummary,
)
from orchestrator import TaskType

_GLOSSARY = {
    "held_injections": "found injections without a FAR, which pass every FAR threshold",
    "passes": "whether the event passes the threshold",
}


def _stages(
    planning: StagePlanning, events: Source, injections: Source | None = None
) -> xr.Dataset:
    """Give the stages, and the events above each threshold of the subsets, as JSON."""
    thresholds = planning.thresholds
    if injections is not None:
        # Injections that cannot be cut are refused here, before any fit.
        loudness_of(injections_of(injections), thresholds.statistic)
    loudness = loudness_of(records_of(events), thresholds.statistic)
    thresholds.counts(loudness, "event")
    counts = [int((loudness > level).sum()) for level in planning.of_subsets.levels]
    plan = {"stages": plan_stages(loudness, thresholds.levels), "subset_counts": counts}
    return xr.Dataset({name: json.dumps(value) for name, value in plan.items()})


def _loudness(statistic: str, events: Source, injections: Source) -> Loudness:
    return Loudness(
        loudness_of(records_of(events), statistic),
        loudness_of(injections_of(injections), statistic),
    )


def _selected(
    model: Model, selection: Selection, events: Source, injections: Source
) -> tuple[xr.Dataset, xr.Dataset, Loudness]:
    """Give the selected events and injections, and the loudness of their rows."""
    loudness = _loudness(selection.statistic, events, injections)
    kept, found, share = selection.rows(loudness)
    if not found.any():
        raise InputError(f"no injection passes the threshold {abs(selection.level):g}")
    catalog, table = selected_tables(model, events, injections, kept, found)
    table.attrs["total_generated"] *= share
    # A subset stands for a shorter observation, or its merger rate would come out low.
    table.attrs["analysis_time"] *= kept.sum() / np.sum(loudness.events > selection.level)
    return catalog, table, Loudness(loudness.events[kept], loudness.injections[found])


def _pilot(
    pilot: StagePilot,
    events: Source,
    injections: Source,
    wider: xr.Dataset,
    checkpoint: Checkpointer,
) -> xr.Dataset:
    selected = _selected(pilot.inference.model, pilot.selection, events, injections)
    return run_stage_pilot(pilot.inference, pilot.levels, *selected, wider.load(), checkpoint)


def _sample(
    fit: SelectedFit,
    events: Source,
    injections: Source,
    checkpoint: Checkpointer,
    pilot: xr.Dataset | None = None,
) -> xr.Dataset:
    settings = fit.settings
    if fit.refiner is not None and pilot is not None:
        settings = replace(settings, sampler=FromPilotRun(fit.refiner, pilot.load(), fit.member))
    catalog, table, _ = _selected(settings.model, fit.selection, events, injections)
    return sample_posterior(settings, catalog, table, checkpoint)


def _summarise_fit(
    summary: SelectedSummary, events: Source, injections: Source, weighted: xr.Dataset
) -> xr.DataTree:
    settings = summary.settings
    if not has_points(weighted):
        # A cut out of reach is one of this study's findings, and must not cost the others.
        verdict = {"converged": False, "problems": text_of(weighted, "problems")}
        diagnostics = labelled(fit_glossary(settings.model), verdict)
        return xr.DataTree.from_dict({"diagnostics": diagnostics})
    catalog, table, _ = _selected(settings.model, summary.selection, events, injections)
    tree = summarise_posterior(settings, weighted.load(), catalog, table)
    if summary.derived is not None:
        tree.update(summary.derived.of_fit(tree, catalog, table))
    return tree


def _need(
    config: NeedAtPoint, events: Source, injections: Source, fits: list[xr.DataTree]
) -> xr.Dataset:
    need = config.need
    statistic = need.thresholds.statistic
    share = FILTERED_SHARE
    if isinstance(injections, xr.DataTree):
        share = float(injections["summary"]["best_case_pass_fraction"])
    table = injections_for(need.model, injections)
    point = _best_draw(fits) if config.truth is None else config.truth
    needs = need.table(point, table, _loudness(statistic, events, injections), share)
    held = 0
    if statistic == "far" and "selected_by_snr" in table:
        held = int(table["selected_by_snr"].sum())
    return needs.assign(labelled(_GLOSSARY, {"held_injections": held}))


def _best_draw(fits: list[xr.DataTree]) -> Values:
    """Find the draw of the highest likelihood, in the largest catalog that has a posterior."""
    for fit in fits:
        if "posterior" in fit.children:
            best = np.asarray(fit["sample_stats"]["ln_likelihood"]).argmax()
            return {name: draws[best] for name, draws in flat_values(fit["posterior"]).items()}
    raise InputError(text_of(fits[-1], "diagnostics/problems"))


def _summarise_study(
    config: StudySummary,
    events: Source,
    need: xr.Dataset,
    fits: list[xr.DataTree],
    subsets: list[xr.DataTree],
) -> xr.DataTree:
    summary = config.summary
    truth = None
    if config.truth is not None:
        truth = {**config.truth, "rate": float(events["summary"]["true_rate"])}
    tree = summary.tree(need, fits, subsets, truth)
    if isinstance(events, xr.DataTree):
        about = events["summary"].to_dataset().load().drop_vars("event_count")
        tree["summary"] = tree["summary"].to_dataset().merge(about)
        tree["truth"] = truth_for(summary.derived.model, events["truth"].to_dataset().load())
    else:
        tree["catalog"] = _catalog(summary.thresholds, events)
    return tree


def _catalog(thresholds: Thresholds, events: xr.Dataset) -> xr.Dataset:
    """Give the records of the events that pass the loosest threshold, and which each passes."""
    passes = loudness_of(events, thresholds.statistic) > np.array(thresholds.levels)[:, None]
    catalog = events[["sample_count", *RECORDS]].load()
    variables = {"passes": ((thresholds.dimension, "event"), passes)}
    coords = {thresholds.dimension: thresholds.coordinate()}
    catalog = catalog.assign(labelled(_GLOSSARY, variables, **coords))
    left_out = json.loads(events.attrs["left_out"])
    left_out |= dict.fromkeys(catalog["event"].values[~passes[0]], "passes no threshold")
    return catalog.isel(event=passes[0]).assign_attrs(left_out=json.dumps(left_out, sort_keys=True))


# Each reads only the rows that it needs of a catalog, which may not fit in memory as a whole.
STAGES = TaskType("stages", 1, _stages, lazy_inputs=True, estimate=costs.stages_cost)
STAGE_PILOT = TaskType(
    "stage_pilot",
    1,
    _pilot,
    resource="gpu",
    resumable=True,
    lazy_inputs=True,
    estimate=costs.pilot_cost,
    shared_code=versions.FITTING,
)
SELECTED_FIT = TaskType(
    "selected_fit",
    5,
    _sample,
    resource="gpu",
    resumable=True,
    lazy_inputs=True,
    estimate=costs.fit_cost,
    shared_code=versions.FITTING,
)
SELECTED_SUMMARY = TaskType(
    "selected_summary",
    1,
    _summarise_fit,
    resource="gpu",
    lazy_inputs=True,
    estimate=costs.summary_cost,
    shared_code=versions.LIKELIHOOD,
)
INJECTION_NEED = TaskType(
    "injection_need",
    3,
    _need,
    lazy_inputs=True,
    estimate=costs.need_cost,
    shared_code=versions.MODELS,
)
THRESHOLD = TaskType(
    "threshold",
    3,
    _summarise_study,
    lazy_inputs=True,
    estimate=costs.study_cost,
    shared_code=versions.MODELS,
)
