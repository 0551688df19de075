import json
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

from storage import Appended, Failure, Store, StoreError, list_runs, open_results, record_run

RESULT = xr.Dataset(
    {"x": ("row", [0.0, np.nan, 2.5], {"units": "s"}), "n": 3, "zeros": ("row", [0, 0, 0])},
    coords={"row": ["a", "b", "é/ c"]},
    attrs={"total": 7.5},
)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store.zarr", create=True)


@pytest.mark.parametrize("output", [RESULT, RESULT["x"], xr.DataTree.from_dict({"a/b": RESULT})])
def test_round_trip(store, output):
    store.commit("key", output, {})
    xr.testing.assert_identical(store.open(store.find("key")).load(), output)


def test_scalars_reach_the_marker(store):
    store.commit("key", xr.DataTree.from_dict({"node": RESULT}), {})
    assert store.find("key").scalars == {"node/n": 3}


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_of_racing_attempts_exactly_one_counts(store):
    def attempt(number):
        return store.commit("key", xr.Dataset({"x": ("row", np.full(1000, number))}), {})

    with ThreadPoolExecutor(8) as threads:
        commits = list(threads.map(attempt, range(8)))
    assert len({commit.attempt for commit in commits}) == 1
    assert len(list((store.root / "tasks/key").iterdir())) == 1
    assert np.unique(store.open(commits[0])["x"]).size == 1


def test_a_failed_write_leaves_nothing(store):
    with pytest.raises(TypeError, match="must return an xarray object"):
        store.commit("key", [1, 2], {})
    assert store.find("key") is None


def test_a_commit_clears_the_failure_and_checkpoint(store):
    store.record_failure(Failure("key", "task", "OSError", "full", "trace", "2027"))
    store.checkpoint("key").save(b"state")
    assert (len(store.failures()), store.checkpoint("key").load()) == (1, b"state")
    store.commit("key", RESULT, {})
    assert (store.failures(), store.checkpointed_keys()) == ([], [])


@pytest.mark.parametrize("damage", ["truncate", "delete", "empty marker"])
def test_a_damaged_result_counts_as_not_done(store, damage):
    commit = store.commit("key", RESULT, {})
    record_run(store, commit, "run", {})
    chunk = store.path(commit) / "x/c/0"
    if damage == "delete":
        chunk.unlink()
    else:
        (chunk if damage == "truncate" else store.root / "done/key").write_bytes(b"")
    with pytest.raises(StoreError, match="repeat its command"):
        open_results(store.root)
    assert store.find("key") is None
    store.commit("key", RESULT, {})
    xr.testing.assert_identical(open_results(store.root).to_dataset(), RESULT)


def test_altered_bytes_are_caught_before_use(store):
    commit = store.commit("key", RESULT, {})
    chunk = store.path(commit) / "x/c/0"
    chunk.write_bytes(chunk.read_bytes()[::-1])
    with pytest.raises(StoreError, match="damaged"):
        store.open(commit).load()
    assert store.find_intact("key") is None
    assert store.commit("key", RESULT, {}).attempt != commit.attempt
    xr.testing.assert_identical(store.open(store.find("key")).load(), RESULT)


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'"n": 3', b'"n": 7'), (b'["input"]', b'["inpuv"]'), (b'"kind"', b'"kine"')],
)
def test_an_altered_marker_is_not_believed(store, old, new):
    store.commit("key", RESULT, {"inputs": ["input"]})
    store.files.replace("done/key", store.files.read("done/key").replace(old, new))
    assert store.find("key") is None
    assert list(store.commits()) == []


def test_a_name_that_nfs_remembers_as_absent_is_waited_for(store, monkeypatch):
    """As on a node that has looked for a marker just before another node wrote it."""
    theirs = store.commit("key", RESULT, {})
    slept = []
    read_bytes = Path.read_bytes

    def hiding(path):
        if path.parent.name == "done" and sum(slept) < 60:
            raise FileNotFoundError(path)
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", hiding)
    clock = SimpleNamespace(sleep=slept.append, monotonic=lambda: sum(slept))
    monkeypatch.setattr("storage.files.time", clock)
    assert [commit.attempt for commit in store.read_commits(["key"])] == [theirs.attempt]
    slept.clear()
    assert store.commit("key", RESULT, {}).attempt == theirs.attempt
    with pytest.raises(StoreError, match="done/other is missing"):
        list(store.read_commits(["other"]))


def test_opening_its_folder_makes_nfs_look_for_a_name_again(store, monkeypatch):
    store.checkpoint("key").save(b"state")
    opened = []
    os_open, read_bytes = os.open, Path.read_bytes

    def hiding(path):
        if path.parent not in opened:
            raise FileNotFoundError(path)
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", hiding)
    monkeypatch.setattr(os, "open", lambda path, flags: opened.append(path) or os_open(path, flags))
    assert store.checkpoint("key").load() == b"state"


def test_runs_by_recency_name_and_id(store):
    for number, name in enumerate(["first", "again", "again"]):
        record_run(store, store.commit(f"key{number}", xr.Dataset({"n": number}), {}), name, {})
    assert list(list_runs(store.root)["name"]) == ["first", "again", "again"]
    assert [open_results(store.root, name)["n"] for name in (None, "first", "key1")] == [2, 0, 1]
    with pytest.raises(StoreError, match="it has first, again"):
        open_results(store.root, "other")


def test_other_folders_and_later_formats_are_left_alone(tmp_path, store):
    (tmp_path / "thesis.tex").write_text("precious")
    for location in (tmp_path, tmp_path / "thesis.tex"):
        with pytest.raises(StoreError, match="not a gwsweep store"):
            Store(location, create=True)
    assert not (tmp_path / "zarr.json").exists()
    (store.root / "zarr.json").write_text(json.dumps({"attributes": {"gwsweep_format": 99}}))
    with pytest.raises(StoreError, match="format version 99"):
        Store(store.root)


def test_a_result_written_piece_by_piece(store, monkeypatch):
    monkeypatch.setattr("storage.appended.CHUNK_VALUES", 7)
    whole = xr.Dataset({"x": ("row", np.arange(30.0), {"units": "s"})}, attrs={"total": 99})
    pieces = (whole.isel(row=slice(*ends)) for ends in pairwise([0, 0, 3, 12, 13, 13, 28, 30]))
    head = xr.DataTree.from_dict({"summary": RESULT})
    commit = store.commit("key", Appended(head, "long", "row", pieces), {})
    assert commit.scalars == {"summary/n": 3}
    expected = xr.DataTree.from_dict({"summary": RESULT, "long": whole})
    xr.testing.assert_identical(store.open(commit).load(), expected)
