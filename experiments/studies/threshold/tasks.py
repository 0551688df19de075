"""The tasks that cut a catalog at thresholds, and fit what remains."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from experiments.catalogs import Rule
from experiments.catalogs.event_table import EventTable
from experiments.catalogs.file_tables import STATISTIC_NAMES
from experiments.catalogs.injections import open_injections
from experiments.catalogs.schema import RECORDS
from experiments.catalogs.selection import InjectionScope
from experiments.errors import InputError
from experiments.labels import flat_values, labelled, text_of
from experiments.models.model import Model
from experiments.population.glossary import fit_glossary
from experiments.population.posterior import has_points, sample_posterior
from experiments.population.resampling.shared_pool import Inference
from experiments.population.settings import FitSettings
from experiments.population.summary import summarise_posterior
from experiments.population.thresholds.descent import FromPilotRun, run_stage_pilot
from experiments.population.thresholds.injection_need import FILTERED_SHARE, InjectionNeed
from experiments.population.thresholds.selection import STATISTICS, Selection, Thresholds, ladder
from experiments.population.thresholds.summary import ThresholdSummary
from experiments.population.thresholds.views import View
from experiments.sampling import Checkpointer
from experiments.sampling.importance.refine import Refiner
from experiments.studies.common.files.tasks import InjectionSource
from experiments.studies.data import Source, injections_for, selected_tables
from orchestrator import InputFile, TaskType

_GLOSSARY = {
    "held_injections": "found injections without a FAR, which pass every FAR threshold",
    "passes": "whether the event passes the threshold",
}
_WHY = (
    "Events and injections must be cut alike, on one observed statistic; an optimal or a "
    "posterior SNR is not one, and would bias the population"
)


@dataclass(frozen=True)
class SelectedFit:
    """A fit from the prior or, with a `refiner`, as one `member` of a survey."""

    settings: FitSettings
    selection: Selection
    refiner: Refiner | None = None
    member: int = 0


def _loudness(statistic: str, values: np.ndarray) -> xr.DataArray:
    return xr.DataArray(STATISTICS[statistic][0] * values, name="loudness")


def _of_event_files(
    config: tuple[str, Rule, InjectionScope, InputFile | None], events: xr.Dataset
) -> xr.DataArray:
    statistic, rule, scope, table_file = config
    values = events[f"event_{statistic}"].values
    if statistic == "far":
        by_snr = list(map(scope.cuts_on_snr, events["event_time"].values))
        values = _holding_snr_rule(rule, values, np.where(by_snr, events["event_snr"], np.nan))
    if not (known := values >= 0).all():
        name = events["event"].values[known.argmin()]
        if table_file and name in (table := EventTable(table_file.path)).events:
            # If the table has a value that cannot be used, this says why.
            table.statistic(name, statistic)
        raise InputError(
            f"event {name} has no single {statistic} of zero or more "
            f"({', '.join(STATISTIC_NAMES[statistic])}), in its file or in data.event_table. {_WHY}"
        )
    return _loudness(statistic, values)


def _of_injection_file(config: tuple[str, InjectionSource]) -> xr.DataArray:
    statistic, source = config
    with open_injections(source.file.path, source.options) as injections:
        own, found = injections.statistic(statistic), injections.found
        values = own = np.full(found.size, np.nan) if own is None else own
        if statistic == "far" and (snr := injections.statistic("snr")) is not None:
            values = _holding_snr_rule(source.options.rule, own, snr)
        if not (values[found] >= 0).all():
            names = ", ".join(STATISTIC_NAMES[statistic])
            raise InputError(f"not every found injection has a {statistic} ({names}). {_WHY}")
    loudness = _loudness(statistic, values[found])
    return loudness.assign_attrs(held=int(np.isnan(own[found]).sum()))


def _holding_snr_rule(rule: Rule, far: np.ndarray, snr: np.ndarray) -> np.ndarray:
    """The FARs, with zero for a row that has none and passes on its SNR, at every threshold."""
    if rule.max_far is None:
        return far
    return np.where(np.isnan(far) & rule.passes(far, snr), 0.0, far)


def _of_simulation(node: str, tree: xr.DataTree) -> xr.DataArray:
    return _loudness("snr", tree[node].to_dataset()["snr"].values)


def _ladder(settings: tuple[Thresholds, Thresholds], events: xr.DataArray) -> xr.Dataset:
    """The rungs, and the events above each threshold of the subsets, as text for the driver."""
    thresholds, of_subsets = settings
    thresholds.counts(events.values, "event")
    counts = [int((events > level).sum()) for level in of_subsets.levels]
    return xr.Dataset({"plan": json.dumps([ladder(events.values, thresholds.levels), counts])})


def _tables(model: Model, selection: Selection, data: tuple) -> tuple[Any, Any]:
    """The selected events and injections of `data`, and the loudness of their rows."""
    loudness = data[2].values, data[3].values
    events, found, share = selection.rows(*loudness)
    if not found.any():
        raise InputError(f"no injection passes the threshold {abs(selection.level):g}")
    tables = selected_tables(model, data[0], data[1], events, found)
    tables[1].attrs["total_generated"] *= share
    # A subset stands for a shorter observation, or its merger rate would come out low.
    tables[1].attrs["analysis_time"] *= events.sum() / np.sum(loudness[0] > selection.level)
    return tables, (loudness[0][events], loudness[1][found])


def _fit(fit: SelectedFit, *inputs: Any, checkpoint: Checkpointer) -> xr.DataTree:
    settings = fit.settings
    if fit.refiner:
        settings = replace(
            settings, sampler=FromPilotRun(fit.refiner, inputs[4].load(), fit.member)
        )
    (events, injections), _ = _tables(settings.model, fit.selection, inputs)
    weighted = sample_posterior(settings, events, injections, checkpoint)
    if has_points(weighted):
        return summarise_posterior(settings, weighted, events, injections)
    # A cut out of reach is one of this study's findings, and must not cost the others.
    verdict = {"converged": False, "problems": text_of(weighted, "problems")}
    return xr.DataTree.from_dict({"diagnostics": labelled(fit_glossary(settings.model), verdict)})


def _survey(
    settings: tuple[Inference, tuple[float, ...]], *inputs: Any, checkpoint: Checkpointer
) -> xr.Dataset:
    inference, levels = settings
    tables, loudness = _tables(inference.model, Selection(levels[0]), inputs)
    return run_stage_pilot(inference, levels, tables, loudness, inputs[4].load(), checkpoint)


def _view(settings: tuple[View, Selection], *inputs: Any) -> xr.DataTree:
    (view, selection), fit = settings, inputs[4]
    if "posterior" not in fit.children:
        return xr.DataTree()
    return view.of_fit(fit, *_tables(view.model, selection, inputs)[0])


def _need(
    settings: tuple[InjectionNeed, dict[str, float] | None], injections: Source, *inputs: Any
) -> xr.Dataset:
    """At the true population or, without one, at the best draw of the largest catalog."""
    (need, point), (events, found, *fits), share = settings, inputs, FILTERED_SHARE
    if point is None:
        fit = next((fit for fit in fits if "posterior" in fit.children), None)
        if fit is None:
            raise InputError(str(fits[-1]["diagnostics"]["problems"].values))
        best = fit["sample_stats"]["ln_likelihood"].values.argmax()
        point = {name: draws[best] for name, draws in flat_values(fit["posterior"]).items()}
    else:
        share = float(injections["summary"]["best_case_pass_fraction"])
    table = injections_for(need.model, injections)
    needs = need.table(point, table, (events.values, found.values), share)
    return needs.assign(labelled(_GLOSSARY, {"held_injections": found.attrs.get("held", 0)}))


def _summarise(
    settings: tuple[ThresholdSummary, dict[str, float] | None],
    need: xr.Dataset,
    *trees: xr.DataTree,
) -> xr.DataTree:
    (summary, truth), count = settings, len(settings[0].thresholds.values)
    if truth:
        *trees, catalog = trees  # type: ignore[assignment]
        truth = truth | {"rate": float(catalog["summary"]["true_rate"])}
    else:
        *trees, catalog, loudness = trees  # type: ignore[assignment]
    tree = summary.tree(need, trees[:count], trees[count : 2 * count], trees[2 * count :], truth)
    if truth:
        about = catalog["summary"].to_dataset().load().drop_vars("event_count")
        tree["summary"] = tree["summary"].to_dataset().merge(about)
    else:
        tree["catalog"] = _catalog(summary.thresholds, catalog, np.asarray(loudness))
    return tree


def _catalog(thresholds: Thresholds, events: Any, loudness: np.ndarray) -> xr.Dataset:
    """The records of the events that pass the loosest threshold, and which ones each passes."""
    passes = loudness > np.array(thresholds.levels)[:, None]
    catalog = events[["sample_count", *RECORDS]].load()
    variables = {"passes": ((thresholds.dimension, "event"), passes)}
    coords = {thresholds.dimension: thresholds.coordinate()}
    catalog = catalog.assign(labelled(_GLOSSARY, variables, **coords))
    left_out = json.loads(events.attrs["left_out"])
    left_out |= dict.fromkeys(catalog["event"].values[~passes[0]], "passes no threshold")
    return catalog.isel(event=passes[0]).assign_attrs(left_out=json.dumps(left_out, sort_keys=True))


EVENT_LOUDNESS = TaskType("event_loudness", 2, _of_event_files, lazy_inputs=True)
INJECTION_LOUDNESS = TaskType("injection_loudness", 2, _of_injection_file)
SIMULATED_LOUDNESS = TaskType("simulated_loudness", 1, _of_simulation, lazy_inputs=True)
LADDER = TaskType("ladder", 1, _ladder)
SELECTED_FIT = TaskType("selected_fit", 3, _fit, resource="gpu", resumable=True, lazy_inputs=True)
RUNG_SURVEY = TaskType("rung_survey", 2, _survey, resource="gpu", resumable=True, lazy_inputs=True)
THRESHOLD_VIEW = TaskType("threshold_view", 1, _view, resource="gpu", lazy_inputs=True)
INJECTION_NEED = TaskType("injection_need", 2, _need, lazy_inputs=True)
THRESHOLD = TaskType("threshold", 2, _summarise, lazy_inputs=True)
