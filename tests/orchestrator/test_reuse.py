"""What commands reuse, repair and recompute. Their tasks run in this process, without Ray."""

import errno
import json
import os
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import lal
import numpy as np
import pytest
import xarray as xr

from experiments.commands import run as command
from experiments.commands.jobs import Job
from experiments.config import Config
from experiments.errors import InputError
from orchestrator import TaskType, dispatch, libraries
from orchestrator.worker import Worker
from storage import Store, StoreError, list_runs, open_results
from storage.errors import PruneRefusedError
from storage.pruning import delete_unreferenced, unreferenced


def _draw(config, *inputs):
    """Other numbers each time, which shows whether a result was computed again."""
    draws = xr.Dataset({"x": ("draw", np.random.default_rng().random(9))})
    return xr.DataTree.from_dict({"node": draws})


EVENTS, PILOT, FIT = (TaskType(name, 1, _draw) for name in ("events", "pilot", "fit"))


async def _study(seed, runner):
    await runner.run(PILOT(None))
    return FIT(seed, EVENTS(None))


STUDY = SimpleNamespace(
    plan=lambda config: config.seed, run=_study, headline=lambda _: "done", table=lambda _: ""
)


class Commands:
    """Runs sweeps over seeds in one store, and notes the tasks that each computes."""

    def __init__(self, folder, monkeypatch):
        self.store = Store(folder / "store", create=True)
        self.computed = []
        self.before_task = lambda: None
        monkeypatch.setattr(command, "load_study", lambda kind: STUDY)
        monkeypatch.setattr("orchestrator.worker.threadpool_limits", lambda _: None)
        monkeypatch.setattr(dispatch, "embedded_ray", None)
        self.dispatch = dispatch.Dispatcher.run
        monkeypatch.setattr(dispatch.Dispatcher, "run", self._run_here)

    async def _run_here(self, task, key, inputs, running):
        self.before_task()
        outcome = Worker(self.store, {}, "cpu").run(
            task.type, key, task.config, inputs, task.input_names
        )
        if hasattr(outcome, "scalars"):
            self.computed.append(task.type.name)
        return outcome

    def __call__(self, *seeds, **settings):
        self.computed = []
        jobs = []
        for seed in seeds:
            config = Config(store=str(self.store.root), seed=seed, **settings)
            config.study.kind = "toy.py"
            config.report.figures = False
            jobs.append(Job(config, {"seed": seed} if len(seeds) > 1 else {}))
        assert command._run_jobs(jobs, []) == 0
        return sorted(self.computed)

    def draws(self):
        return open_results(self.store.root)["node"]["x"].values.tolist()

    def flip_a_bit(self, name):
        for commit in self.store.commits():
            if commit.about["task"] == name:
                (chunk,) = (p for p in self.store.path(commit).glob("node/x/c/**/*") if p.is_file())
                content = chunk.read_bytes()
                chunk.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


@pytest.fixture
def run(tmp_path, monkeypatch):
    return Commands(tmp_path, monkeypatch)


def test_the_same_command_rebuilds_a_run_whose_tree_is_altered(run):
    run(1, 2)
    draws = run.draws()
    run.flip_a_bit("gather")
    assert run(1, 2) == ["gather"]
    assert run.draws() == draws


def test_any_number_of_altered_inputs_are_computed_again(run):
    run(*range(6))
    run.flip_a_bit("fit")
    run.flip_a_bit("events")
    assert run(*range(6), name="other") == ["events", *["fit"] * 6, "gather"]


def test_prune_keeps_what_a_running_command_or_a_listed_run_has_only_consulted(run):
    def prune():
        with pytest.raises(PruneRefusedError, match="a command is running"):
            delete_unreferenced(run.store, 0)

    run.before_task = prune
    run(1)
    assert unreferenced(run.store, -1) == {}


def test_recompute_renews_this_commands_tasks_and_those_of_no_other_run(run):
    run(1, 2)
    of_sweep = run.draws()
    run(1)
    assert run(1, recompute=["fit"]) == ["fit", "gather"]
    assert run(1, recompute=["events"]) == ["events", "fit", "gather"]
    renewed = run.draws()
    assert renewed != of_sweep[0]
    assert (run(1, 2), run.draws()) == ([], of_sweep)
    assert (run(1), run.draws()) == ([], renewed)
    # A new command takes the latest results.
    assert run(1, 3) == ["fit", "gather"]
    assert run.draws()[0] == renewed
    assert run(1, recompute=["events"]) == ["events", "fit", "gather"]
    assert unreferenced(run.store, -1) == {}


