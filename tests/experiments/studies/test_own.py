"""A user's own model and study, run from outside the checkout, and what they do with the store."""

import shutil

import bilby
import numpy as np
import pytest
from popsummary.popresult import PopulationResult

import storage
from tests.support import (
    FIXED,
    ROOT,
    event_arrays,
    injection_arrays,
    run_command,
    timed,
    write_hdf5,
)

FILES = ["data.events=events.h5", "data.injections=found.h5", "sampler.effective_samples=200"]
MASSES = [override for override in FIXED if "_spin" not in override]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, small_catalog):
    folder = tmp_path_factory.mktemp("own")
    for example in (ROOT / "examples").iterdir():
        shutil.copytree(example, folder, dirs_exist_ok=True)
    write_hdf5(folder / "events.h5", event_arrays(small_catalog[0]))
    write_hdf5(folder / "found.h5", injection_arrays(small_catalog[1]))
    return folder


def run(folder, *arguments):
    result = run_command(folder, "--config-dir", "conf", *arguments)
    assert result.returncode == 0, result.stderr
    return result


def test_a_sweep_with_an_own_model_gives_bayes_factors_and_exports(folder):
    result = run(folder, "-m", *FILES, *MASSES, "model=step,power_law_peak", "name=models")
    tree = storage.open_results(folder / "results.zarr", "models")
    ours, theirs = (tree[f"model={name}"] for name in ("step", "power_law_peak"))
    difference = abs(float(ours["diagnostics/ln_evidence"] - theirs["diagnostics/ln_evidence"]))
    assert "ln Bayes factors" in result.stdout and f"{-difference:.2f} +-" in result.stdout

    run(folder, "study=export", "name=models")
    (path,) = folder.glob("exports/*/fit_model=step.h5")
    summary = PopulationResult(str(path), verbose=False)
    heights = summary.get_hyperparameter_samples(hyperparameters=["step_height"])
    np.testing.assert_array_equal(heights.ravel(), ours["posterior/step_height"][0])
    informed = summary.get_reweighted_event_samples(events=["3"], parameters=["mass_1"])
    np.testing.assert_array_equal(informed.ravel(), ours["predictive/informed_mass_1"][:, 3])
    positions, rates = summary.get_rates_on_grids("density_tilt")
    np.testing.assert_allclose(np.trapezoid(rates, positions[0]), 1, rtol=0.01)
    loaded = bilby.core.result.read_in_result(str(path).replace(".h5", "_result.json"))
    np.testing.assert_array_equal(loaded.posterior["rate"], ours["posterior/rate"][0])
    assert loaded.priors["alpha"] == bilby.core.prior.Uniform(-4, 12)
    assert loaded.log_evidence == ours["diagnostics/ln_evidence"]


def test_an_own_study_sweeps_caches_recomputes_and_is_pruned(folder):
    store, command = folder / "own.zarr", ["study=information", *FILES, *FIXED, "store=own.zarr"]
    first = run(folder, "-m", *command, "params.counts=[4,12]", "params.parameter=alpha,lamb")
    assert "7/7 tasks done, 7 computed" in first.stderr
    widths = storage.open_results(store)["summary"]["width"]
    assert widths.dims == ("params.parameter", "count") and widths[0, 0] > widths[0, 1]

    command.append("params.counts=[4,12]")
    again = run(folder, *command, "recompute=[widths]")
    assert "2 cached, 2 computed" in again.stderr
    found = storage.open_results(store, config={"params.parameter": "alpha"})
    np.testing.assert_array_equal(found["summary"]["width"], widths[0])

    stray = storage.Store(store).commit("stray", found["summary"].to_dataset(), {"inputs": []})
    assert "There are 0 results" in run(folder, "study=prune", "store=own.zarr").stdout
    assert (
        "Deleted 1 results"
        in run(folder, "study=prune", "store=own.zarr", "prune.days=0", "prune.delete=true").stdout
    )
    assert storage.Store(store).find(stray.key) is None
    assert "computed" not in run(folder, *command).stderr
    assert len(storage.list_runs(store)) == 2


