"""Sampling and summarising are separate tasks."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import xarray as xr

from experiments.population import FitSettings, Priors, fit_population
from experiments.sampling import AdaptiveSampler
from experiments.studies.fit import study, tasks
from orchestrator import TaskType
from orchestrator.generations import StoredKeys
from storage import Store
from storage.trees import open_tree, write_tree
from tests.support import MODEL, only_free

SETTINGS = FitSettings(
    MODEL, Priors.parse(MODEL, only_free("alpha")), sampler=AdaptiveSampler(200), draws=200
)
DATA = TaskType("data", 1, xr.Dataset)


def planned(settings=SETTINGS):
    """The summary task of a checked fit, and the two tasks that sample for it."""

    async def data_tasks(runner):
        return DATA("events"), DATA("injections")

    plan = study.FitPlan(settings, SimpleNamespace(source=None, tasks=data_tasks), True)
    summary = asyncio.run(study.run(plan, None))
    return summary, summary.input("weighted"), summary.input("looser")


def changed(before, after, key=lambda task: task.key):
    return [old.key != key(new) for old, new in zip(before, after, strict=True)]


def test_other_draws_or_another_summary_sample_nothing_again(monkeypatch):
    before = planned()
    assert changed(before, planned(replace(SETTINGS, draws=300))) == [True, False, False]
    assert changed(before, planned(replace(SETTINGS, seed=1))) == [True, True, True]
    # This is how a new plotting grid arrives.
    monkeypatch.setattr(tasks, "FIT_SUMMARY", replace(tasks.FIT_SUMMARY, version=99))
    assert changed(before, planned()) == [True, False, False]


def test_recomputing_the_fit_samples_again(tmp_path):
    store = Store(tmp_path / "store", create=True)
    refit = StoredKeys(store, "command", ["fit"])
    assert changed(planned(), planned(), refit) == [True, True, True]
    resummarise = StoredKeys(store, "command", ["fit_summary"])
    assert changed(planned(), planned(), resummarise) == [True, False, False]


def test_the_two_tasks_give_what_a_notebook_gets(small_catalog, tmp_path):
    summary, sampling, _ = planned()
    write_tree(sampling.type.function(sampling.config, *small_catalog, None), tmp_path / "fit")
    stored = open_tree(tmp_path / "fit", cache=True).to_dataset()
    trees = (
        summary.type.function(summary.config, stored, *small_catalog),
        fit_population(SETTINGS, *small_catalog),
    )
    for tree in trees:
        del tree["diagnostics"]["seconds"]
    xr.testing.assert_identical(*trees)
