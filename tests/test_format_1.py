"""A store that the release at commit c53eec0 wrote, which every later release must read.

The archive must never be regenerated. Its runs are tiny simulations, whose commands `list_runs`
shows. Only its reports, and the folder names in one traceback, were removed.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from storage import Store, list_runs, open_results
from tests.support import run_command

RUNS = ["fits", "events", "injections", "correlation", "bootstrap", "thresholds"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_1")
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(folder)
    return folder


def test_every_run_opens_whole(folder):
    store = folder / "results.zarr"
    runs = list_runs(store)
    assert list(runs["name"]) == RUNS
    for name, key in zip(RUNS, runs["id"], strict=True):
        (path,) = (store / "tasks").glob(f"{key}*/*")
        plain = xr.open_datatree(path, engine="zarr").load()
        xr.testing.assert_identical(open_results(store, name).load(), plain)

    alpha = open_results(store, "fits")["posterior"]["alpha"]
    assert alpha["status"].values.tolist() == ["ok", "failed"]
    assert np.isfinite(alpha).all(["chain", "draw"]).values.tolist() == [True, False]
    assert "too few of 10880 points" in Store(store).failures()[0].message


def test_status_lists_its_runs_and_its_failure(folder):
    result = run_command(folder, "study=status")
    assert result.returncode == 0, result.stderr
    assert all(text in result.stdout for text in (*RUNS, "too few of 10880 points"))


@pytest.mark.parametrize("name", RUNS)
def test_each_report_is_drawn(folder, name):
    result = run_command(folder, "study=report", f"name={name}", "report.figures=true")
    assert result.returncode == 0, result.stderr
    page = Path(result.stdout.rpartition("The report is ")[2].split()[0])
    assert "data:image" in page.read_text()
    assert list(page.parent.glob("*.pdf"))


@pytest.mark.parametrize("name", ["fits", "bootstrap"])
def test_exports_hold_the_stored_draws(folder, name):
    result = run_command(folder, "study=export", f"name={name}", f"export.folder={name}")
    assert result.returncode == 0, result.stderr
    (path,) = (folder / name).rglob("*_result.json")
    tree = open_results(folder / "results.zarr", name)
    stored = tree["original/posterior" if name == "bootstrap" else "posterior"]["alpha"].values
    exported = json.loads(path.read_text())["posterior"]["content"]["alpha"]
    np.testing.assert_array_equal(exported, stored[np.isfinite(stored)])