def test_the_actors_run_the_code_in_the_key_though_it_is_edited_meanwhile(tmp_path):
    study = """
import functools, pathlib
import xarray as xr
from orchestrator import TaskType
import steps

def total(_, *parts):
    import late
    values = {str(index): part["value"] * late.FACTOR for index, part in enumerate(parts)}
    return xr.DataTree.from_dict({"summary": xr.Dataset(values)})

async def run(config, runner):
    for name in ("steps.py", "late.py"):
        pathlib.Path(__file__).with_name(name).write_text("raise SystemExit")
    functions = steps.result, functools.partial(steps.result, extra=1), steps.Jitted()
    parts = [TaskType("part", 1, function)(steps.Settings(3)) for function in functions]
    return TaskType("total", 1, total)(None, *parts)
"""
    steps = """
import dataclasses, functools, jax
import xarray as xr

@dataclasses.dataclass(frozen=True)
class Settings:
    value: int

@functools.cache
def result(settings, extra=0):
    assert isinstance(settings, Settings)
    return xr.Dataset({"value": settings.value + extra})

class Jitted:
    def __init__(self):
        self.square = jax.jit(lambda x: x**2)

    def __call__(self, settings):
        return xr.Dataset({"value": int(self.square(settings.value))})
"""
    (tmp_path / "code").mkdir()
    for name, text in {"study": study, "steps": steps, "late": "FACTOR = 10"}.items():
        (tmp_path / f"code/{name}.py").write_text(text)
    result = run_command(tmp_path, "study=fit", "study.kind=code/study.py", "cluster.max_actors=1")
    assert result.returncode == 0, result.stderr
    summary = storage.open_results(tmp_path / "results.zarr")["summary"]
    assert [int(summary[name]) for name in "012"] == [30, 40, 90]


def test_an_array_parameter_passes_through_a_bootstrap_its_report_and_its_export(
    folder, small_catalog
):
    (folder / "bins.py").write_text(
        "import jax.numpy as jnp\ndef f(a, p):\n    return p['ln_h'][(1.999 * a).astype(int)]\n"
    )
    (folder / "conf/model/bins.yaml").write_text(
        "defaults: [power_law_peak, _self_]\n"
        "components:\n  magnitude: {kind: python, function: 'bins.py:f', columns: [a_1, a_2], "
        "parameters: [ln_h], shapes: {ln_h: [2]}, identical: true}\n"
        "priors: {ln_h: 'RandomWalk(step=1, sigma=2)', alpha: 3.4, lamb: 2.7}\n"
    )
    event_times, found, _ = timed(*small_catalog)
    rows = "".join(f"{row},{time}\n" for row, time in enumerate(event_times))
    (folder / "times.csv").write_text(f"row,gps\n{rows}")
    write_hdf5(folder / "timed.h5", injection_arrays(small_catalog[1]) | {"gps": found})
    files = ["data.events=events.h5", "data.injections=timed.h5", "data.event_table=times.csv"]
    sizes = [
        "sampler.effective_samples=200",
        "bootstrap.effective_samples=100",
        "cut.max_variance=9",
    ]
    study = ["study=catalog_variance", "bootstrap.segments=4", "bootstrap.realizations=2"]
    fixed = [override for override in FIXED if "_chi" not in override]
    result = run(
        folder, *study, "model=bins", *files, *sizes, *fixed, "report.figures=true", "name=bins"
    )
    tree = storage.open_results(folder / "results.zarr", "bins")
    assert tree["posterior/ln_h"].dims == ("realization", "chain", "draw", "ln_h_dim_0")
    original = tree["original/posterior/ln_h"].mean(["chain", "draw"])
    np.testing.assert_allclose(tree["summary/original_mean"].sel(parameter="ln_h[1]"), original[1])
    # The catalog's spins are mostly below 0.5.
    assert original[0] > original[1] and "ln_h[1]" in result.stdout
    run(folder, "study=export", "name=bins", "export.folder=arrays")
    (path,) = folder.glob("arrays/*/*_result.json")
    assert bilby.core.result.read_in_result(str(path)).posterior["ln_h[1]"].mean() == pytest.approx(
        float(original[1])
    )
