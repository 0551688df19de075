"""`import gwsweep`, and the `gwsweep` command."""

import subprocess
import sys
import tomllib

import pytest

import gwsweep
from tests.support import ROOT

STUDY = """
import xarray as xr
from orchestrator import TaskType

def result(seed):
    return xr.DataTree.from_dict({"summary": xr.Dataset({"converged": seed == 1})})

RESULT = TaskType("result", 1, result)

async def run(config, runner):
    return RESULT(config.seed)
"""


def test_run_returns_the_run_that_it_made(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(STUDY)
    quick = "report.figures=false", "cluster.max_actors=1"
    with pytest.warns(RuntimeWarning, match="run mine has cells that failed or did not converge"):
        tree = gwsweep.run(
            "-m",
            "study=fit",
            "study.kind=own.py",
            "seed=1,2",
            "name=mine",
            "store=a b.zarr",
            *quick,
        )
    assert "Run mine is in" in capsys.readouterr().out
    assert tree["summary"]["status"].values.tolist() == ["ok", "unconverged"]
    assert tree.identical(gwsweep.open_results("a b.zarr", "mine"))


def test_run_raises_the_commands_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(gwsweep.InputError, match=r"^seed has no effect: study=status"):
        gwsweep.run("study=status", "seed=1")
    with pytest.raises(gwsweep.RunFailedError, match="sede"):
        gwsweep.run("sede=1")


def test_the_console_script_is_the_command_line(tmp_path):
    target = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]["gwsweep"]
    program = f"import pkgutil; pkgutil.resolve_name({target!r})()"
    command = [sys.executable, "-c", program, "seed=7", "--cfg", "job"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "\nseed: 7\n" in result.stdout, result.stderr