@pytest.mark.parametrize("again", [["fit"], []])
def test_an_interrupted_recompute_resumes(run, again, capsys):
    def interrupt():
        if run.computed:
            raise InterruptedError

    run(1, 2, 3)
    run.before_task = interrupt
    with pytest.raises(InterruptedError):
        run(1, 2, 3, recompute=["fit"])
    run.before_task = lambda: None
    before = run.store.files.listing("")
    run(1, 2, 3, recompute=again, dry_run=True)
    assert ["fit", "1", "2"] in [line.split()[:3] for line in capsys.readouterr().out.splitlines()]
    assert run.store.files.listing("") == before
    assert run(1, 2, 3, recompute=again) == ["fit", "fit", "gather"]
    assert run(1, 2, 3) == []


@pytest.mark.parametrize("dry_run", [False, True])
def test_recompute_refuses_a_task_that_only_other_commands_have(run, dry_run):
    run.store.commit("key", xr.Dataset(), {"task": "refit"})
    before = run.store.files.listing("")
    with pytest.raises(InputError, match="no task named refit; it has events, fit, pilot"):
        run(1, recompute=["fit", "refit"], dry_run=dry_run)
    assert run.store.files.listing("") == before


def test_the_generations_of_the_first_release_keep_their_keys(run):
    run.store.files.replace("generations", b'{"fit": 2}')
    run(1)
    events = EVENTS(None)
    assert run.store.find(FIT(1, events).key_from([events.key], 2))
    assert run(1, recompute=["fit"]) == ["fit", "gather"]
    assert run.store.files.read("generations") == b'{"fit": 2}'


@pytest.mark.parametrize("fault", ["read-only", "no hard links"])
def test_an_unwritable_store_answers_a_repeat_and_refuses_new_work(run, monkeypatch, capsys, fault):
    def refuse(*arguments, **options):
        code = errno.EROFS if fault == "read-only" else errno.EPERM
        raise OSError(code, os.strerror(code))

    run(1)
    run.store.files.delete_folder("reports")
    monkeypatch.setattr(dispatch.Dispatcher, "run", run.dispatch)
    monkeypatch.setattr(os, "link", refuse)
    if fault == "read-only":
        for method in ("mkdir", "write_bytes", "write_text", "unlink"):
            monkeypatch.setattr(Path, method, refuse)
    capsys.readouterr()
    run(1)
    assert "toy.py: done" in capsys.readouterr().out
    for seed, recompute in [(2, []), (1, ["fit"])]:
        with pytest.raises(StoreError, match="needs a writable store"):
            run(seed, recompute=recompute)
    assert len(list_runs(run.store.root)) == 1


def test_an_upgrade_of_a_library_that_only_an_input_used_is_noticed(run, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        used = iter([{}, {"lalsuite": "7.1"}, {"jaxlib": "0.4", "rich": "1"}, {}])
        patch.setattr("orchestrator.worker.imported_versions", lambda: next(used))
        run(1)
    run(1)
    now = {name: metadata.version(name) for name in ("jaxlib", "lalsuite")}
    notice = f"with jaxlib 0.4 (now {now['jaxlib']}), lalsuite 7.1 (now {now['lalsuite']});"
    assert notice in capsys.readouterr().err
    assert json.loads(open_results(run.store.root).attrs["versions"])["lalsuite"] == "7.1"


def test_libraries_are_recorded_by_distribution_and_older_records_are_understood():
    recorded = libraries.imported_versions()
    assert recorded["lalsuite"] == metadata.version("lalsuite")
    assert "lal" not in recorded
    assert libraries.other_versions([*recorded.items(), ("lal", lal.__version__)]) == ""
    assert libraries.other_versions([("lal", "6.0"), ("optax", "0.1")]) == (
        f"lal 6.0 (now {lal.__version__}), optax 0.1 (now {metadata.version('optax')})"
    )
