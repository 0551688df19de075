"""The command line, as users run it."""

import json
import subprocess
import sys
from zipfile import ZipFile

import arviz
import numpy as np
import pytest
import xarray as xr

import storage
from tests.support import (
    FIXED,
    ROOT,
    TRUTH,
    event_arrays,
    injection_arrays,
    run_command,
    write_hdf5,
)

QUICK = [
    "data.events=events.h5",
    "data.injections=found.h5",
    "sampler.effective_samples=2500",
    *FIXED,
]
SWEEP = [
    "-m",
    *QUICK,
    "cut=effective_samples,variance",
    "seed=1,2",
    "name=cuts",
    "cluster.max_actors=2",
    "report.figures=true",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, small_catalog):
    folder = tmp_path_factory.mktemp("my study")
    events = event_arrays(small_catalog[0])
    write_hdf5(folder / "events.h5", events)
    write_hdf5(folder / "found.h5", injection_arrays(small_catalog[1]))
    events["mass_ratio"][2, 5] = 1.5
    write_hdf5(folder / "bad.h5", events)
    return folder


@pytest.fixture(scope="module")
def sweep(folder):
    result = run_command(folder, *SWEEP)
    assert result.returncode == 0, result.stderr
    return result


def test_a_sweep_is_one_graph_and_one_labelled_tree(folder, sweep):
    assert "11/11 tasks done, 11 computed" in sweep.stderr
    tree = storage.open_results(folder / "results.zarr", name="cuts")
    assert tree["posterior"]["alpha"].dims == ("cut", "seed", "chain", "draw")
    cell = tree["posterior"].to_dataset().sel(cut="variance", seed=2)
    summary = arviz.summary(cell, var_names=["alpha", "rate"], kind="stats", round_to="none")
    assert summary.loc["alpha", "mean"] == pytest.approx(float(cell["alpha"].mean()))
    assert (tree["diagnostics"]["status"] == "ok").all()
    for node in tree.leaves:
        assert all({"long_name", "units"} <= v.attrs.keys() for v in node.data_vars.values())
    assert not tree.dims
    assert json.loads(tree.attrs["config"])["seed"] == {"swept": [1, 2]}
    assert {"jax", "gwsweep"} <= json.loads(tree.attrs["versions"]).keys()
    assert len(json.loads(tree.attrs["input_hashes"])) == 2
    xr.testing.assert_identical(eval(sweep.stdout.splitlines()[-1], {"xarray": xr}), tree)
    assert {path.suffix for path in folder.iterdir()} == {".h5", ".zarr"}


def test_a_dry_run_counts_what_is_cached_and_what_is_due(folder, sweep):
    before = set(folder.rglob("*"))
    lines = run_command(folder, *SWEEP, "seed=1,2,3", "dry_run=true").stdout.splitlines()
    assert ["fit_summary", "4", "2"] in [line.split()[:3] for line in lines]
    assert any("GPU-hours" in line for line in lines)
    demo = run_command(folder, "dry_run=true", "store=new.zarr").stdout
    assert ["approximate_pe", "0", "120"] in [line.split()[:3] for line in demo.splitlines()]
    assert "unknown cost" not in demo
    assert "More may follow" not in demo
    assert set(folder.rglob("*")) == before


def test_a_repeat_is_free_wherever_the_files_lie(folder, sweep, tmp_path):
    (tmp_path / "moved.h5").write_bytes((folder / "events.h5").read_bytes())
    repeat = run_command(folder, *SWEEP, f"data.events={tmp_path}/moved.h5")
    assert "5/5 tasks done, 5 cached" in repeat.stderr
    assert repeat.stdout == sweep.stdout


def test_a_cell_equals_the_same_fit_alone_on_one_actor(folder, sweep):
    alone = run_command(folder, *QUICK, "seed=2", "store=alone.zarr", "cluster.max_actors=1")
    assert alone.returncode == 0, alone.stderr
    swept = storage.open_results(folder / "results.zarr", "cuts")["posterior"]
    for name, draws in storage.open_results(folder / "alone.zarr")["posterior"].data_vars.items():
        np.testing.assert_array_equal(draws, swept[name].sel(cut="variance", seed=2))


def test_failed_and_unconverged_cells_are_marked(folder, sweep):
    result = run_command(
        folder,
        "-m",
        *QUICK,
        "seed=1",
        "data.events=events.h5,bad.h5",
        "sampler.max_calls=1,2000000",
    )
    assert result.returncode == 2
    (error,) = [line for line in result.stderr.splitlines() if line.startswith("error: ")]
    assert "bad.h5: mass_ratio is 1.5 at sample 5 of event 2" in error
    assert "Traceback" not in result.stderr
    assert "NOT CONVERGED" in result.stdout
    tree = storage.open_results(folder / "results.zarr")
    statuses = tree["posterior"]["status"].values.tolist()
    assert statuses == [["unconverged", "ok"], ["failed", "failed"]]
    assert tree["diagnostics"]["converged"].values.tolist() == [[False, True], [False, False]]
    assert tree["posterior"]["alpha"].sel({"data.events": "bad.h5"}).isnull().all()

    status = run_command(folder, "study=status").stdout
    assert "Runs: 2" in status
    assert "cells: 4 (2 failed, 1 unconverged)" in status
    assert "Failed tasks: 1" in status
    assert len(storage.list_runs(folder / "results.zarr")) == 2


