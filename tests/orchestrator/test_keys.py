import hashlib
import os
from dataclasses import dataclass, field, make_dataclass, replace
from unittest.mock import Mock

import numpy as np
import pytest

from orchestrator import InputFile, hashes
from tests.orchestrator.toy_tasks import STEP, Step


def test_keys_are_stable_across_releases():
    assert STEP(Step(1), STEP(Step(2))).key == "0caf2079c10f5404daaf13bbc0108635"


def test_everything_that_decides_a_result_changes_the_key():
    first, second = STEP(Step(1)), STEP(Step(2))
    tasks = [
        first,
        second,
        STEP(Step(1), second),
        STEP(Step(1), first, second),
        STEP(Step(1), second, first),
        replace(STEP, version=2)(Step(1)),
        replace(STEP, name="other")(Step(1)),
    ]
    assert len({task.key for task in tasks}) == len(tasks)


def test_spelling_and_unkeyed_fields_do_not():
    @dataclass(frozen=True)
    class Config:
        values: dict
        verbosity: int = field(compare=False)

    assert STEP(Config({"a": 1, "b": [2]}, 0)).key == STEP(Config({"b": (2.0,), "a": 1}, 9)).key


def test_a_file_counts_by_content(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("same")
    before = STEP(InputFile.at(tmp_path / "a")).key
    assert before == STEP(InputFile.at(tmp_path / "b")).key
    (tmp_path / "a").write_text("other")
    assert before != STEP(InputFile.at(tmp_path / "a")).key


def test_a_config_that_cannot_be_hashed_faithfully_is_refused():
    with pytest.raises(TypeError, match="ndarray"):
        _ = STEP(np.arange(3)).key


def test_a_large_file_is_hashed_once_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(hashes, "user_cache_path", lambda name: tmp_path / name)
    monkeypatch.setattr(hashes, "_SETTLING_NANOSECONDS", 0)
    monkeypatch.setattr(hashes, "sha256", reader := Mock(wraps=hashes.sha256))
    path = tmp_path / "large"

    def in_a_new_process():
        hashes._remembered.cache_clear()
        assert InputFile.at(path).sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
        return reader.call_count

    path.write_bytes(b"a" * 2**22)
    assert [in_a_new_process(), in_a_new_process()] == [1, 1]
    # The same size and modification time, as `cp -p` can leave them.
    times = path.stat().st_atime_ns, path.stat().st_mtime_ns
    path.write_bytes(b"b" * 2**22)
    os.utime(path, ns=times)
    assert [in_a_new_process(), in_a_new_process()] == [2, 2]
    (note,) = (tmp_path / "gwsweep/hashes").iterdir()
    note.write_text(note.read_text()[:-9])
    assert [in_a_new_process(), in_a_new_process()] == [3, 3]


def settings_class(name, module="experiments.example", kind=None, **more):
    entries = [("value", int), *((key, int, entry) for key, entry in more.items())]
    namespace = {"kind": kind} if kind else {}
    return make_dataclass(name, entries, namespace=namespace, frozen=True, module=module)


def test_renaming_a_class_or_adding_a_neutral_setting_keeps_the_key():
    before = STEP(settings_class("Old")(1)).key
    assert STEP(settings_class("New", "experiments.moved")(1)).key == before
    longer = settings_class("Old", extra=field(default=0, metadata={"neutral": 0}))
    assert STEP(longer(1)).key == before != STEP(longer(1, 2)).key
    others = (
        settings_class("Old", kind="other"),
        settings_class("A", "mine"),
        settings_class("B", "mine"),
    )
    assert len({before, *(STEP(each(1)).key for each in others)}) == 4


def test_the_names_of_inputs_and_the_versions_of_shared_code_are_in_the_key():
    first, second = STEP(Step(1)), STEP(Step(2))
    tasks = [
        STEP(Step(0), first, second),
        STEP(Step(0), a=first, b=second),
        STEP(Step(0), a=second, b=first),
        STEP(Step(0), a=[first, second]),
        STEP(Step(0), a=[first], b=[second]),
        *(replace(STEP, shared_code={"models": n})(Step(0), first, second) for n in (1, 2)),
    ]
    assert len({task.key for task in tasks}) == len(tasks)
    assert STEP(Step(0), b=second, a=first).key == tasks[1].key
    assert tasks[4].input_names.arrange("xy") == ([], {"a": ["x"], "b": ["y"]})
