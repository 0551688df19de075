"""Overrides that would be lost or ignored. Hydra runs in this process, and no task does."""

import runpy
import sys

import pytest

from experiments.commands import run as command
from experiments.commands.jobs import read_jobs
from experiments.errors import InputError
from experiments.studies.common.mocks.populations import build_population

FILES = "data.events=a.h5 data.injections=b.h5"


@pytest.fixture
def jobs_of(monkeypatch, tmp_path):
    """The jobs of a command line. A refusal is an InputError, whether ours or Hydra's."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")

    def read(line):
        found = []
        monkeypatch.setattr(command, "run_command", lambda c: found.extend(read_jobs(c)[0]))
        monkeypatch.setattr(sys, "argv", ["experiments", *line.split()])
        monkeypatch.delitem(sys.modules, "experiments.__main__", raising=False)
        with pytest.raises(BaseException) as ended:
            runpy.run_module("experiments", run_name="__main__")
        if not found:
            raise InputError(str(ended.value))
        return found

    return read


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("data.folder=x", "data.folder"),
        (f"{FILES} data.folder=x", "data.folder"),
        ("study=fit data.exclude=[GW190521]", "data.exclude"),
        ("study=pe data.events=a.h5", "data.events"),
        ("study=pe pe=approximate pe.max_calls=5", "pe.max_calls"),
        ("study=pe pe.samples=500 pe.effective_samples=200", "pe.samples"),
        ("study=injections model.priors={alpha:3}", "model.priors.alpha"),
        ("study=injections seed=1 injections.seed=2", "seed"),
        ("study=injections waveform.approximant=TaylorF2 waveform.precession_version=1", "version"),
        (f"{FILES} model.simulated.alpha=2", "model.simulated.alpha"),
        (f"{FILES} pe=fast", "pe"),
        (f"{FILES} sampler.live_points=99", "sampler.live_points"),
        (f"-m {FILES} cut=effective_samples cut.max_variance=1,4", "cut.max_variance"),
        (f"{FILES} bootstrap.segments=5", "bootstrap.segments"),
        ("study=catalog_variance bootstrap.method=jackknife bootstrap.realizations=5", "ions"),
        ("study=fit catalog.size=5 catalog.years=1 catalog.rate=20", "catalog.rate"),
        ("study=fit detectors.ligo=a detectors.sites={H1:b,L1:b}", "detectors.ligo"),
        ("study=correlation correlation.case=paper correlation.phi=1", "correlation.phi"),
        ("study=correlation correlation.shape=2", "correlation.shape"),
        ("study=fit truth=gwtc4 model.simulated.alpha=2", "model.simulated.alpha"),
        ("study=fit truth=gwtc4 truth.priors.beta=2", "truth.priors.beta"),
        ("study=pe truth=gwtc4 model=truncated", "model"),
        (f"{FILES} truth=gwtc4", "truth"),
        ("study=prune name=old", "name"),
        ("study=fit sampler.chains=32", "sampler.chains"),
        ("study=fit model=b_splines sampler.repeats=3", "sampler.repeats"),
        ("study=fit sampler.live_points=100", "sampler.live_points"),
    ],
)
def test_an_override_that_no_cell_reads_is_refused(jobs_of, line, key):
    with pytest.raises(InputError, match=f"{key} has no effect"):
        jobs_of(line)


@pytest.mark.parametrize(
    ("line", "cells"),
    [
        (f"-m {FILES} cut=variance,effective_samples cut.max_variance=4", 2),
        ("-m study=injections,pe pe.samples=500 injections.draws=1000 seed=3", 2),
        ("data=gwtc3 data.folder=x", 1),
        ("study=fit model=b_splines sampler.chains=32", 1),
        ("study=fit detectors.ligo=a sampler=dynesty sampler.effective_samples=300", 1),
        ("study=fit +params.size=7 catalog.size=${params.size}", 1),
        ("-m study=fit seed=1,2 seed=1,2,3", 3),
    ],
)
def test_one_cell_or_one_reference_is_enough(jobs_of, line, cells):
    assert len(jobs_of(line)) == cells


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-m model.priors={alpha:3},{alpha:4} model.priors={beta:1},{beta:2}", "would discard"),
        ("-m model.priors={alpha:3} model.priors={beta:1} seed=1,2", "would discard"),
        ("-m model.priors.alpha=3,4 model.priors={alpha:5}", "would discard"),
        ("-m seed=1,2 ++seed=3", "would discard"),
        ("-m seed=1,2 seed=3,4", "would discard"),
        ("-m seed=interval(1,5)", "no list of values"),
        ("-m seed=range(3,1)", "has no values"),
        ("-m seed=range(1000000000)", "at most 100000 cells"),
        ("-m seed=1,2 hydra.sweeper.max_batch_size=1", "one graph"),
        ("-m seed=1,2 hydra/launcher=basic", "one graph"),
        ("++hydra.sweeper.params={seed:1}", "add -m"),
        ("model=null", "Could not find 'model/null'"),
        ("study=fit truth=gwtc9", "truth=gwtc9 is unknown"),
        ("-m study=fit model=gwtc4,truncated", "needs a truth"),
        ("catalog=3", "catalog is a group of settings"),
        ("injections.draws=1.5", "injections.draws: Value '1.5'"),
    ],
)
def test_a_grid_is_whole_or_refused(jobs_of, line, message):
    with pytest.raises(InputError, match=message):
        jobs_of(line)


def test_files_in_a_config_file_never_get_the_demos_model(jobs_of, tmp_path):
    (tmp_path / "conf/mine").mkdir(parents=True)
    text = "# @package _global_\ndata: {events: a.h5, injections: b.h5}"
    (tmp_path / "conf/mine/files.yaml").write_text(text)
    with pytest.raises(InputError, match="add study=fit"):
        jobs_of("--config-dir conf +mine=files")
    assert jobs_of("--config-dir conf +mine=files study=fit")[0].config.cut.max_variance == 1


@pytest.mark.parametrize(
    "override",
    [
        "+model.components.mass.z_max=1.9",
        "+model.injected.mlow_1=7",
        "+model.simulated.alpha_1=1.7",
    ],
)
def test_an_entry_of_another_preset_is_not_taken_for_a_leftover(jobs_of, override):
    (job,) = jobs_of(f"study=fit {override}")
    with pytest.raises(InputError, match=override[1:].partition("=")[0]):
        for name in ("injected", "simulated"):
            build_population(job.config.model, name, 1.0)


def test_a_replaced_value_is_announced(jobs_of, capsys):
    (job,) = jobs_of("study=fit seed=1 seed=2")
    assert job.config.seed == 2
    assert "seed=2 replaces seed=1" in capsys.readouterr().err


def test_whole_numbers_may_have_exponents_and_the_scale_may_be_null(jobs_of):
    (job,) = jobs_of("scale=null injections.draws=6e6 threshold.levels=[11]")
    assert repr(job.config.injections.draws) == "6000000"
    assert job.config.catalog.size is None


@pytest.mark.parametrize(
    ("line", "checked"),
    [
        (f"-m {FILES} model=gwtc4,truncated", True),
        ("-m study=fit truth=gwtc4 model=gwtc4,truncated", True),
        ("-m study=fit truth=model model=gwtc4,truncated", False),
        ("-m study=fit model.priors.lamb=0,3", True),
        (f"-m {FILES} seed=1,2", False),
        ("-m study=fit model.injected.alpha=2,3", False),
        ("-m study=fit model.simulated.alpha=2.5,4", False),
    ],
)
def test_only_models_of_one_catalog_are_checked_under_a_looser_cut(jobs_of, line, checked):
    assert [job.config.cut.check_looser for job in jobs_of(line)] == [checked] * 2