def test_dynesty_agrees_with_the_default(folder, sweep):
    options = ["sampler=dynesty", "sampler.live_points=60"]
    options += ["sampler.accepted_steps=3", "sampler.dlogz=0.5"]
    result = run_command(folder, *QUICK, *options, "store=standard.zarr")
    assert result.returncode == 0, result.stderr
    theirs = storage.open_results(folder / "standard.zarr")
    ours = storage.open_results(folder / "results.zarr", "cuts").sel(cut="variance", seed=1)
    difference = theirs["diagnostics"]["ln_evidence"] - ours["diagnostics"]["ln_evidence"]
    assert abs(difference) < 3 * theirs["diagnostics"]["ln_evidence_error"]
    for name in ("alpha", "lamb", "rate"):
        draws = ours["posterior"][name]
        assert abs(theirs["posterior"][name].mean() - draws.mean()) < 0.3 * draws.std()
    assert not list((folder / "standard.zarr").glob("checkpoints/*"))


def test_gwpopulation_agrees_with_the_default(folder):
    """At one point, since a whole fit with it takes minutes."""
    point = [f"model.priors.{name}={TRUTH[name]}" for name in ("alpha", "lamb")]
    result = run_command(folder, "-m", *QUICK, *point, "likelihood=jax,gwpopulation", "store=one")
    assert result.returncode == 0, result.stderr
    tree = storage.open_results(folder / "one")
    ours, theirs = tree["diagnostics"]["ln_evidence"].values
    assert 0 < abs(ours - theirs) < 0.03
    np.testing.assert_allclose(*tree["posterior"]["rate"].values, rtol=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["data.events=absent.h5", "data.injections=found.h5"],
            "data.events: cannot read absent.h5",
        ),
        (["data.events=events.h5"], "data.injections is missing"),
        (["cut.max_varaince=4"], "max_varaince"),
        (["+cut.max_varaince=4"], "max_varaince"),
        (["+colour=red"], "unknown config key colour"),
        (["+model.components.mass.top=3"], "model.components.mass.top"),
        (["-m", "study=fit", "model.priors.mmax=[30,100],[30,150]"], "priors.mmax = [30, 150]"),
        (["-m", "store=a.zarr,b.zarr"], "store cannot be swept"),
        (["cluster.max_actors=0"], "cluster.max_actors must be at least 1"),
        (["cluster=remote", "cluster.address=local"], "must be auto or the head's HOST:PORT"),
        (["threshold.levels=[9,11]"], "the threshold 9 is below snr.threshold=11"),
        (["scale=paper"], "set detectors.ligo and detectors.virgo"),
        (["study=status"], "there is no store at"),
    ],
)
def test_bad_settings_are_refused_before_anything_starts(tmp_path, arguments, message):
    result = run_command(tmp_path, *arguments)
    assert result.returncode != 0
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_the_built_wheel_runs_the_demo_outside_the_checkout(tmp_path, monkeypatch):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site = tmp_path / "site"
    with ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    assert str(site / "conf") in run_command(tmp_path, "--info", "searchpath").stdout
    # The whole demo would take minutes.
    smaller = "catalog.size=30", "pe.samples=300", "injections.draws=400000", "report.figures=true"
    result = run_command(tmp_path, *smaller, *FIXED, "sampler.effective_samples=300")
    assert result.returncode == 0, result.stderr

    tree = storage.open_results(tmp_path / "results.zarr")
    summary = tree["summary"].to_dataset()
    assert summary["snr_threshold"].values.tolist() == [11, 13, 15]
    assert (summary["truth_credible_level"] < 0.99).all()
    assert summary["true_value"].sel(parameter="alpha") == TRUTH["alpha"]
    assert tree["subsets/posterior"]["alpha"].sizes["subset"] == 1
    # Whatever the population, 20 of the 30 events stand for two thirds of the observing time.
    part, whole = tree["subsets"].isel(subset=0), tree.sel(snr_threshold=11)
    ln_volumes = []
    for fit in (part, whole):
        alpha, lamb = (fit["posterior"][name].values.ravel() for name in ("alpha", "lamb"))
        terms = np.column_stack([np.ones_like(alpha), alpha - TRUTH["alpha"], lamb - TRUTH["lamb"]])
        values = np.log(fit["sample_stats"]["sensitive_volume_time"].values.ravel())
        ln_volumes.append(np.linalg.lstsq(terms, values)[0][0])
    assert np.exp(ln_volumes[0] - ln_volumes[1]) == pytest.approx(20 / 30, rel=0.1)
    (page,) = tmp_path.glob("results.zarr/reports/*/report.html")
    assert "PE was approximate" in page.read_text()
    assert page.read_text().count('src="data:') == len(list(page.parent.glob("*.pdf"))) == 11
